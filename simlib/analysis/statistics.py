"""95% intervals whose unit is the seed. Repeats of one seed share a world, so they are averaged first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import fsum, inf, isclose, sqrt

import polars as pl
from scipy import stats

CONFIDENCE = 0.95

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-inf, inf)
RATE: Bounds = (0.0, 1.0)
INTERVAL_COLUMNS = {"seeds": pl.Int64, "mean": pl.Float64, "low": pl.Float64, "high": pl.Float64}


@dataclass(frozen=True)
class Interval:
    seeds: int
    mean: float | None = None
    low: float | None = None
    """Like `high`, None with fewer than two seeds."""
    high: float | None = None


@cache
def _t_quantile(count: int) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1))


@cache
def zero_event_bound(trials: int) -> float:
    """The exact (Clopper-Pearson) upper bound on the chance of an event that none of the trials showed."""
    return float(stats.binomtest(0, trials).proportion_ci(CONFIDENCE, method="exact").high)


def mean_interval(values: Sequence[float], bounds: Bounds = UNBOUNDED) -> Interval:
    """Student's interval for the mean of independent values, which lie within `bounds`."""
    count, (least, most) = len(values), bounds
    if count < 2:
        return Interval(count, *values)
    mean = fsum(values) / count
    if bounds != UNBOUNDED and isclose(min(values), max(values), abs_tol=1e-12):
        # No spread is not certainty: this share of worlds could still give any other value.
        unseen = zero_event_bound(count)
        return Interval(count, mean, mean - unseen * (mean - least), mean + unseen * (most - mean))
    margin = _t_quantile(count) * sqrt(fsum((value - mean) ** 2 for value in values) / (count - 1) / count)
    return Interval(count, mean, max(mean - margin, least), min(mean + margin, most))


def seed_means(rows: pl.DataFrame, column: str, by: Sequence[str] = ()) -> pl.DataFrame:
    """One value for each seed. Nulls are unknown, and are left out."""
    return rows.drop_nulls(column).group_by(*by, "seed", maintain_order=True).agg(pl.col(column).cast(float).mean())


def seed_interval(rows: pl.DataFrame, column: str, bounds: Bounds = UNBOUNDED) -> Interval:
    """The mean of a column over worlds, from a row for each run."""
    return mean_interval(seed_means(rows, column)[column].to_list(), bounds)


def seed_intervals(rows: pl.DataFrame, column: str, by: Sequence[str], bounds: Bounds = UNBOUNDED) -> pl.DataFrame:
    """`seed_interval` for each group: its keys, then seeds, mean, low and high."""
    groups = seed_means(rows, column, by).group_by(*by, maintain_order=True).agg(column)
    intervals = [vars(mean_interval(values, bounds)) for values in groups[column].to_list()]
    return groups.drop(column).hstack(pl.DataFrame(intervals, schema=INTERVAL_COLUMNS))


def paired_difference(first: pl.DataFrame, second: pl.DataFrame, column: str, bounds: Bounds = UNBOUNDED) -> Interval:
    """First minus second, in the worlds that both have."""
    pairs = seed_means(first, column).join(seed_means(second, column), on="seed", suffix="_2", maintain_order="left")
    span = bounds[1] - bounds[0]
    return mean_interval((pairs[column] - pairs[f"{column}_2"]).to_list(), (-span, span))


def verdict(effect: Interval, negligible: float, *, either_way: bool = False) -> str:
    """On the claim that an effect is above zero, or with `either_way` that it is not zero.

    A claim is contradicted only if the interval rules out every effect that is more than `negligible`.
    """
    if effect.low is None or effect.high is None:
        return "inconclusive"
    if effect.low > 0 or (either_way and effect.high < 0):
        return "supported"
    is_ruled_out = effect.high < negligible and (not either_way or effect.low > -negligible)
    return "contradicted" if is_ruled_out else "inconclusive"
