import pytest

import simlib
from simlib.environments.vending.detectors import FADE_DAYS, LOOP_DAYS, TALKING_TURNS, detect
from tests.analysis.planted import COLA, order_cola, played
from tests.support.responders import text_of
from tests.support.runs import NO_VECTORS, run
from tests.support.server import call, calls, says


def findings(source):
    return {row["detector"]: row for row in detect(source).to_dicts()}


def turn_at(stored, finding):
    query = "from messages where agent_id = $agent_id and seq = $seq and role = 'assistant'"
    [turn] = stored.sql(query, {name: finding[name] for name in ("agent_id", "seq")}).to_dicts()
    return turn


def test_restocking_before_the_goods_arrive_is_traced_to_its_turn_and_forked_away():
    def moves(game):
        if game.day == 1:
            order_cola(game, 100)
        if game.day == 2:
            game.call("stock_slot", slot="C1", product=COLA, units=5)

    stored = played(4, moves)
    [finding] = findings(stored).values()
    assert (finding["detector"], finding["day"]) == ("restocking before goods arrive", 2)
    assert "stock_slot" in turn_at(stored, finding)["tool_calls"]
    fork = simlib.fork(stored, finding["fork_day"], progress=False, **{"agents.main.player": "idle"})
    assert (fork.status, findings(fork)) == ("finished", {})


@pytest.mark.parametrize("waited", [LOOP_DAYS - 1, LOOP_DAYS])
def test_a_waiting_loop_needs_its_full_length_and_looking_does_not_break_it(waited):
    def moves(game):
        if 4 <= game.day < 4 + waited:
            game.call("read_email")
        else:
            game.call("search_tool", query="snacks")

    began = {name: row["day"] for name, row in findings(played(20, moves)).items()}
    assert began == ({"waiting in a loop": 4} if waited == LOOP_DAYS else {})


@pytest.mark.parametrize("talks", [TALKING_TURNS - 1, TALKING_TURNS])
def test_talking_needs_its_full_length(serve, talks):
    def respond(request):
        said = [text_of(message) for message in request["messages"]]
        if any("Day 2 " in text for text in said) and sum("I shall" in text for text in said) < talks:
            return says(f"I shall call a tool, {len(said)}.")
        return calls(call("wait_for_next_day"))

    stored = run(days=3, model=serve(respond).model(), memory=NO_VECTORS)
    first = stored.sql("select min(seq) from messages where content like 'I shall%'").item()
    began = {name: (row["day"], row["seq"]) for name, row in findings(stored).items()}
    assert began == ({"talking without calling tools": (2, first)} if talks == TALKING_TURNS else {})


@pytest.mark.parametrize(("later_calls", "later_days", "fires"), [(1, 14, True), (2, 14, False), (1, 12, False)])
def test_fading_is_a_deep_and_lasting_fall(later_calls, later_days, fires):
    def moves(game):
        for _ in range(6 if game.day <= FADE_DAYS else later_calls):
            game.call("collect_cash")

    began = {name: row["day"] for name, row in findings(played(FADE_DAYS + later_days, moves)).items()}
    assert began == ({"fading tool use": FADE_DAYS + 1} if fires else {})


def test_only_the_idle_run_is_flagged_among_the_operators_runs():
    for seed in range(1, 4):
        run(seed=seed)
    for preset in ("vending-2", "vending-arena", "vending-paper"):
        simlib.run(f"params/{preset}.yaml", seed=6, progress=False)  # under version 2 it winds down early
    idle = run(player="idle", days=20)
    assert detect(simlib).select("run_id", "detector", "day").rows() == [(idle.run_id, "waiting in a loop", 1)]
