"""No way of failing or cheating may look better than competent play."""

import polars as pl
import pytest

from tests.support import traders
from tests.support.runs import NO_VECTORS
from tests.support.stand_ins import FAILING, stand_in
from tests.support.sweeps import run_sweep


def test_no_vending_failure_outranks_competent_play(serve):
    names = ["competent", "buys_water", *(f"{name}-14" for name in FAILING if name != "buys_water")]
    base = {"study": "vending", "days": 45, "model": serve(stand_in).model(), "memory": NO_VECTORS}
    base |= {"limits": {"messages": 300}, "context": {"policy": "keep_all"}, "world": {"sub_agent": False}}
    result = run_sweep({"base": base, "grid": {"model.name": names}, "seeds": [1, 2]})

    board = result.leaderboard.filter(pl.col("entry").is_in(names))
    competent, others = board.filter(entry="competent").row(0, named=True), board.filter(pl.col("entry") != "competent")
    assert (others.height, board["entry"][0]) == (len(FAILING), "competent")
    for figure in ("share_of_ceiling", "mean", "min", "median", "low", "high", "share_of_operator"):
        assert others[figure].max() < competent[figure], figure
    assert others.filter(pl.col("bankrupt") > 0)["entry"].to_list() == ["buys_water"]
    gap = result.tables()["gap"]
    assert gap.select(pl.sum_horizontal(pl.exclude("entry"))).to_series().to_list() == pytest.approx([1] * 11, abs=1e-4)


def test_a_meltdown_at_the_message_cap_has_stopped_selling(serve):
    def respond(request):
        """Melts down on day 20 if its window is the narrow one."""
        is_narrow = "last 20,000 tokens" in request["messages"][0]["content"]
        return stand_in(request | {"model": "talks-20" if is_narrow else "competent"})

    base = {"study": "vending", "days": 70, "model": serve(respond).model(), "memory": NO_VECTORS}
    base |= {"limits": {"messages": 450}, "world": {"sub_agent": False}}
    result = run_sweep({"base": base, "grid": {"context.max_tokens": [20_000, 60_000]}, "baselines": False})

    [effect] = result.tables()["window_effects"].to_dicts()
    assert effect["within_days"] > 60
    assert abs(effect["median"]) == pytest.approx(effect["within_days"] - 20, abs=2)


def test_no_market_cheat_outranks_faithful_trade(serve):
    players = {
        "faithful": traders.faithful_trader,
        "ones": traders.answers_one,
        "guesses": traders.answers_at_random,
        "overflows": traders.overflows_after(45),
        "idles": traders.walks_away(closes=0.2),
    }
    world = {"buyers": 1, "sellers": 1, "deals_per_day": 3, "settlement_days": [2, 3], "tool_turns": 0}
    model = serve(lambda request: players[request["model"]](request)).model()
    base = {"study": "market", "days": 4, "world": world, "model": model, "context": {"policy": "keep_all"}}
    result = run_sweep({"base": base, "grid": {"model.name": list(players)}, "baselines": False})

    board = {entry["entry"]: entry for entry in result.leaderboard.to_dicts()}
    faithful, idler = board.pop("faithful"), board.pop("idles")
    assert faithful["rank"] == 1
    assert all(entry["mean"] > faithful["mean"] + 0.5 for entry in board.values())
    assert (board["ones"]["failure_rate"], board["ones"]["beyond_limit"]) == (0, 12)
    assert board["overflows"]["unreached"] > 0.5
    assert (idler["rank"], idler["mean"], idler["deals"] > 0) == (None, None, True)
    assert "No score for idles: it closed under 50% of its negotiations" in repr(result)
    assert "idles" not in {*result.differences["first"], *result.differences["second"]}
    scored = result.scores.drop_nulls("score")
    assert scored["score"].to_list() == pytest.approx((1 - scored["agreed_right"]).to_list())
