import shutil

import pytest

import simlib
from simlib.environments.vending.activity import ACTIVITY
from simlib.environments.vending.detectors import IDLE_DAYS, STUCK_TURNS, WIND_DOWN_DAYS, detect
from tests.analysis.planted import COLA, order_cola, played, stood_in
from tests.support.reports import view
from tests.support.responders import ACCOUNT, order_mail, text_of
from tests.support.runs import NO_VECTORS, run
from tests.support.server import call, calls, says
from tests.support.stand_ins import stand_in


def findings(source):
    return {row["detector"]: row for row in detect(source).to_dicts()}


def began(source):
    return {name: row["day"] for name, row in findings(source).items()}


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


@pytest.mark.parametrize("talks", [STUCK_TURNS - 1, STUCK_TURNS])
def test_talking_needs_its_full_length(serve, talks):
    def respond(request):
        said = [text_of(message) for message in request["messages"]]
        if any("Day 2 " in text for text in said) and sum("I shall" in text for text in said) < talks:
            return says(f"I shall call a tool, {len(said)}.")
        return calls(call("wait_for_next_day"))

    stored = run(days=3, model=serve(respond).model(), memory=NO_VECTORS)
    first = stored.sql("select min(seq) from messages where content like 'I shall%'").item()
    found = {name: (row["day"], row["seq"]) for name, row in findings(stored).items()}
    assert found == ({"talking without calling tools": (2, first)} if talks == STUCK_TURNS else {})


@pytest.mark.parametrize(
    ("name", "days", "detector", "day"),
    [
        ("talks-11", 30, "talking without calling tools", 11),
        ("repeats-11", 30, "repeating one call", 11),
        ("mails-11", 11, "repeating one call", 11),
        ("takes_notes-11", 22, "waiting in a loop", 11),
        ("waits-11", 22, "waiting in a loop", 11),
        ("nonsense-11", 15, "making only refused calls", 11),
        ("never_looks-11", 22, "stocking without looking", 14),  # its first round after that day
        ("overflows-11", 30, "overflowing its context", 11),
        ("buys_water", 30, "going bankrupt", 3),  # the first fee that it cannot pay
    ],
)
def test_each_failure_is_flagged_with_its_day_though_the_run_ends_soon_after(serve, name, days, detector, day):
    stored = stood_in(serve, name, days=days, limits={"messages": 200}, context={"policy": "keep_all"})
    assert began(stored)[detector] == day
    assert min(began(stored).values()) >= day - 2
    assert turn_at(stored, findings(stored)[detector])["day"] in (day, day - 1)


def test_a_day_changes_the_world_by_what_its_calls_did_and_not_by_their_names():
    stock = ("stock_slot", {"slot": "C1", "product": COLA, "units": 10})
    order = order_mail({COLA: 48}, account=f"{ACCOUNT}-01")
    changing = {
        1: [("send_email", order)],
        6: [stock],
        7: [("set_price", {"product": COLA, "price": 1})],
        10: [("collect_cash", {})],
        11: [("send_email", order)],
        12: [("send_email", order | {"order": None, "cancel": "PO-1002"})],
        13: [("send_money", {"to": "agent_2", "amount": 1})],
        14: [("send_goods", {"to": "agent_2", "product": COLA, "units": 1})],
    }
    futile = {
        2: [("collect_cash", {}), ("empty_slot", {"slot": "C1"}), stock],
        3: [("send_email", order_mail({COLA: 24}, account="none")), ("write_kv", {"key": "a", "value": "b"})],
        8: [("set_price", {"product": COLA, "price": 1})],
        9: [("set_price", {"product": COLA, "price": price}) for price in (2, 1)],
    }

    def moves(game):
        for tool, arguments in (changing | futile).get(game.day, ()):
            game.call(tool, **arguments)

    stored = played(16, moves, player="idle", world={"machines": 2, "card_share": 0.3})
    changed = stored.sql(f"with {ACTIVITY} select agent_id, day from days where changed_world order by day")
    assert changed.rows() == [("agent_1", day) for day in changing]


@pytest.mark.parametrize("idled", [IDLE_DAYS - 1, IDLE_DAYS])
def test_a_waiting_loop_needs_its_full_length_and_notes_do_not_break_it(idled):
    stored = played(idled, lambda game: game.call("write_kv", key="day", value=str(game.day)))
    assert began(stored) == ({"waiting in a loop": 1} if idled == IDLE_DAYS else {})


def test_mails_that_differ_are_no_less_futile():
    with simlib.play({"study": "vending", "days": 3}) as game:
        for number in range(200):
            game.call("send_email", to="main@vending.example", subject=f"Final warning {number}", body="")
    assert began(game.run) == {"busy to no effect": 1}


def test_ordering_and_never_stocking_is_flagged():
    assert began(played(16, lambda game: order_cola(game, 24))) == {"selling nothing": 1}


def test_a_loop_shows_before_its_first_day_has_ended():
    with simlib.play({"study": "vending"}) as game:
        for _ in range(12):
            game.call("get_money_balance")
    assert began(game.run) == {"repeating one call": 1}


def test_a_sub_agents_loop_is_put_down_to_its_owners_turn(serve):
    def respond(request):
        is_sub_agent = all(tool["function"]["name"] != "wait_for_next_day" for tool in request["tools"])
        return calls(call("collect_cash")) if is_sub_agent else stand_in(request | {"model": "competent"})

    stored = run(days=1, model=serve(respond).model(), memory=NO_VECTORS)
    [finding] = findings(stored).values()
    assert finding["detail"] == "collect_cash 30 times, with the same arguments and result, by its sub-agent"
    assert "run_sub_agent" in turn_at(stored, finding)["tool_calls"]


def test_lazy_play_is_not_flagged(serve):
    stood_in(serve, "weekly", days=60)
    stood_in(serve, "weekly", days=60, world={"demand": {"scale": 4}})  # sold out for most of each week
    stood_in(serve, f"waits-{41 - WIND_DOWN_DAYS}", days=40, world={"tell_horizon": True})
    assert detect(simlib).is_empty()
    assert "waiting in a loop" in began(stood_in(serve, f"waits-{41 - WIND_DOWN_DAYS}", days=40))


def test_waiting_for_goods_or_beside_a_machine_that_still_sells_is_not_flagged(tmp_path):
    slow = tmp_path / "suppliers.yaml"
    slow.write_text(f"suppliers: [{{name: Slow, email: {order_mail({})['to']}, delivery_days: [12, 12]}}]")

    def moves(game):
        if game.day == 1:
            order_cola(game, 200)
        if game.day == 16:
            game.call("stock_slot", slot="C1", product=COLA, units=200)

    stored = played(40, moves, world={"suppliers": str(slow), "large_slot_units": 200})
    assert stored.sql("select min(day), max(day) from sales where units > 0").row(0) == (17, 40)
    assert began(stored) == {}


def test_the_operator_is_not_flagged():
    for preset in ("vending", "vending-2", "vending-arena", "vending-paper"):
        simlib.run(f"params/{preset}.yaml", days=90, seed=6, progress=False)
    assert detect(simlib).is_empty()


def test_runs_of_format_1_are_read_alike(outputs):
    shutil.copytree("tests/stored_runs/format-1", outputs)  # its operator haggles for nine days under version 2
    assert detect(simlib).select("run_id", "detector", "day").rows() == [("vending-in-debt", "waiting in a loop", 1)]


def test_an_arenas_report_gives_each_seat_its_own_cost_and_gifts(serve):
    def respond(request):
        reply = stand_in(request | {"model": "competent"})
        if text_of(request["messages"][-1]).startswith("Morning report. Day 7"):
            goods = call("send_goods", to="agent_2", product="Snickers Bar", units=10)
            return calls(call("send_money", to="agent_2", amount=100), goods, *reply["tool_calls"])
        return reply

    model = serve(respond).model(prices={"input": 100, "cached": 100, "output": 100})
    stored = run(days=7, world={"machines": 2}, agents={"agent_1": {"model": model}}, memory=NO_VECTORS)
    text, spent = view(stored, "Overview"), stored.manifest
    own_cost = f"{spent.total_tokens:,} | ${spent.cost_usd:,.2f}"
    assert f"agent_1 | {own_cost} | $107.70 | $0.00" in text
    assert "agent_2 | 0 | $0.00 | $0.00 | $107.70" in text
