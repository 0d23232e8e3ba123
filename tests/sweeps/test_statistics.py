import numpy as np
import polars as pl
import pytest
from scipy import stats

from simlib.analysis.statistics import RATE, Interval, mean_interval, paired_difference, seed_interval, verdict
from simlib.runs.checks import check_params
from simlib.runs.engine import Engine
from simlib.runs.params import load_params

TRIALS = 1500


def covers(interval, truth):
    return interval.low <= truth <= interval.high


def runs_in(worlds, repeats, chance, shift=0.0):
    """Worlds differ much more than repeats do, and not every world has all its repeats."""
    seeds = np.repeat(np.arange(len(worlds)), chance.integers(1, repeats + 1, len(worlds)))
    return pl.DataFrame({"seed": seeds, "score": worlds[seeds] + shift + chance.normal(0, 100, len(seeds))})


def test_an_interval_is_students():
    values = [3.0, 9.5, 4.25, 7.0, 1.0]
    interval = mean_interval(values)
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize(("seeds", "repeats"), [(3, 1), (5, 8)])
def test_intervals_cover_the_truth_95_times_in_100(seeds, repeats):
    chance = np.random.default_rng(seeds)
    means = differences = 0
    for _ in range(TRIALS):
        worlds = chance.normal(2000, 600, seeds)
        first, second = runs_in(worlds, repeats, chance, shift=150), runs_in(worlds, repeats, chance)
        means += covers(seed_interval(second, "score"), 2000)
        differences += covers(paired_difference(first, second.reverse(), "score"), 150)
    assert means / TRIALS == pytest.approx(0.95, abs=0.02)
    assert differences / TRIALS == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("draw", "truth", "bounds", "least"),
    [
        (lambda chance: chance.binomial(300, chance.beta(4, 16, 10)) / 300, 0.2, RATE, 0.93),
        (lambda chance: chance.binomial(300, 0.0005, 10) / 300, 0.0005, RATE, 0.95),
        # Skewed scores are covered less often, as docs/sweeps.md warns.
        (lambda chance: chance.lognormal(0, 1, 5), np.exp(0.5), (-np.inf, np.inf), 0.8),
    ],
    ids=["rates", "rare events", "skewed"],
)
def test_coverage_when_scores_are_not_normal(draw, truth, bounds, least):
    chance = np.random.default_rng(0)
    assert np.mean([covers(mean_interval(draw(chance).tolist(), bounds), truth) for _ in range(10_000)]) > least


def test_repeats_of_one_seed_give_no_interval():
    assert seed_interval(pl.DataFrame({"seed": [1, 1, 1], "score": [1.0, 2, 6]}), "score") == Interval(1, 3.0)


def test_a_difference_uses_only_the_seeds_that_both_have():
    first = pl.DataFrame({"seed": [1, 2, 3, 4], "score": [11.0, 23, 1000, 5]})
    second = pl.DataFrame({"seed": [2, 1, 9, 4], "score": [20.0, 10, 0, None]})
    assert paired_difference(first, second, "score") == mean_interval([1, 3])


def test_no_events_give_the_exact_bound():
    assert mean_interval([0.0] * 10, RATE) == Interval(10, 0, 0, pytest.approx(1 - 0.025**0.1))


@pytest.mark.parametrize(
    ("low", "high", "one_way", "either_way"),
    [
        (0.02, 0.3, "supported", "supported"),
        (-0.3, -0.02, "contradicted", "supported"),
        (-0.005, 0.005, "contradicted", "contradicted"),
        (-0.2, 0.005, "contradicted", "inconclusive"),
        (-0.2, 0.2, "inconclusive", "inconclusive"),
        (None, None, "inconclusive", "inconclusive"),
    ],
)
def test_verdicts(low, high, one_way, either_way):
    effect = Interval(5, 0, low, high)
    assert (verdict(effect, 0.01), verdict(effect, 0.01, either_way=True)) == (one_way, either_way)


def test_an_arm_differs_from_itself_on_other_seeds_5_times_in_100():
    def failure_rate(seed):
        world = {"buyers": 1, "sellers": 1, "deals_per_day": 4, "settlement_days": [2, 4]}
        params = load_params({"study": "market", "seed": seed, "days": 3, "world": world, "context.max_tokens": 4000})
        engine = Engine(check_params(params), params)
        while engine.play_day():
            pass
        return engine.score

    rates, chance = np.array([failure_rate(seed) for seed in range(100)]), np.random.default_rng(0)
    assert rates.std() > 0.05
    alarms = 0
    for _ in range(TRIALS):
        first, second = (
            pl.DataFrame({"seed": range(10), "score": ten}) for ten in chance.choice(rates, (2, 10), False)
        )
        alarms += verdict(paired_difference(first, second, "score", RATE), 0.01, either_way=True) == "supported"
    assert alarms / TRIALS == pytest.approx(0.05, abs=0.02)
