"""A study's part of a sweep's report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from simlib.store.warehouse import Parameters, Warehouse


@dataclass(frozen=True)
class Contrast:
    """Two settings, by label, whose difference is first minus second."""

    first: str
    second: str
    changed: tuple[str, ...]


@dataclass(frozen=True)
class Finished:
    """The runs of a sweep that are scored: those that finished, of settings that have none stopped half-way."""

    runs: pl.DataFrame
    """run_id, setting, seed, and the run id of the yardstick in the same world."""
    settings: Mapping[str, Any]
    """Params by label, in the order of the grid."""
    contrasts: list[Contrast]
    source: "Warehouse"
    incomplete: set[str]
    """The settings that lack the score of a planned run."""
    start_day: int
    """Only what comes after this day is scored."""

    def no_verdict(self, *settings: str) -> str | None:
        """Why these earn none yet. Judging a sweep each time that it grows would give luck many chances."""
        return "none: runs are unfinished" if self.incomplete.intersection(settings) else None

    def sql(self, query: str, parameters: "Parameters" = None, /) -> pl.DataFrame:
        """Query these runs alone."""
        return self.source.sql(query, parameters, self.runs["run_id"])

    def rows(self, query: str) -> pl.DataFrame:
        """The result of a query that has `run_id`, with each run's setting and seed, in a fixed order."""
        found = self.sql(query)
        return self.runs.join(found.sort(found.columns), on="run_id", maintain_order="left_right")


_SCORES = "select run_id, 'all' as seat, model as player, score - coalesce(start_score, 0) as score from runs"
_NO_CURVES = "select run_id, 'all' as seat, day, score as value from runs where false"


@dataclass(frozen=True)
class SweepReport:
    scores: Callable[[Finished], pl.DataFrame] = lambda finished: finished.rows(_SCORES)
    """A row for each seat of each run: setting, seed, seat, player, score, and the study's own measures."""
    columns: Callable[[pl.DataFrame], dict[str, Any]] = lambda scores: {}
    """The study's columns of the leaderboard, from the scores of one entry."""
    curves: Callable[[Finished], pl.DataFrame] = lambda finished: finished.rows(_NO_CURVES)
    """setting, seed, seat, day and value."""
    curve_name: str = "Score"
    tables: Callable[[Finished, pl.DataFrame], dict[str, pl.DataFrame]] = lambda finished, scores: {}
    """The study's own tables. It is given the scores too."""
    lead: tuple[str, ...] = ()
    """Those of its columns that come before the score."""
    headline: tuple[str, ...] = ()
    """Those that a summary shows after it."""
    shares: tuple[str, ...] = ()
    """Those that are shown as percentages."""
    negligible: float = 0
    """A difference in the score that is too small to matter."""
    unranked: Callable[[pl.DataFrame], str | None] = lambda scores: None
    """From the scores of one entry: what it did that leaves its score without meaning, if anything."""
