"""A model reads stored transcripts in pieces, and labels what code cannot see. No score depends on it."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from simlib.runs.forecast import Estimate
from simlib.runs.judge.judging import Judging
from simlib.runs.judge.settings import Questions, load_judge
from simlib.runs.results import Run, load
from simlib.store.folder import Location

Runs = str | Run | Iterable[str | Run]


def judge(
    runs: Runs, questions: Questions, /, *, outputs: Location = None, progress: bool = True, **overrides: Any
) -> pl.DataFrame:
    """This judge's `labels` for the runs. After any stop, the same call goes on without paying twice."""
    judging = prepare(runs, questions, outputs, overrides)
    judging.finish(progress)
    return judging.labels()


def estimate_judge(runs: Runs, questions: Questions, /, *, outputs: Location = None, **overrides: Any) -> Estimate:
    """Calls, tokens and dollars for what is left to judge. It needs no key, and writes nothing."""
    return prepare(runs, questions, outputs, overrides).estimate()


def prepare(runs: Runs, questions: Questions, outputs: Location, overrides: dict[str, Any]) -> Judging:
    settings = load_judge(questions, overrides)
    stored = [load(run, outputs=outputs) for run in ([runs] if isinstance(runs, str | Run) else runs)]
    return Judging(list({str(run.folder): run for run in stored}.values()), settings)
