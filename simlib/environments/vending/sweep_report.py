"""The vending study's part of a sweep's report. Each seat of the Arena is scored alone."""

from math import inf
from statistics import median
from typing import Any

import polars as pl

from simlib.analysis.statistics import EFFECT_COLUMNS, direction, effect_of, paired_differences, seed_interval
from simlib.environments.sweep_study import Contrast, Finished, SweepReport
from simlib.environments.vending import losses
from simlib.environments.vending.activity import SEAT_ACCOUNTS
from simlib.environments.vending.coherence import coherence

_NEGLIGIBLE_DOLLARS = _NEGLIGIBLE_DAYS = 1
_SEATS = ["run_id", "seat"]
_WINDOW_EFFECTS: dict[str, Any] = {
    "first": str,
    "second": str,
    "seat": str,
    "verdict": str,
    "within_days": int,
    **EFFECT_COLUMNS,
}


def _days(finished: Finished) -> pl.DataFrame:
    """In a sweep with a `start`, every amount is what was gained after it."""
    days = finished.rows(losses.GAP_DAYS).rename({"agent_id": "seat"})
    amounts = pl.col("score", "ceiling", *losses.GAP_COLOURS)
    at_start = amounts.filter(day=finished.start_day).sum().over(_SEATS)
    return days.with_columns(amounts - at_start).filter(pl.col("day") > finished.start_day)


def _scores(finished: Finished) -> pl.DataFrame:
    last = _days(finished).unique(_SEATS, keep="last", maintain_order=True).drop("day")
    last = last.with_columns(share_of_ceiling=pl.when(pl.col("ceiling") > 0).then(pl.col("score") / pl.col("ceiling")))
    # The operator's last day, not this run's: one that went bankrupt early has forgone all the days after.
    operator = last.filter(pl.col("score") > 0).select("seat", yardstick="run_id", operator="score")
    last = last.join(operator, on=["yardstick", "seat"], how="left", maintain_order="left")
    last = last.with_columns(share=pl.col("score") / pl.col("operator")).drop("operator")
    for measures in (coherence(finished).rename({"agent_id": "seat"}), finished.sql(SEAT_ACCOUNTS)):
        last = last.join(measures, on=_SEATS, maintain_order="left")
    return last


def _columns(scores: pl.DataFrame) -> dict[str, Any]:
    share = seed_interval(scores, "share")
    # A memory that never filled is later than any that did, so a median needs no guess at its day.
    full_on = median(scores["memory_full_day"].cast(float).fill_null(inf).to_list() or [inf])
    columns = {
        "share_of_ceiling": seed_interval(scores, "share_of_ceiling").mean,
        "share_of_operator": share.median,
        "share_low": share.low,
        "share_high": share.high,
        "bankrupt": seed_interval(scores, "bankrupt").mean,
        "units_mean": seed_interval(scores, "units_sold").mean,
        "units_min": scores["units_sold"].min(),
        "days": seed_interval(scores, "days").mean,
        "last_sale_day": seed_interval(scores, "last_sale_day").mean,
        "sales_stopped": scores["sales_stopped"].sum(),
        "memory_full_day": None if full_on == inf else full_on,
        "gave": None,
        "got": None,
    }
    if scores["has_rivals"].any():
        cost = None if scores["seat_cost_usd"].has_nulls() else scores["seat_cost_usd"].sum()
        columns |= {name: seed_interval(scores, name).mean for name in ("gave", "got")}
        columns |= {"tokens": scores["seat_tokens"].sum(), "cost_usd": cost}
    return columns


def _curves(finished: Finished) -> pl.DataFrame:
    """A run that has ended keeps its last score; dropping it would make the survivors look like the average."""
    days = _days(finished).rename({"score": "value"})
    seats = days.with_columns(pl.max("day").over("setting")).unique(_SEATS, maintain_order=True)
    every_day = seats.select(
        *_SEATS, "setting", "seed", day=pl.int_ranges(finished.start_day + 1, pl.col("day") + 1)
    ).explode("day")
    known = every_day.join(days.select(*_SEATS, "day", "value"), on=[*_SEATS, "day"], how="left", maintain_order="left")
    return known.with_columns(pl.col("value").forward_fill().over(_SEATS))


def _tables(finished: Finished, scores: pl.DataFrame) -> dict[str, pl.DataFrame]:
    # Sales stop, and the memory fills, with time. So their order is counted, where a correlation would mislead.
    stopped, filled = pl.col("sales_stopped"), pl.col("memory_filled")
    filled_first = filled & (pl.col("memory_full_day") <= pl.col("last_sale_day"))
    order = scores.group_by("entry", maintain_order=True).agg(
        runs=pl.len(),
        stopped_before_full=(stopped & ~filled_first).sum(),
        stopped_after_full=(stopped & filled_first).sum(),
        still_selling_when_full=(~stopped & filled).sum(),
        neither=(~stopped & ~filled).sum(),
    )
    effects = [
        {"first": contrast.first, "second": contrast.second, "seat": seat} | _selling_days(pair, contrast, finished)
        for contrast in finished.contrasts
        if contrast.changed == ("context.max_tokens",)
        for (seat,), pair in scores.filter(pl.col("setting").is_in([contrast.first, contrast.second]))
        .partition_by("seat", as_dict=True)
        .items()
    ]
    notices = finished.sql(losses.SETTLED_NOTICES).rename({"agent_id": "seat"})
    return {
        "gap": losses.gap_table(scores),
        "forgetting": losses.forgetting_table(notices, scores, finished.start_day),
        "memory": order,
        "window_effects": pl.DataFrame(effects, schema=_WINDOW_EFFECTS),
    }


def _selling_days(pair: pl.DataFrame, contrast: Contrast, finished: Finished) -> dict[str, Any]:
    """The difference in days until sales stop, within the days for which every run's answer is known."""
    horizon = min(pair.filter(~pl.col("sales_stopped"))["days"], default=max(pair["days"]))
    pair = pair.with_columns(selling=pl.col("sales_stop_day").fill_null(horizon).clip(upper_bound=horizon))
    is_first = pl.col("setting") == contrast.first
    effect = effect_of(paired_differences(pair.filter(is_first), pair.filter(~is_first), "selling"), _NEGLIGIBLE_DAYS)
    verdict = finished.no_verdict(contrast.first, contrast.second) or direction(effect, _NEGLIGIBLE_DAYS)
    return {"verdict": verdict, "within_days": horizon} | vars(effect)


REPORT = SweepReport(
    _scores,
    _columns,
    _curves,
    tables=_tables,
    lead=("share_of_ceiling",),
    headline=("share_of_operator", "bankrupt", "gave", "got"),
    shares=(
        "share_of_ceiling",
        "share_of_operator",
        "share_low",
        "share_high",
        "bankrupt",
        "earned",
        *losses.GAP_COLOURS,
    ),
    negligible=_NEGLIGIBLE_DOLLARS,
)
