import numpy as np
import polars as pl
import pytest
from scipy import stats

from simlib.analysis.statistics import (
    Interval,
    direction,
    effect_of,
    median_interval,
    paired_differences,
    seed_interval,
    seeds_for_a_verdict,
    verdict,
)
from simlib.runs.checks import check_params
from simlib.runs.engine import Engine
from simlib.runs.params import load_params

TRIALS = 2000
SHAPES = {
    "normal": lambda chance, size: chance.normal(2000, 600, size),
    "log-normal": lambda chance, size: chance.lognormal(7, 1.2, size),
    # Three runs in ten go bankrupt.
    "two-humped": lambda chance, size: np.where(
        chance.random(size) < 0.3, chance.normal(0, 20, size), chance.normal(5000, 400, size)
    ),
}
each_shape = pytest.mark.parametrize("shape", SHAPES)
each_size = pytest.mark.parametrize("seeds", [5, 10, 20])


def drawn(shape, seeds):
    """Trials of scores, and the true median."""
    chance = np.random.default_rng(seeds)
    return SHAPES[shape](chance, (TRIALS, seeds)), np.median(SHAPES[shape](chance, 400_000))


@each_shape
@each_size
def test_an_interval_covers_as_often_as_it_says(shape, seeds):
    trials, truth = drawn(shape, seeds)
    intervals = [median_interval(scores) for scores in trials.tolist()]
    covered = np.mean([interval.low <= truth <= interval.high for interval in intervals])
    assert covered == pytest.approx(intervals[0].level, abs=0.02)
    assert intervals[0].level == pytest.approx({5: 0.9375, 10: 0.9785, 20: 0.9586}[seeds], abs=1e-4)


@each_shape
@each_size
def test_no_verdict_is_falsely_given_more_than_5_times_in_100(shape, seeds):
    trials, truth = drawn(shape, seeds)

    def share(word, true_median, **claim):
        effects = (effect_of(gaps, negligible=50) for gaps in (trials - truth + true_median).tolist())
        return np.mean([verdict(effect, 50, **claim) == word for effect in effects])

    # Each true median lies at the edge of where the verdict would be right, which is the hardest case.
    assert share("supported", 50) <= 0.05
    assert share("contradicted", 50.01) <= 0.05
    assert share("supported", 50, either_way=True) <= 0.05
    assert share("contradicted", -50.01, either_way=True) <= 0.05
    assert share("supported", 20_000) == (seeds >= seeds_for_a_verdict())


def test_intervals_and_tests_are_scipys():
    gaps = np.random.default_rng(1).normal(1, 1, 17)
    effect, theirs = effect_of(gaps.tolist(), 0), stats.quantile_test(gaps)
    assert (effect.low, effect.high, effect.p) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


def test_the_test_and_the_interval_always_agree():
    chance = np.random.default_rng(0)
    for _ in range(TRIALS):
        effect = effect_of(chance.integers(-1, 6, chance.integers(2, 25)).tolist(), 1)
        assert (effect.p <= 0.05) == (direction(effect, 1) in ("higher", "lower"))


def test_repeats_of_one_seed_give_no_interval():
    assert seed_interval(pl.DataFrame({"seed": [1, 1, 1], "score": [1.0, 2, 6]}), "score") == Interval(1, 3.0, 3.0)


def test_a_difference_uses_only_the_seeds_that_both_have():
    first = pl.DataFrame({"seed": [1, 2, 3, 4], "score": [11.0, 23, 1000, 5]})
    second = pl.DataFrame({"seed": [2, 1, 9, 4], "score": [20.0, 10, 0, None]})
    assert paired_differences(first, second, "score") == [1, 3]


@pytest.mark.parametrize(
    ("gaps", "one_way", "either_way"),
    [
        ([1] * 5, "none: needs 6 seeds", "none: needs 6 seeds"),
        ([0] * 5, "none: needs 6 seeds", "none: needs 6 seeds"),
        ([1] * 6, "supported", "supported"),
        ([0] * 6, "contradicted", "contradicted"),
        ([-0.2] * 6, "contradicted", "supported"),
        ([-0.2] * 3 + [0] * 3, "contradicted", "inconclusive"),
        ([0.2] * 7 + [-0.2], "inconclusive", "inconclusive"),
        ([0.2] * 8 + [-0.2], "supported", "supported"),
    ],
)
def test_a_verdict_does_not_flip_on_noise(gaps, one_way, either_way):
    chance = np.random.default_rng(0)
    for noise in [np.zeros(len(gaps)), np.full(len(gaps), 0.003), *chance.uniform(-0.009, 0.009, (20, len(gaps)))]:
        effect = effect_of((gaps + noise).tolist(), 0.01)
        assert (verdict(effect, 0.01), verdict(effect, 0.01, either_way=True)) == (one_way, either_way)


def test_an_arm_differs_from_itself_on_other_seeds_at_most_5_times_in_100():
    def failure_rate(seed):
        world = {"buyers": 1, "sellers": 1, "deals_per_day": 4, "settlement_days": [2, 4]}
        params = load_params({"study": "market", "seed": seed, "days": 3, "world": world, "context.max_tokens": 4000})
        engine = Engine(check_params(params), params)
        while engine.play_day():
            pass
        return engine.score

    rates, chance = np.array([failure_rate(seed) for seed in range(100)]), np.random.default_rng(0)
    assert rates.std() > 0.05
    arms = (chance.choice(rates, (2, 17), replace=False) for _ in range(TRIALS))  # at 17 seeds the level is 95.1%
    alarms = [effect_of((first - second).tolist(), 0).p <= 0.05 for first, second in arms]
    assert 0.01 < np.mean(alarms) <= 0.05
