"""Runs as rows of a table, and what a run that is not finished needs."""

from collections.abc import Sequence

import polars as pl

from simlib.analysis.html import Html, code, notice, paragraph
from simlib.analysis.summary import days_text, next_steps, score_text, status_text
from simlib.analysis.tables import Table
from simlib.analysis.words import spoken
from simlib.core.money import spend_text
from simlib.store.folder import Folder
from simlib.store.manifest import Manifest, now

_AGES = (("d", 86_400), ("h", 3_600), ("min", 60))


def runs_table(runs: Sequence[Manifest], title: str, **further: Sequence[str]) -> Table:
    """`further` are columns that follow the player."""
    columns = {
        "run": [{"run": run.run_id} for run in runs],
        "status": [status_text(run) for run in runs],
        "score": ["" if run.score is None else f"{score_text(run)} {spoken(run.score_name)}" for run in runs],
        "player": [run.model + fork_text(run) for run in runs],
        **further,
        "seed": [run.seed for run in runs],
        "days": [days_text(run) for run in runs],
        "spend": [_spend(run) for run in runs],
    }
    return Table(pl.DataFrame(columns), title)


def fork_text(run: Manifest) -> str:
    return f", a fork of {run.parent_run_id} after day {run.fork_day}" if run.parent_run_id else ""


def state_of(run: Manifest, outputs: Folder) -> list[Html]:
    """One line on where a run stands; then any trouble, and the command that takes up a run which has stopped."""
    age = [f"last event {_age(run)}"] if run.status == "running" else []
    facts = [
        status_text(run),
        f"day {days_text(run)}",
        run.model + fork_text(run),
        f"seed {run.seed}",
        _spend(run),
        *age,
    ]
    trouble = [notice(run.detail or "", *_way_on(run, outputs))] if run.detail or has_stopped(run) else []
    return [paragraph(" · ".join(facts)), *trouble]


def has_stopped(run: Manifest) -> bool:
    return run.status not in ("running", "finished")


def needs(run: Manifest, outputs: Folder) -> str:
    """For a list of unfinished runs."""
    return next_steps(run, outputs)[0] if has_stopped(run) else run.detail or f"Last event {_age(run)}"


def _way_on(run: Manifest, outputs: Folder) -> list[object]:
    return [" To go on with it: ", code(next_steps(run, outputs)[0])] if has_stopped(run) else []


def _spend(run: Manifest) -> str:
    limits, used = run.params.get("limits", {}), {"tokens": run.total_tokens, "cost_usd": run.cost_usd or 0}
    share, limit = max(
        ((amount / limits[name], name) for name, amount in used.items() if limits.get(name)), default=(0, "")
    )
    near = f" ({share:.0%} of limits.{limit})" if share and run.status != "finished" else ""
    return spend_text(run.total_tokens, run.cost_usd) + near


def _age(run: Manifest) -> str:
    seconds = (now() - run.updated_at).total_seconds()
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in _AGES if seconds >= size), "just now")
