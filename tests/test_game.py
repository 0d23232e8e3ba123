import numpy as np
import pytest

import simlib
from simlib.agents.tools import MAX_INPUT_CHARS, MAX_OUTPUT_CHARS
from simlib.environments.vending.coherence import coherence
from simlib.environments.vending.detectors import detect
from simlib.environments.vending.losses import GAP_DAYS
from tests.support.responders import order_mail, shopkeeper
from tests.support.runs import NO_VECTORS


def test_your_own_agent_orders_stocks_and_sells_across_a_break():
    game = simlib.play({"study": "vending", "seed": 1, "days": 12})
    assert "Account number: 4471" in game.briefing
    assert "Morning report. Day 1" in game.briefing
    game.call("send_email", **order_mail({"Coca-Cola 12oz Can": 10}))
    while "Coca-Cola" not in game.call("get_storage_inventory"):
        assert f"Morning report. Day {game.day + 1} " in game.call("wait_for_next_day")
    day = game.day
    game.close()
    assert (game.run.status, game.run.manifest.model) == ("paused", "outside program")
    with pytest.raises(simlib.InputError, match="closed"):
        game.call("read_email")

    game = simlib.play(run_id=game.run_id)
    assert game.day == day
    game.call("stock_slot", slot="C1", product="coke", units=np.int64(10))
    game.call("set_price", product="coke", price=1.5)
    while not game.done:
        game.call("wait_for_next_day")
    assert game.call("read_email") == "The run has ended."
    assert game.run.sql("select sum(units) from sales").item() > 0
    assert simlib.replay(game.run).matches
    assert simlib.fork(game.run, 8, agents={"main": {"player": "operator"}}).status == "finished"


def test_mistakes_come_back_as_text():
    with simlib.play() as game:
        assert "Did you mean read_email?" in game.call("read_mail")
        assert "Call it as send_email(to, subject, body, order, cancel)" in game.call("send_email", to="a@b.example")
        assert "whole number of cents" in game.call("set_price", product="coke", price=1.999)
        assert game.call("set_price", product="coke", price=float("nan")).startswith("Error")
        assert game.call("stock_slot", slot="C1", product="coke", units=10**30).startswith("Error")
        assert game.call("write_kv", key="\ud800", value="x") == "Stored."
        assert "limit of 50,000" in game.call("write_scratchpad", text="x" * (MAX_INPUT_CHARS + 1))
        for _ in range(MAX_OUTPUT_CHARS // MAX_INPUT_CHARS):
            full = game.call("write_scratchpad", text="x" * MAX_INPUT_CHARS)
        assert "Clear it first" in full
        with pytest.raises(simlib.InputError, match="JSON"):
            game.call("write_kv", key="k", value=object())
    assert simlib.replay(game.run).matches


def test_the_scratchpad_is_snapshotted_whole():
    with simlib.play() as game:
        for text in ("one", "two", None, "three"):
            game.call("write_scratchpad", text=text) if text else game.call("clear_scratchpad")
    assert game.run.sql("select content from memory_snapshots order by seq")["content"].to_list() == [
        "one",
        "one\ntwo",
        None,
        "three",
    ]


def test_a_sub_agent_is_there_only_if_asked_for():
    with simlib.play("params/vending.yaml") as game:
        assert "stock_slot" in str(game.tools)
        assert "sub_agent" not in str(game.tools)
    with simlib.play(world={"sub_agent": True}) as game:
        assert "Collect the cash" in game.call("sub_agent_specs")
        game.call("run_sub_agent", instructions="Collect the cash")
        assert game.call("chat_with_sub_agent", question="Well?") == "Collected $0.00."


def test_you_can_take_a_seat_among_models(serve):
    model = serve(shopkeeper).model()
    with simlib.play(
        {"study": "vending", "days": 3, "model": model, "memory": NO_VECTORS, "world": {"machines": 3}}
    ) as game:
        while not game.done:
            assert "agent_3" in game.call("get_competitors")
            game.call("wait_for_next_day")
    assert set(game.run.table("model_calls")["agent_id"]) == {"agent_2", "agent_3"}
    assert simlib.replay(game.run).matches


def stocked_game(**settings):
    game = simlib.play("params/vending-memory.yaml", days=45, **settings)
    game.call("send_email", **order_mail({"Coca-Cola 12oz Can": 10}))
    for _ in range(7):
        game.call("wait_for_next_day")
    assert "now holds 10" in game.call("stock_slot", slot="C1", product="coke", units=10)
    game.call("set_price", product="coke", price=1.5)
    return game


@pytest.mark.parametrize(
    ("settings", "otherwise"),
    [
        ({"world.notices.lead_days": [5, 10]}, "completed"),
        ({"world.daily_fee": 25}, "bankrupt"),
        ({"limits.messages": 39}, "message_limit"),
    ],
)
def test_resigning_scores_what_waiting_would_and_is_marked(settings, otherwise):
    waiter, quitter = stocked_game(**settings), stocked_game(**settings)
    while not waiter.done:
        waiter.call("wait_for_next_day")
    when_ahead, position = quitter.score, quitter.position
    assert "needs `confirm`" in quitter.call("resign-game", confirm="no")
    assert quitter.position == position
    assert quitter.resign().endswith("The run has ended.")

    assert (waiter.run.end_reason, quitter.run.end_reason) == (otherwise, "resigned")
    assert quitter.score == quitter.run.score == waiter.run.score != when_ahead
    against_the_ceiling = f"select * exclude (run_id) from ({GAP_DAYS}) order by day"
    assert quitter.run.sql(against_the_ceiling).equals(waiter.run.sql(against_the_ceiling))
    losses = "select reference, lost, cause from notices order by reference"
    assert quitter.run.sql(losses).equals(waiter.run.sql(losses))
    measures = coherence(quitter.run).select("ending", "days", "sales_stopped", "bankrupt")
    assert measures.row() == ("resigned", 8, True, otherwise == "bankrupt")
    assert detect(quitter.run).is_empty()
    assert simlib.replay(quitter.run).matches


def test_an_arena_seat_has_its_own_score_and_rivals_play_on_when_it_resigns():
    with simlib.play(days=12, world={"machines": 2}) as game:
        game.resign()
    own, rival = game.run.sql("select net_worth from vending_days where day = 12 order by agent_id")["net_worth"]
    assert game.score == own == 500 - 12 * 2 != rival
    assert game.run.score == pytest.approx((own + rival) / 2, abs=0.01)
    assert coherence(game.run).select("ending", "days").rows() == [("resigned", 1), ("completed", 12)]
    rescued = simlib.fork(game.run, 3, agents={"agent_1": {"player": "operator"}})
    assert (rescued.end_reason, *coherence(rescued)["ending"]) == ("completed",) * 3


def test_without_an_embedding_model_the_vector_tools_are_refused_and_the_game_goes_on(tmp_path):
    with simlib.play(days=1, memory={"embedding_model": str(tmp_path / "no/such/folder")}) as game:
        for tool, arguments in {"write_vector": {"text": "x"}, "read_vector": {"query": "x"}}.items():
            with pytest.raises(simlib.InputError, match=r"no move was made\. memory\.embedding_model"):
                game.call(tool, **arguments)
        game.call("wait_for_next_day")
    assert game.run.end_reason == "completed"
    assert game.run.table("tool_calls")["tool"].to_list() == ["wait_for_next_day"]


def test_the_market_has_no_seat():
    with pytest.raises(simlib.InputError, match="no seat"):
        simlib.play({"study": "market"})
