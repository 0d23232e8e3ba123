"""The tables of a sweep's report."""

from functools import cached_property
from itertools import combinations
from typing import Any

import polars as pl

from simlib.analysis.statistics import (
    EFFECT_COLUMNS,
    direction,
    effect_of,
    paired_differences,
    seed_interval,
    seed_intervals,
    seed_means,
    seeds_for_a_verdict,
)
from simlib.environments.sweep_study import Finished
from simlib.store.warehouse import Warehouse
from simlib.sweeps.plan import Plan

_DIFFERENCES: dict[str, Any] = {"first": str, "second": str, "verdict": str, **EFFECT_COLUMNS, "same_rules": bool}
_MOST_NAMED = 3


class Report:
    def __init__(self, plan: Plan, runs: pl.DataFrame, source: Warehouse) -> None:
        self._plan, self._runs = plan, runs
        self.study = plan.study.presented().sweep_report
        # Which runs stop part of the way depends on how they go: one that thrives is the first to meet a limit.
        lacks_a_score = pl.col("score").is_null() & (pl.col("status") != "not_started")
        self._withheld = runs.filter(lacks_a_score)["setting"].unique(maintain_order=True).to_list()
        scored = runs.filter(~pl.col("setting").is_in(self._withheld), status="finished")
        self._finished = Finished(
            scored.select("run_id", "setting", "seed", "yardstick"),
            {setting.label: setting.params for setting in plan.settings},
            plan.contrasts(),
            source,
            set(runs.filter(pl.col("score").is_null())["setting"]),
            plan.start_day,
        )

    @cached_property
    def scores(self) -> pl.DataFrame:
        """An entry that the study will not rank has none, lest they be read as a result."""
        return self._all_scores.with_columns(score=pl.when(~pl.col("entry").is_in(list(self._unranked))).then("score"))

    @cached_property
    def _unranked(self) -> dict[str, str]:
        entries = self._all_scores.partition_by("entry", as_dict=True)
        return {entry: why for (entry,), scores in entries.items() if (why := self.study.unranked(scores))}

    @cached_property
    def _all_scores(self) -> pl.DataFrame:
        scores = self.study.scores(self._finished)
        seated = pl.format("{} | {}", "setting", "seat")
        has_rivals = pl.col("player").n_unique().over("setting") > 1
        seated = pl.when(has_rivals).then(pl.format("{}: {}", seated, "player")).otherwise(seated)
        has_seats = pl.col("seat").n_unique().over("setting") > 1
        return scores.select(pl.when(has_seats).then(seated).otherwise("setting").alias("entry"), pl.all())

    @cached_property
    def seeds(self) -> pl.DataFrame:
        """Each entry's score in each world."""
        return seed_means(self.scores, "score", ["entry"])

    @cached_property
    def leaderboard(self) -> pl.DataFrame:
        rows = []
        for label, board in self._plan.boards.items():
            runs, scores = self._runs.filter(setting=label), self.scores.filter(setting=label)
            done = runs.filter(status="finished").height
            effort = {"planned": runs.height, "finished": done, "unfinished": runs.height - done}
            cost = None if runs["cost_usd"].has_nulls() else runs["cost_usd"].sum()
            spend = {"tokens": runs["total_tokens"].sum(), "cost_usd": cost, "setting": label}
            for (entry,), seat in (scores.partition_by("entry", as_dict=True) or {(label,): scores}).items():
                score = vars(seed_interval(seat, "score")) | {"min": seat["score"].min(), "max": seat["score"].max()}
                unranked = "incomplete" if label in self._finished.incomplete else self._unranked.get(entry)
                own = self.study.columns(seat)  # an Arena seat's own spend replaces that of the whole run
                rows.append({"rules": board, "entry": entry} | score | effort | spend | own | {"unranked": unranked})
        table = pl.DataFrame(rows, infer_schema_length=None, schema_overrides={"unranked": pl.String})
        table = table.with_columns(pl.col(pl.Null).cast(float))
        best_first = self._plan.study.score.higher_is_better
        rank = pl.when(pl.col("unranked").is_null()).then("mean").rank("min", descending=best_first).over("rules")
        first = ("entry", *self.study.lead)
        table = table.select("rules", rank.alias("rank"), *first, pl.exclude("rules", *first))
        return table.sort("rules", "rank", nulls_last=True, maintain_order=True)

    @cached_property
    def differences(self) -> pl.DataFrame:
        seats: dict[str, dict[str, pl.DataFrame]] = {label: {} for label in self._plan.boards}
        for (label, seat), scores in (
            self.scores.drop_nulls("score").partition_by("setting", "seat", as_dict=True).items()
        ):
            seats[label][seat] = scores
        pairs = [
            (scores, seats[contrast.second][seat])
            for contrast in self._finished.contrasts
            for seat, scores in seats[contrast.first].items()
            if seat in seats[contrast.second]
        ]
        pairs += [pair for rivals in seats.values() for pair in combinations(rivals.values(), 2)]
        return pl.DataFrame([self._difference(*pair) for pair in pairs], schema=_DIFFERENCES)

    @cached_property
    def curves(self) -> pl.DataFrame:
        entries = self.scores.drop_nulls("score").select("run_id", "seat", "entry")
        points = entries.join(self.study.curves(self._finished), on=["run_id", "seat"], maintain_order="left_right")
        return seed_intervals(points, "value", ["entry", "day"])

    @cached_property
    def study_tables(self) -> dict[str, pl.DataFrame]:
        by_seed = self.seeds.pivot("seed", index="entry", values="score") if self.seeds.height else pl.DataFrame()
        named = by_seed.rename(lambda name: name if name == "entry" else f"seed_{name}")
        return {"by_seed": named} | self.study.tables(self._finished, self.scores)

    @property
    def shares(self) -> tuple[str, ...]:
        """The columns that are shown as percentages."""
        scores = ["mean", "median", "low", "high", "min", "max", "score"]
        scores += [f"seed_{seed}" for seed in self._plan.seeds]
        return ("level", *self.study.shares, *(scores if self._plan.study.score.format == "percent" else ()))

    def brief(self) -> list[pl.DataFrame]:
        """The leaderboard and the differences, as a summary shows them."""
        board = self.leaderboard
        lead, own = (
            [name for name in names if board[name].count()] for names in (self.study.lead, self.study.headline)
        )
        worst = "min" if self._plan.study.score.higher_is_better else "max"
        scores = ("seeds", "mean", worst, "median", "low", "high")
        # The second entry is named only by what sets it apart.
        apart = pl.col("second").str.split(" | ").list.set_difference(pl.col("first").str.split(" | ")).list.sort()
        second = pl.when(apart.list.len() > 0).then(apart.list.join(" | ")).otherwise("second").alias("second")
        return [
            board.select("rules", "rank", "entry", *lead, *scores, *own, "finished", "unfinished", "cost_usd"),
            self.differences.select("first", second, "median", "low", "high", "verdict"),
        ]

    def notes(self) -> list[str]:
        levels = self.leaderboard.drop_nulls("level").select("seeds", "level").unique().sort("seeds").rows()
        told = " and ".join(f"{level:.1%} at {seeds} seeds" for seeds, level in levels)
        notes = [f"low and high bound the median, with a confidence of {told}."] if levels else []
        if len(self._plan.seeds) < seeds_for_a_verdict():
            notes.append(
                f"A verdict needs {seeds_for_a_verdict()} seeds that all agree, or {seeds_for_a_verdict(1)} if one "
                f"does not. This sweep has {len(self._plan.seeds)}."
            )
        if self._withheld:
            notes.append(
                f"No figures for {_named(self._withheld)}: some runs began and have no score, and the others alone "
                "would mislead. `runs` has each run's own."
            )
        for why in dict.fromkeys(self._unranked.values()):
            notes.append(f"No score for {_named([e for e, reason in self._unranked.items() if reason == why])}: {why}.")
        return notes

    def _difference(self, first: pl.DataFrame, second: pl.DataFrame) -> dict[str, Any]:
        labels, negligible = (first["setting"][0], second["setting"][0]), self.study.negligible
        effect = effect_of(paired_differences(first, second, "score"), negligible)
        return vars(effect) | {
            "first": first["entry"][0],
            "second": second["entry"][0],
            "verdict": self._finished.no_verdict(*labels) or direction(effect, negligible),
            "same_rules": self._plan.boards[labels[0]] == self._plan.boards[labels[1]],
        }


def _named(entries: list[str]) -> str:
    more = f" and {len(entries) - _MOST_NAMED:,} more" if len(entries) > _MOST_NAMED else ""
    return "; ".join(entries[:_MOST_NAMED]) + more
