"""Several runs side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import altair as alt
import polars as pl

from simlib.analysis import theme
from simlib.analysis.html import Html, Section, Shown, notice
from simlib.analysis.source import thinned
from simlib.analysis.words import spoken
from simlib.apps.listing import runs_table
from simlib.core.errors import InputError
from simlib.environments.registry import STUDIES, presentation_of
from simlib.runs.layers import flattened
from simlib.runs.params import load_params
from simlib.runs.results import Run, warehouse
from simlib.store.manifest import Manifest
from simlib.store.warehouse import Parameters, Warehouse

MOST_RUNS = len(theme.PALETTE)
_SHOWN_ELSEWHERE = ("study", "player", "model.name", "model.label")


@dataclass(frozen=True)
class Selection:
    """Some runs of one outputs folder, as one source of tables."""

    source: Warehouse
    run_ids: Sequence[str]

    def sql(self, query: str, parameters: Parameters = None) -> pl.DataFrame:
        return self.source.sql(query, parameters, self.run_ids)


def compare(*runs: Run) -> Section:
    """Scores and measures of runs in one outputs folder. It warns if they were played under different rules."""
    if len({str(run.outputs) for run in runs}) != 1:
        raise InputError("Give one or more runs, all from the same outputs folder.")
    return Section(comparison(warehouse(runs[0].outputs), [run.manifest for run in runs]))


def comparison(source: Warehouse, runs: list[Manifest]) -> Iterator[Shown]:
    if len(runs) > MOST_RUNS:
        raise InputError(f"Compare {MOST_RUNS} runs at most. A sweep's report summarizes more.")
    if len({run.rules_digest for run in runs}) > 1:
        yield _rules_warning(runs)
    yield runs_table(runs, "", its_own_settings=_own_settings(runs))
    for study in dict.fromkeys(run.study for run in runs):
        alike, presentation = [run for run in runs if run.study == study], presentation_of(study)
        selection = Selection(source, [run.run_id for run in alike])
        if presentation.curve_sql:
            yield _curves(selection.sql(presentation.curve_sql), alike, presentation.day_view)
        yield from presentation.comparison(selection)


def _own_settings(runs: list[Manifest]) -> list[str]:
    """For each run, the settings that it does not share with all others of its study that have them."""
    values = [dict(flattened(run.params)) for run in runs]

    def own(run: Manifest, mine: dict[str, object]) -> Iterator[str]:
        others = [theirs for other, theirs in zip(runs, values, strict=True) if other.study == run.study]
        for key, value in mine.items():
            if key not in _SHOWN_ELSEWHERE and any(theirs.get(key, value) != value for theirs in others):
                yield f"{key}={f'{value:g}' if isinstance(value, float) else value}"[:80]

    return [", ".join(own(*pair)) for pair in zip(runs, values, strict=True)]


def _labels(runs: list[Manifest]) -> list[str]:
    """What sets each run apart, and its id if nothing does."""
    forks = [f"fork after day {run.fork_day}" * bool(run.parent_run_id) for run in runs]
    parts = zip(forks, _own_settings(runs), (run.model for run in runs), strict=True)
    labels = [", ".join(filter(None, own)) for own in parts]
    times = Counter(labels)
    return [f"{run.run_id}: " * (times[label] > 1) + label for run, label in zip(runs, labels, strict=True)]


def _curves(scores: pl.DataFrame, runs: list[Manifest], day_view: str) -> Shown:
    """A fork's line is dashed, and starts where it leaves a parent that is drawn too."""
    run_ids, labels = [run.run_id for run in runs], _labels(runs)
    about = {
        "run_id": run_ids,
        "run": labels,
        "is_fork": [bool(run.parent_run_id) for run in runs],
        "first_day": [run.fork_day if run.parent_run_id in run_ids else 0 for run in runs],
    }
    days = thinned(scores).join(pl.DataFrame(about), on="run_id").filter(pl.col("day") >= pl.col("first_day"))
    days = days.select("day", "score", "run", "is_fork", address=pl.struct("day", run="run_id", view=pl.lit(day_view)))
    names = " or ".join(dict.fromkeys(spoken(run.score_name) for run in runs)).capitalize()
    base = alt.Chart(days).encode(
        alt.X("day:Q", title="Day", axis=alt.Axis(format="d")),
        alt.Y("score:Q", title=names, axis=alt.Axis(format="%" if runs[0].score_format == "percent" else "$,f")),
        alt.Color("run:N", scale=alt.Scale(domain=labels), legend=alt.Legend(columns=1, symbolType="stroke")),
    )
    dashes = alt.StrokeDash("is_fork:N", legend=None, scale=alt.Scale(domain=[False, True], range=[[1, 0], [5, 3]]))
    days_to_click = base.mark_circle(size=150, opacity=0).encode(tooltip=["run", "day", "score"])
    return theme.show(alt.LayerChart(layer=[base.mark_line().encode(dashes), days_to_click], title="Score over days"))


def _rules_warning(manifests: list[Manifest]) -> Html:
    if len({run.study for run in manifests}) > 1:
        return notice("These runs are of different studies, so their scores are not comparable.")
    # A plug-in study is not imported, so its settings are not told apart.
    rules = [
        dict(flattened(load_params(run.params).rules())) for run in manifests if run.params.get("study") in STUDIES
    ]
    keys = sorted({key for own in rules for key in own if any(other.get(key) != own[key] for other in rules)})
    where = ", ".join(keys) or "their rules version or data files"
    return notice(f"These runs had different rules, so their scores are not comparable. They differ in {where}.")
