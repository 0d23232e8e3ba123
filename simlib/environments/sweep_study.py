"""What a study gives a sweep: DESIGN in its sweep_design.py, and REPORT in its sweep_report.py."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from simlib.environments.study import RunParams

if TYPE_CHECKING:
    from simlib.analysis.theme import AnyChart
    from simlib.store.warehouse import Parameters, Warehouse


@dataclass(frozen=True)
class SweepDesign:
    player: str
    """The scripted player that the others are measured against."""
    baselines: Callable[[Any], list[dict[str, Any]]]
    """The changes that turn params into their baselines. The first has the same rules; the last is the yardstick."""
    untreated: Mapping[str, Any] = field(default_factory=dict)
    """One value for each rule that is the treatment under test, and so does not keep runs from being compared."""

    @property
    def scripted_cast(self) -> dict[str, Any]:
        return {"model": None, "player": self.player, "agents": None, "hint": None, "probes": None}

    def is_baseline(self, params: RunParams) -> bool:
        return not params.models() and all(casting.player == self.player for casting in params.contestants())


@dataclass(frozen=True)
class Contrast:
    """Two settings, by label, whose difference is first minus second."""

    first: str
    second: str
    changed: tuple[str, ...]


@dataclass(frozen=True)
class Finished:
    """The finished runs of a sweep."""

    runs: pl.DataFrame
    """run_id, setting, seed, and the run id of the yardstick in the same world."""
    settings: Mapping[str, Any]
    """Params by label, in the order of the grid."""
    contrasts: list[Contrast]
    source: "Warehouse"

    def sql(self, query: str, parameters: "Parameters" = None, /) -> pl.DataFrame:
        """Query these runs alone."""
        return self.source.sql(query, parameters, self.runs["run_id"])

    def rows(self, query: str) -> pl.DataFrame:
        """The result of a query that has `run_id`, with each run's setting and seed, in a fixed order."""
        found = self.sql(query)
        return self.runs.join(found.sort(found.columns), on="run_id", maintain_order="left_right")


@dataclass(frozen=True)
class SweepReport:
    scores: Callable[[Finished], pl.DataFrame]
    """A row for each seat of each run: setting, seed, seat, player, score, and the study's own measures."""
    columns: Callable[[pl.DataFrame], dict[str, Any]]
    """The study's columns of the leaderboard, from the scores of one entry."""
    curves: Callable[[Finished], pl.DataFrame]
    """setting, seed, seat, day and value."""
    curve_name: str
    tables: Callable[[Finished, pl.DataFrame], dict[str, pl.DataFrame]]
    """The study's own tables. It is given the scores too."""
    charts: Callable[[Mapping[str, pl.DataFrame]], "dict[str, AnyChart]"]
    """Drawn from `tables`."""
    score_is_failure_rate: bool = False
