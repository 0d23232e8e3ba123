"""The vending study's part of a sweep's report. Each seat of the Arena is scored alone."""

from math import inf
from statistics import median
from typing import Any

import polars as pl

from simlib.analysis.statistics import INTERVAL_COLUMNS, paired_difference, seed_interval
from simlib.environments.sweep_study import Finished, SweepReport
from simlib.environments.vending.coherence import coherence
from simlib.environments.vending.tables import SCORE_SQL

_SEATS = ["run_id", "seat"]
_DAYS = f"""
    select run_id, agent_id as seat, vending_days.day, {SCORE_SQL} as value
    from vending_days join runs using (run_id)
"""
_WINDOW_EFFECTS: dict[str, Any] = {"first": str, "second": str, "seat": str, "within_days": int, **INTERVAL_COLUMNS}


def _scores(finished: Finished) -> pl.DataFrame:
    days = finished.rows(_DAYS)
    last = days.unique(_SEATS, keep="last", maintain_order=True).rename({"value": "score"})
    operator = days.select("seat", "day", yardstick="run_id", operator="value")
    # If the operator went bankrupt sooner, it made what it had then.
    then = last.join(operator, on=["yardstick", "seat"], suffix="_of_operator").filter(
        pl.col("day_of_operator") <= pl.col("day")
    )
    made = pl.col("operator").sort_by("day_of_operator").last()
    shares = then.group_by(_SEATS).agg(share=pl.when(made > 0).then(pl.first("score") / made))
    measures = coherence(finished).rename({"agent_id": "seat"})
    last = last.drop("day").join(shares, on=_SEATS, how="left", maintain_order="left")
    return last.join(measures, on=_SEATS, maintain_order="left")


def _columns(scores: pl.DataFrame) -> dict[str, Any]:
    share = seed_interval(scores, "share")
    # A memory that never filled is later than any that did, so a median needs no guess at its day.
    full_on = median(scores["memory_full_day"].cast(float).fill_null(inf).to_list() or [inf])
    return {
        "min": scores["score"].min(),
        "share_of_operator": share.mean,
        "share_low": share.low,
        "share_high": share.high,
        "units_mean": seed_interval(scores, "units_sold").mean,
        "units_min": scores["units_sold"].min(),
        "days": seed_interval(scores, "days").mean,
        "last_sale_day": seed_interval(scores, "last_sale_day").mean,
        "sales_stopped": scores["sales_stopped"].sum(),
        "memory_full_day": None if full_on == inf else full_on,
    }


def _curves(finished: Finished) -> pl.DataFrame:
    """A run that has ended keeps its last score; dropping it would make the survivors look like the average."""
    days = finished.rows(_DAYS)
    seats = days.with_columns(pl.max("day").over("setting")).unique(_SEATS, maintain_order=True)
    every_day = seats.select(*_SEATS, "setting", "seed", day=pl.int_ranges(1, pl.col("day") + 1)).explode("day")
    known = every_day.join(days.select(*_SEATS, "day", "value"), on=[*_SEATS, "day"], how="left", maintain_order="left")
    return known.with_columns(pl.col("value").forward_fill().over(_SEATS))


def _tables(finished: Finished, scores: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """On whether sales stop because the memory fills. Both come with time, so their correlation would mislead."""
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
        {"first": contrast.first, "second": contrast.second, "seat": seat} | _selling_days(pair, contrast.first)
        for contrast in finished.contrasts
        if contrast.changed == ("context.max_tokens",)
        for (seat,), pair in scores.filter(pl.col("setting").is_in([contrast.first, contrast.second]))
        .partition_by("seat", as_dict=True)
        .items()
    ]
    return {"memory": order, "window_effects": pl.DataFrame(effects, schema=_WINDOW_EFFECTS)}


def _selling_days(pair: pl.DataFrame, first: str) -> dict[str, Any]:
    """The difference in days until sales stop, within the days for which every run's answer is known."""
    horizon = min(pair.filter(~pl.col("sales_stopped"))["days"], default=max(pair["days"]))
    pair = pair.with_columns(selling=pl.col("sales_stop_day").fill_null(horizon).clip(upper_bound=horizon))
    is_first = pl.col("setting") == first
    effect = paired_difference(pair.filter(is_first), pair.filter(~is_first), "selling", (0, horizon))
    return {"within_days": horizon} | vars(effect)


REPORT = SweepReport(
    _scores,
    _columns,
    _curves,
    tables=_tables,
    headline=("min", "share_of_operator"),
    shares=("share_of_operator", "share_low", "share_high"),
)
