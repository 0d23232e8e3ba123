"""Statistics whose unit is the seed. Repeats of one seed share a world, so they are averaged first.

Scores are skewed, or split between bankrupt and thriving, and no interval for their mean holds its level on few seeds.
So intervals are for the median, from order statistics, and tests are sign tests. Both are exact for any distribution.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, count
from math import comb

import polars as pl

CONFIDENCE = 0.95
INTERVAL_COLUMNS = {"seeds": pl.Int64, **dict.fromkeys(("mean", "median", "low", "high", "level"), pl.Float64)}
EFFECT_COLUMNS = {**INTERVAL_COLUMNS, "above": pl.Int64, "below": pl.Int64, "p": pl.Float64}


@dataclass(frozen=True)
class Interval:
    seeds: int
    mean: float | None = None
    median: float | None = None
    low: float | None = None
    """Like `high`, a bound on the median. None with fewer than two seeds."""
    high: float | None = None
    level: float | None = None
    """The chance that such bounds hold the true median."""


@dataclass(frozen=True)
class Effect(Interval):
    """A difference in each world, tested against one that is too small to matter."""

    above: int = 0
    """Worlds in which it is above zero by more than is negligible."""
    below: int = 0
    p: float | None = None
    """Of the two-sided sign test."""


@cache
def _chance_of_at_most(tosses: int) -> list[float]:
    """For each number of heads, with a fair coin."""
    return [ways / 2**tosses for ways in accumulate(comb(tosses, heads) for heads in range(tosses + 1))]


def _bounds(seeds: int) -> tuple[int, float]:
    """How many values an interval leaves out at each end, and its true level. With few seeds it leaves out none."""
    levels = [1 - 2 * chance for chance in _chance_of_at_most(seeds)]
    left_out = max(sum(level >= CONFIDENCE for level in levels) - 1, 0)
    return left_out, levels[left_out]


def seeds_for_a_verdict(dissenting: int = 0) -> int:
    """The fewest seeds on which a verdict can stand though so many of them point the other way."""
    return next(n for n in count(2) if _bounds(n)[0] >= dissenting and _bounds(n)[1] >= CONFIDENCE)


def median_interval(values: Sequence[float]) -> Interval:
    if len(values) < 2:
        return Interval(len(values), *values, *values)
    ordered, (left_out, level) = sorted(values), _bounds(len(values))
    middle = statistics.fmean(ordered), statistics.median(ordered)
    return Interval(len(values), *middle, ordered[left_out], ordered[-1 - left_out], level)


def effect_of(differences: Sequence[float], negligible: float) -> Effect:
    above, below = sum(gap > negligible for gap in differences), sum(gap < -negligible for gap in differences)
    # A tie counts against either side, so that the test and the interval always agree.
    p = _sign_test(max(above, below), len(differences)) if differences else None
    return Effect(**vars(median_interval(differences)), above=above, below=below, p=p)


def _sign_test(on_one_side: int, seeds: int) -> float:
    return min(2 * _chance_of_at_most(seeds)[seeds - on_one_side], 1.0)


def seed_means(rows: pl.DataFrame, columns: str | list[str], by: Sequence[str] = ()) -> pl.DataFrame:
    """One value for each seed. Nulls are unknown, and are left out."""
    return rows.drop_nulls(columns).group_by(*by, "seed", maintain_order=True).agg(pl.col(columns).cast(float).mean())


def seed_values(rows: pl.DataFrame, column: str) -> list[float]:
    return seed_means(rows, column)[column].to_list()


def seed_interval(rows: pl.DataFrame, column: str) -> Interval:
    """A column over worlds, from a row for each run."""
    return median_interval(seed_values(rows, column))


def seed_intervals(rows: pl.DataFrame, column: str, by: Sequence[str]) -> pl.DataFrame:
    """`seed_interval` for each group, after its keys."""
    groups = seed_means(rows, column, by).group_by(*by, maintain_order=True).agg(column)
    intervals = [vars(median_interval(values)) for values in groups[column].to_list()]
    return groups.drop(column).hstack(pl.DataFrame(intervals, schema=INTERVAL_COLUMNS))


def level_text(intervals: pl.DataFrame) -> str:
    """What a chart may call these intervals."""
    levels = sorted({f"{level:.1%}" for level in intervals["level"].drop_nulls()}, key=lambda text: float(text[:-1]))
    return f"{levels[0]} interval" + " or better" * (len(levels) > 1) if levels else "interval, from two seeds on"


def paired_differences(first: pl.DataFrame, second: pl.DataFrame, column: str) -> list[float]:
    """First minus second, in the worlds that both have."""
    pairs = seed_means(first, column).join(seed_means(second, column), on="seed", suffix="_2", maintain_order="left")
    return (pairs[column] - pairs[f"{column}_2"]).to_list()


def direction(effect: Effect, negligible: float) -> str:
    """Whether the median difference is `higher` or `lower` than is negligible, is `no difference`, or is not known."""
    if effect.low is None or effect.high is None or effect.seeds < seeds_for_a_verdict():
        return f"none: needs {seeds_for_a_verdict()} seeds"
    if effect.low > negligible or effect.high < -negligible:
        return "higher" if effect.low > 0 else "lower"
    return "no difference" if -negligible <= effect.low and effect.high <= negligible else "inconclusive"


def verdict(effect: Effect, negligible: float, *, either_way: bool = False) -> str:
    """On the claim that the median effect is above what is negligible, or with `either_way` beyond it either side."""
    found = direction(effect, negligible)
    if found.startswith("none"):
        return found
    if found == "higher" or (either_way and found == "lower"):
        return "supported"
    is_ruled_out = found == "no difference" if either_way else effect.high is not None and effect.high <= negligible
    return "contradicted" if is_ruled_out else "inconclusive"
