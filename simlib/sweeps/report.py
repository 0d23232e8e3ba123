"""The tables of a sweep's report. Only finished runs are scored."""

from functools import cached_property
from itertools import combinations
from typing import Any

import polars as pl

from simlib.analysis.statistics import (
    INTERVAL_COLUMNS,
    RATE,
    UNBOUNDED,
    paired_difference,
    seed_interval,
    seed_intervals,
)
from simlib.environments.sweep_study import Finished
from simlib.store.warehouse import Warehouse
from simlib.sweeps.plan import Plan

_DIFFERENCES: dict[str, Any] = {"first": pl.String, "second": pl.String, **INTERVAL_COLUMNS, "same_rules": pl.Boolean}


class Report:
    def __init__(self, plan: Plan, runs: pl.DataFrame, source: Warehouse) -> None:
        self._plan, self._runs = plan, runs
        self.study = plan.study.presented().sweep_report
        self._bounds = RATE if plan.study.score.format == "percent" else UNBOUNDED
        scored = runs.filter(status="finished").select("run_id", "setting", "seed", "yardstick")
        self._finished = Finished(
            scored,
            {setting.label: setting.params for setting in plan.settings},
            plan.contrasts(),
            source,
        )

    @cached_property
    def scores(self) -> pl.DataFrame:
        scores = self.study.scores(self._finished)
        seated = pl.format("{} | {}", "setting", "seat")
        has_rivals = pl.col("player").n_unique().over("setting") > 1
        seated = pl.when(has_rivals).then(pl.format("{}: {}", seated, "player")).otherwise(seated)
        has_seats = pl.col("seat").n_unique().over("setting") > 1
        return scores.select(pl.when(has_seats).then(seated).otherwise("setting").alias("entry"), pl.all())

    @cached_property
    def leaderboard(self) -> pl.DataFrame:
        rows = []
        for label, board in self._plan.boards.items():
            runs, scores = self._runs.filter(setting=label), self.scores.filter(setting=label)
            done = runs.filter(status="finished").height
            effort = {"planned": runs.height, "finished": done, "unfinished": runs.height - done}
            cost = None if runs["cost_usd"].has_nulls() else runs["cost_usd"].sum()
            for (entry,), seat in (scores.partition_by("entry", as_dict=True) or {(label,): scores}).items():
                score = vars(seed_interval(seat, "score", self._bounds))
                spend = {"tokens": runs["total_tokens"].sum(), "cost_usd": cost, "setting": label}
                rows.append({"rules": board, "entry": entry} | score | self.study.columns(seat) | effort | spend)
        table = pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.col(pl.Null).cast(float))
        best_first = self._plan.study.score.higher_is_better
        # A mean over the easier worlds alone must not outrank one over all of them.
        complete = pl.when(pl.col("seeds") == len(self._plan.seeds)).then("mean")
        rank = complete.rank("min", descending=best_first).over("rules").alias("rank")
        table = table.sort("rules", "mean", descending=[False, best_first], nulls_last=True, maintain_order=True)
        return table.select("rules", rank, pl.exclude("rules"))

    @cached_property
    def differences(self) -> pl.DataFrame:
        seats: dict[str, dict[str, pl.DataFrame]] = {label: {} for label in self._plan.boards}
        for (label, seat), scores in self.scores.partition_by("setting", "seat", as_dict=True).items():
            seats[label][seat] = scores
        pairs = [
            (scores, seats[contrast.second][seat])
            for contrast in self._finished.contrasts
            for seat, scores in seats[contrast.first].items()
            if seat in seats[contrast.second]
        ]
        pairs += [pair for rivals in seats.values() for pair in combinations(rivals.values(), 2)]
        boards = self._plan.boards
        rows = [
            {"first": first["entry"][0], "second": second["entry"][0]}
            | vars(paired_difference(first, second, "score", self._bounds))
            | {"same_rules": boards[first["setting"][0]] == boards[second["setting"][0]]}
            for first, second in pairs
        ]
        return pl.DataFrame(rows, schema=_DIFFERENCES)

    @cached_property
    def curves(self) -> pl.DataFrame:
        points = self.study.curves(self._finished)
        # A baseline with no message cap goes on long after the runs that it measures.
        in_grid = pl.col("setting").is_in([s.label for s in self._plan.settings if s.place is not None])
        points = points.filter(pl.col("day") <= pl.col("day").filter(in_grid).max().fill_null(pl.max("day")))
        entries = self.scores.select("run_id", "seat", "entry")
        points = entries.join(points, on=["run_id", "seat"], maintain_order="left_right")
        bands = seed_intervals(points, "value", ["entry", "day"])
        return bands.with_columns(pl.col("low", "high").clip(*self._bounds))

    @cached_property
    def study_tables(self) -> dict[str, pl.DataFrame]:
        return self.study.tables(self._finished, self.scores)

    @property
    def shares(self) -> tuple[str, ...]:
        """The columns that are shown as percentages."""
        scores = ("mean", "low", "high", "score") if self._plan.study.score.format == "percent" else ()
        return (*scores, *self.study.shares)

    def brief(self) -> pl.DataFrame:
        columns = ("rules", "rank", "entry", "seeds", "mean", "low", "high", *self.study.headline)
        return self.leaderboard.select(*columns, "finished", "unfinished", "cost_usd")

    def notes(self) -> list[str]:
        return ["Means over seeds, with 95% intervals."]
