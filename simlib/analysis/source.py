"""What the analyses read from, and daily rows thinned to what a chart can hold."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from simlib.store.folder import Folder
from simlib.store.manifest import Manifest

_MOST_BARS = 80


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


def levels(source: Source, rows: str, pick: str = "arg_max(value, day)") -> pl.DataFrame:
    """`rows` selects day, series and value. A long run keeps one value for each span of days: by default the last."""
    return source.sql(f"""
        with daily as ({rows}),
        spans as (select ceil(max(day) / least(365, 4000 // (count(distinct series) + 1)))::int as span from daily)
        select max(day) as day, series, ({pick})::double as value
        from daily, spans group by series, (day - 1) // span order by series, day""")


def in_spans(run: OneRun, rows: str) -> str:
    """SQL for the `rows` of complete days, where `day` now starts a span of `span` days that is one bar wide."""
    last = run.manifest.day
    span = 1 if last <= _MOST_BARS else 7 * -(-last // (7 * _MOST_BARS))  # whole weeks, as demand has a weekly beat
    # Leftover days join the last bar; on their own they would be a spike.
    final = (last // span - 1) * span + 1
    start = f"least((day - 1) // {span} * {span} + 1, {final})"
    width = f"if({start} = {final}, {last + 1 - final}, {span})"
    return f"select * replace ({start} as day), {width} as span from ({rows}) where day <= {last}"


def rates(run: OneRun, rows: str) -> pl.DataFrame:
    """`rows` selects day, series and value. Gives the mean per day over each span of days."""
    return run.sql(f"select day, span, series, sum(value / span) as value from ({in_spans(run, rows)}) group by all")
