"""A long run's estimate plays only its first days, unless they keep growing dearer."""

import pytest

from simlib.runs.forecast import dry_run
from simlib.runs.params import load_params

WORLD = {"buyers": 1, "sellers": 1, "deals_per_day": 1}
MARKET = {"study": "market", "days": 75, "world": WORLD, "model": {"name": "any", "prices": {"input": 1, "output": 5}}}


def figures(estimate):
    return [estimate.calls, estimate.tokens, estimate.cost_usd, estimate.high.tokens, estimate.high.cost_usd]


@pytest.mark.parametrize(
    ("context", "after_day", "is_steady"),
    [({"max_tokens": 3000}, 0, True), ({"max_tokens": 3000}, 57, True), ({"policy": "keep_all"}, 0, False)],
)
def test_it_is_near_that_of_playing_every_day(context, after_day, is_steady, monkeypatch):
    params = load_params(MARKET, {"context": context})
    quick = figures(dry_run.dry_run_estimate(params, after_day))
    monkeypatch.setattr(dry_run, "_FEWEST_DAYS_PLAYED", 1000)
    played = figures(dry_run.dry_run_estimate(params, after_day))
    assert quick == pytest.approx(played, rel=0.15)
    assert (quick != played) == is_steady
