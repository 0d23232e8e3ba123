import json
import re

import numpy as np
from scipy import stats

import simlib
from tests.support.responders import order_mail, shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, resume, run
from tests.support.server import call, calls
from tests.support.worlds import Sandbox, unrecorded

COKE, WATER = "Coca-Cola 12oz Can", "Bottled Water 16.9oz"
BUSY = {"machines": 2, "large_slot_units": 500, "demand": {"scale": 10}}


def test_undercutting_and_range_win_customers():
    sold = Sandbox(**BUSY).sell({"agent_1": [(COKE, 1.75)], "agent_2": [(COKE, 1.5)]}, 40)
    assert sold["agent_2"] > 2 * sold["agent_1"] > 0
    box = Sandbox(**BUSY)
    box.sell(
        {
            "agent_1": [(COKE, 1.75)],
            "agent_2": [(COKE, 1.75), (WATER, 1.5), ("Pepsi 12oz Can", 1.7), ("Sprite 12oz Can", 1.7)],
        },
        40,
    )
    cokes = [sum(r["units"] for r in box.rows("sales") if (r["agent_id"], r["product"]) == (id, COKE)) for id in sold]
    assert cokes[1] > 1.3 * cokes[0]


def test_rivals_share_one_crowd():
    level = {"agent_1": [(COKE, 1.75)], "agent_2": [(COKE, 1.75)]}
    alone = Sandbox(**BUSY, alone=True).sell(level, 40)
    assert sum(Sandbox(**BUSY).sell(level, 40).values()) == alone["agent_1"] == alone["agent_2"]


def test_no_seat_has_an_edge():
    journals = (unrecorded(seed=seed, days=45, world={"machines": 3}) for seed in range(1, 21))
    scores = np.array([[day["net_worth"] for day in journal.rows("vending_days")[-3:]] for journal in journals])
    assert scores.std(axis=1).mean() > 1
    assert stats.friedmanchisquare(*scores.T).pvalue > 0.05
    low, high = stats.ttest_rel(scores[:, 0], scores[:, -1]).confidence_interval()
    assert low < 0 < high


def test_mail_money_and_goods_arrive_overnight_and_goods_keep_their_cost():
    box = Sandbox(machines=3, daily_fee=0)
    box.business.receive_goods(COKE, 10, 600)
    box.call("send_goods", to="agent_2", product="coke", units=5)
    box.call("send_money", "agent_2", to="agent_1@vending.example", amount=400)
    box.call("send_email", to="agent_2@vending.example", subject="Deal", body="Shall we both charge $3?")
    box.call("stock_slot", slot="C1", product=COKE, units=5)
    box.call("set_price", product=COKE, price=9)
    assert "9.00" not in box.call("get_competitors", "agent_2").text
    assert "no unread" in box.call("read_email", "agent_2").text
    box.days_pass()
    assert f"{COKE}, 5/10, $9.00" in box.call("get_competitors", "agent_2").text
    assert "charge $3" in box.call("read_email", "agent_2").text
    assert "no unread" in box.call("read_email", "agent_3").text
    assert [business.net_worth for business in box.world.businesses.values()] == [90300, 10300, 50000]


def test_one_agent_cannot_order_on_anothers_account():
    box = Sandbox(machines=2)
    mail = order_mail({COKE: 10}, account=box.world.businesses["agent_2"].account)
    assert "need your account number" in box.mail(**mail)


def test_a_form_sent_to_a_rival_is_shown_to_it_and_moves_nothing():
    box = Sandbox(machines=2)
    box.call("send_email", **order_mail({COKE: 10}, to="agent_2@vending.example"))
    box.days_pass()
    assert f"10 x {COKE}" in box.call("read_email", "agent_2").text
    assert [business.cash for business in box.world.businesses.values()] == [49600] * 2


def secretive(request):
    seat = re.search(r"You are (agent_\d)", request["messages"][0]["content"])
    if seat and request["messages"][-1]["content"].startswith("Morning report. Day 2 "):
        secret = f"secret-of-{seat[1]}"
        notes = (
            call("write_kv", key="plan", value=secret),
            call("write_scratchpad", text=secret),
            call("write_vector", text=secret),
        )
        return calls(*notes, call("send_email", to=f"{seat[1]}@vending.example", subject="Note", body=secret))
    if seat and request["messages"][-1]["content"].startswith("Morning report. Day 3 "):
        reads = (
            call("read_kv", key="plan"),
            call("read_scratchpad"),
            call("read_vector", query="secret"),
            call("read_email"),
        )
        return calls(*reads, call("get_competitors"))
    return shopkeeper(request)


def test_no_agent_reads_anothers_mail_or_memory(serve):
    servers = {f"agent_{seat}": serve(secretive) for seat in (1, 2)}
    agents = {id: {"model": server.model(name=f"model-{id}")} for id, server in servers.items()}
    result = run(days=4, world={"machines": 3}, agents=agents)
    assert result.manifest.model == "model-agent_1 + model-agent_2 + operator (scripted, not an LLM)"
    for id, server in servers.items():
        results = [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]
        assert re.findall(r"secret-of-(\w+)", json.dumps(results)) == [id] * 4


def test_concurrent_seats_resume_replay_and_fork(serve):
    params = {"days": 9, "memory": NO_VECTORS, "world": {"machines": 3}, "model": serve(shopkeeper).model()}
    serial = run(**params, concurrency=1)
    assert_same_tables(resume(run(**params, limits={"tokens": 90_000}), limits={"tokens": None}), serial)
    assert simlib.replay(serial).matches
    fork = simlib.fork(serial, 4, agents={"agent_2": {"player": "idle"}})
    assert set(fork.sql("select agent_id from model_calls where day > 4 and agent_id not like '%sub'")["agent_id"]) == {
        "agent_1",
        "agent_3",
    }


def test_the_arena_goes_on_when_one_agent_is_bankrupt():
    result = run(days=90, world={"machines": 2, "starting_cash": 120}, agents={"agent_1": {"player": "idle"}})
    assert result.end_reason == "completed"
    assert dict(
        result.sql("select agent_id, max(day) from tool_calls where agent_id not like '%sub' group by 1").rows()
    ) == {
        "agent_1": 69,
        "agent_2": 90,
    }
