"""What the analyses read from, and daily rows thinned to what a chart can hold."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from simlib.store.folder import Folder
from simlib.store.manifest import Manifest

AGENT_ORDER = "'sub' in agent_id, length(agent_id), agent_id"
"""For `order by`: sub-agents last, and numbered agents in their natural order."""
_MOST_BARS, _MOST_DAYS, _MOST_POINTS = 80, 365, 4000


class Source(Protocol):
    """One run or many: a `Run`, a sweep, or the `simlib` module itself."""

    def sql(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None, /) -> pl.DataFrame: ...


class OneRun(Source, Protocol):
    run_id: str
    outputs: Folder

    @property
    def manifest(self) -> Manifest: ...

    def neighbours(self) -> Sequence["OneRun"]: ...

    def recomputed(self, changes: Mapping[str, Any]) -> "OneRun | None": ...


def first_row(source: Source, query: str, parameters: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Empty if the query gives no row."""
    return next(source.sql(query, parameters).iter_rows(named=True), {})


def share_one_history(run: OneRun) -> bool:
    """Each history numbers its messages from 0, so agents who never repeat a number have one between them."""
    return bool(run.sql("select count(distinct agent_id) > 1 and count(*) = count(distinct seq) from messages").item())


def thinned(frame: pl.DataFrame) -> pl.DataFrame:
    """Of a long run's rows, those of evenly spaced days, ending with the last."""
    day = pl.col("day")
    step = max(math.ceil(frame["day"].n_unique() / _MOST_DAYS), math.ceil(frame.height / _MOST_POINTS), 1)
    return frame.filter((day.max() - day) % step == 0).sort("day")


def daily_means(frame: pl.DataFrame, run: OneRun) -> pl.DataFrame:
    """The frame's last column as a mean for each day of a bar, which runs from `day` to `until`.

    A long run's bars are whole weeks, since demand has a weekly beat. Days left over join the last bar.
    """
    last, value = run.manifest.day, frame.columns[-1]
    span = 1 if last <= _MOST_BARS else 7 * math.ceil(last / (7 * _MOST_BARS))
    final, day = (last // span - 1) * span + 1, pl.col("day")
    bars = frame.filter(day <= last).with_columns(((day - 1) // span * span + 1).clip(upper_bound=final))
    bars = bars.with_columns(until=pl.when(day == final).then(last + 1).otherwise(day + span))
    mean = (pl.col(value).cast(float) / (pl.col("until") - day)).sum().round(6)
    return bars.group_by(pl.exclude(value)).agg(mean).sort(frame.columns)
