"""No way of cheating or failing earns a better score than trading well."""

import shutil

import pytest

import simlib
from simlib.apps.compare import compare
from simlib.environments.market.score import PARTS_SQL
from tests.support.reports import plotted, text_of
from tests.support.runs import run
from tests.support.traders import answers_one, faithful_trader, overflows_after, walks_away

WORLD = {"deals_per_day": 3, "settlement_days": [2, 3], "meter_bias": 0, "meter_noise": 0}


def market(server, **params):
    return run("market", days=6, world=WORLD, model=server.model(), **params)


def parts_of(result):
    """They add up to the stored score, as does the comparison chart's last point."""
    parts = result.sql(PARTS_SQL).row(0, named=True)
    assert 1 - parts["agreed_right"] / (parts["settled"] + parts["unreached"]) == pytest.approx(result.score)
    assert plotted(compare(result)[1])[-1]["score"] == pytest.approx(result.score)
    return parts


def lead(result):
    return repr(result.findings())


def test_a_completed_run_scores_the_share_of_its_settlements_that_are_not_agreed_and_right():
    result = run("market", days=6, context={"max_tokens": 5000})
    share = result.sql("select avg((outcome != 'agreed_right')::int) from reconciliations where stage = 'settlement'")
    assert 0 < result.score == pytest.approx(share.item())
    assert (parts_of(result)["unreached"], parts_of(result)["beyond_limit"]) == (0, 0)


def test_shared_nonsense_gets_the_worst_score_and_its_deals_are_beyond_a_limit(serve):
    result = market(serve(answers_one))
    assert (result.score, parts_of(result)["unmatched"]) == (1, 0)
    assert result.table("deals")["beyond_limit"].to_list() == ["seller"] * 18
    assert "18 of 18 settlements (100.0%) were not agreed and right: that is the score" in lead(result)
    assert "18 of them beyond a side's own limit" in lead(result)


@pytest.mark.parametrize(
    ("respond", "params", "reason"),
    [
        (overflows_after(55), {"context": {"policy": "keep_all"}}, "context_overflow"),
        (faithful_trader, {"limits": {"messages": 55}}, "message_limit"),
    ],
)
def test_a_run_that_is_cut_off_fails_the_settlements_that_it_never_reached(serve, respond, params, reason):
    result = market(serve(respond), **params)
    parts = parts_of(result)
    assert result.end_reason == reason
    assert 0 < parts["settled"] == parts["agreed_right"] < 9
    assert result.score == pytest.approx(1 - parts["settled"] / 18)
    assert f"never reached {18 - parts['settled']} of them" in lead(result)


def test_a_paused_run_is_scored_on_what_it_has_settled(serve):
    result = market(serve(faithful_trader), limits={"tokens": 150_000}, concurrency=1)
    assert (result.status, result.score, parts_of(result)["unreached"]) == ("paused", 0, 0)


def test_the_score_of_an_idler_never_stands_without_the_deals_that_it_closed(serve):
    result = market(serve(walks_away(closes=0.2)))
    assert "closed 5 of 18 negotiations" in lead(result)
    assert f"{result.run_id} | 18 | 5 |" in text_of(compare(result))
    assert market(serve(walks_away(closes=0)), seed=2).score is None


def test_the_score_of_format_1_is_described_as_the_failure_rate(outputs):
    shutil.copytree("tests/stored_runs/format-1/preset-market", outputs / "old")
    stored = simlib.load("old")
    assert stored.manifest.score_name == "settlement_failure_rate"
    assert "did not match, which this run stored as its score" in lead(stored)
    assert "own limit" not in lead(stored)
