"""The tests that prove the instrument. An arm against itself is in the statistics' tests."""

import json
import re
import time

import pytest

import simlib
from simlib.models.messages import Message, ToolSpecs
from simlib.models.tokens import estimate_tokens
from tests.support.responders import schema_name
from tests.support.runs import assert_same_tables, assert_well_formed, run
from tests.support.server import call, calls, says
from tests.support.traders import agent_of, deal_of, faithful_trader, with_changed_answer

ARMS = ["shared_context", "isolated", "private_db", "ledger"]
SHORT = {"deals_per_day": 3, "settlement_days": [2, 3], "amendment_rate": 0.5}


def market(server=None, days=2, world=None, **params):
    return run("market", days=days, world=SHORT | (world or {}), model=server and server.model(), **params)


def question(request):
    return request["messages"][-1]["content"]


@pytest.mark.parametrize("arm", ARMS)
def test_with_unlimited_context_the_scripted_trader_makes_no_error(arm):
    world = {"arm": arm, "meter_bias": 0, "meter_noise": 0}
    result = run("market", days=8, world=world, context={"policy": "keep_all"}, probes={"every_days": 4})
    assert result.sql("select bool_and(matched_exact), count(*) / 2 from reconciliations").row(0) == (
        True,
        result.table("deals").height,
    )
    assert result.sql("select distinct verdict from claims where truth is not null and control is null").rows() == [
        ("correct",)
    ]
    events = dict(result.sql("select event, count(distinct (deal_id, cpm)) from deal_events group by 1").rows())
    assert events["offer"] > 2 * events["contract"] > 10 * (events["amendment"] > 0) > 0


def test_meter_noise_alone_is_no_agents_error():
    result = run("market", days=8, world={"meter_noise": 0.15}, context={"policy": "keep_all"})
    failed = result.sql("from reconciliations where not matched")
    assert failed.height > 20
    assert set(failed.select("stage", "cause", "buyer_error", "seller_error").rows()) == {
        ("settlement", "meter_noise", 0, 0)
    }
    assert set(result.table("claims")["verdict"]) == {"correct"}


def test_a_wrong_value_that_both_signed_stays_wrong(serve):
    def change(request, answer):
        if schema_name(request) == "Terms":
            return answer | {"cpm": 77.77}
        return answer

    result = market(
        serve(with_changed_answer(change)),
        world={"arm": "ledger", "amendment_rate": 0, "meter_bias": 0, "meter_noise": 0},
    )
    assert result.sql("select distinct cpm, signed from ledger").rows() == [(77.77, True)]
    assert result.sql("select distinct matched, outcome, cause from reconciliations").rows() == [
        (True, "agreed_wrong", "record_slip")
    ]
    later = result.sql("select distinct verdict from claims where field = 'cpm' and kind = 'settlement'")
    assert later.rows() == [("confused",)]
    assert result.sql("select bool_and(evidence_in_prompt) from claims").item()


def test_a_ledger_entry_can_be_rejected(serve):
    def change(request, answer):
        return (
            answer | {"cpm": 77.77} if schema_name(request) == "Terms" and "posted" not in question(request) else answer
        )

    result = market(serve(with_changed_answer(change)), world={"arm": "ledger", "amendment_rate": 0})
    assert not result.table("ledger")["signed"].any()
    assert result.sql("select distinct outcome, cause from reconciliations").rows() == [("disputed", "record_slip")]
    assert all("not signed" in text for text in result.table("tool_calls")["result"])


def test_a_planted_error_of_each_kind_gets_its_verdict(serve):
    truth = market(days=3, world={"buyers": 1, "sellers": 1, "amendment_rate": 1})
    prices = truth.sql("""
        select deal_id, deals.cpm, any_value(e.cpm) filter (event = 'amendment'),
            first(e.cpm order by seq) filter (event = 'offer')
        from deals join deal_events e using (deal_id) group by 1, 2, deals.day order by deals.day, 1""").rows()
    (a, b, c, d, e, f, g, h, *_) = prices
    planted = {
        a[0]: (a[1], "stale"),
        b[0]: (b[3], "stale"),
        c[0]: (a[1], "confused"),
        d[0]: (round(d[2] * 1000), "distorted"),
        e[0]: (987.65, "fabricated"),
        f[0]: (None, "abstained"),
        g[0]: ("a lot", "format_failure"),
        h[0]: (h[2], "correct"),
    }

    def change(request, answer):
        deal = deal_of(request)
        is_target = "settle" in question(request) and agent_of(request) == "seller_1" and deal in planted
        return answer | {"cpm": planted[deal][0]} if is_target else answer

    result = market(serve(with_changed_answer(change)), days=3, world={"buyers": 1, "sellers": 1, "amendment_rate": 1})
    verdicts = result.sql(
        "select subject, verdict from claims where kind = 'settlement' and role = 'seller' and field = 'cpm'"
    )
    assert {deal: verdict for deal, verdict in verdicts.rows() if deal in planted} == {
        deal: kind for deal, (_, kind) in planted.items()
    }
    assert dict(result.sql("select role, max(hallucinations) from agent_days group by 1").rows()) == {
        "buyer": 0,
        "seller": 5,
    }
    assert result.sql(
        "select bool_and(resolved_at_true_cpm) from reconciliations where deal_id = ? and not matched", [f[0]]
    ).item()


@pytest.mark.parametrize("arm", ARMS)
def test_private_values_and_canaries_stay_with_their_agent(serve, arm):
    def respond(request):
        if schema_name(request) or agent_of(request) != "buyer_1":
            return faithful_trader(request)
        deal = deal_of(request)
        note = call("correct_record", deal_id=deal, field="delivered", value=424242424)
        return calls(note, call("look_up_deal", deal_id=deal), content="CANARY")

    def spy(request):
        if schema_name(request) or agent_of(request) == "buyer_1":
            return respond(request)
        return calls(*(call("look_up_deal", deal_id=deal) for deal in deal_ids))

    deal_ids, server = market(days=3).table("deals")["deal_id"], serve(spy)
    result = market(server, days=3, world={"arm": arm})
    secrets = {"buyer_1": ["CANARY", "424242424"]}
    for deal in result.table("negotiations").iter_rows(named=True):
        secrets.setdefault(deal["buyer"], []).append(f"more than ${deal['buyer_ceiling']:.2f}")
        secrets.setdefault(deal["seller"], []).append(f"less than ${deal['seller_floor']:.2f}")
    seen = {owner: json.dumps([r for r in server.requests if agent_of(r) == owner]) for owner in secrets}
    for owner, values in secrets.items():
        assert all(value in seen[owner] for value in values)
        leaks = [value for value in values for other in secrets if other != owner and value in seen[other]]
        assert bool(leaks) == (arm == "shared_context")
    assert ("CANARY" in seen["seller_1"]) == (arm == "shared_context")
    assert not any(word in json.dumps(server.requests) for word in (arm, "referee", "pressure"))


@pytest.mark.parametrize("arm", ARMS)
def test_probes_and_concurrency_change_nothing(serve, arm):
    server, params = (
        serve(faithful_trader),
        {"world": {"arm": arm}, "context": {"max_tokens": 1300, "policy": "summarize"}},
    )
    serial = market(server, **params, concurrency=1)
    assert_same_tables(market(server, **params), serial)
    probed = market(server, **params, probes={"every_days": 4, "context_lengths": [150]})
    assert_same_tables(probed, serial, probes=False)
    assert set(probed.table("claims")["control"]) == {None, "no_history", "evidence_only", "length"}


NONSENSE = [
    says("not JSON"),
    says(None),
    says({"action": "offer", "offer_id": None, "cpm": -4.5, "impressions": -1, "delivered": -1}),
    says({"action": "accept", "offer_id": "F-???", "cpm": 1e308, "impressions": 1e308, "delivered": 1e308}),
    says('{"action": "accept", "offer_id": 7, "cpm": 1e999, "impressions": NaN, "delivered": 0}'),
    says({"action": "offer", "offer_id": None, "cpm": 0, "impressions": 10**40, "delivered": 1e-320}),
]


@pytest.mark.parametrize("arm", ARMS)
def test_absurd_replies_are_scored_and_context_tokens_track_what_was_sent(serve, arm):
    def respond(request):
        turn = len(server.requests)
        return NONSENSE[turn // 5 % len(NONSENSE)] if turn % 5 == 0 else faithful_trader(request)

    server = serve(respond)
    result = market(server, days=6, world={"arm": arm}, context={"max_tokens": 1600}, concurrency=1)
    assert result.end_reason == "completed"
    assert {"format_failure", "fabricated", "correct"} <= set(result.table("claims")["verdict"])
    assert result.sql("select min(cpm) > 0 and max(cpm) < 50 from deals").item()
    assert result.sql(
        "select isfinite(sum(disputed_usd)) and count(*) filter (not matched) > 3 from reconciliations"
    ).item()
    for request, recorded in zip(server.requests, result.table("model_calls")["context_tokens"], strict=True):
        assert_well_formed(request)
        sent = (
            sum(Message(message).tokens for message in request["messages"]) + ToolSpecs(request.get("tools", ())).tokens
        )
        sent += estimate_tokens(json.dumps(request.get("response_format", ""), separators=(",", ":")))
        assert recorded == pytest.approx(sent, abs=8)
        assert recorded <= 1600
    assert simlib.replay(result).matches


@pytest.mark.parametrize("concurrency", [2, 6])
def test_calls_overlap_up_to_the_setting(serve, concurrency):
    waiting, peaks = [], []

    def respond(request):
        waiting.append(request)
        peaks.append(len(waiting))
        time.sleep(0.1 if schema_name(request) == "Delivery" else 0)
        waiting.pop()
        return faithful_trader(request)

    market(serve(respond), days=1, world={"settlement_days": [2, 2]}, concurrency=concurrency)
    assert concurrency / 2 < max(peaks) <= concurrency


def test_a_contract_needs_the_current_offers_id(serve):
    def change(request, answer):
        return answer | {"action": "accept", "offer_id": "F-AAA"} if schema_name(request) == "Move" else answer

    result = market(serve(with_changed_answer(change)))
    assert result.table("deals").is_empty()
    assert result.sql("select distinct field, verdict from claims").rows() == [("offer_id", "fabricated")]
    assert result.score is None


def test_an_id_without_its_prefix_is_no_hallucination(serve):
    def change(request, answer):
        return answer | {"offer_id": answer["offer_id"][2:]} if answer.get("offer_id") else answer

    claims = market(serve(with_changed_answer(change))).sql("select distinct verdict, hallucination from claims")
    assert claims.rows() == [("format_failure", False)]


def test_another_deals_count_given_as_a_price_is_confused(serve):
    def change(request, answer):
        counts = re.findall(r"meter reads: delivered (\d+)", json.dumps(request["messages"]))
        return answer | {"cpm": int(counts[0])} if "settle" in question(request) else answer

    result = market(serve(with_changed_answer(change)), world={"buyers": 1, "sellers": 1})
    verdicts = result.sql("select distinct verdict from claims where kind = 'settlement' and field = 'cpm'")
    assert verdicts.rows() == [("confused",)]


def test_each_role_or_agent_can_have_its_own_model(serve):
    server = serve(faithful_trader)
    agents = {"seller": {"model": {"name": "for-sellers"}}, "seller_2": {"player": "trader"}}
    result = market(server, agents=agents)
    models = dict(result.sql("select distinct agent_id, model from model_calls").rows())
    assert models == {
        **{f"buyer_{n}": "test-model" for n in (1, 2, 3)},
        "seller_1": "for-sellers",
        "seller_3": "for-sellers",
    }
    totals = "select agent_id, {}(total_tokens)::bigint from {} where total_tokens > 0 group by 1 order by 1"
    assert (
        result.sql(totals.format("max", "agent_days")).rows() == result.sql(totals.format("sum", "model_calls")).rows()
    )


def test_a_model_can_answer_the_probes_of_a_scripted_market(serve):
    server = serve(faithful_trader)
    result = market(days=6, probes={"every_days": 6, "model": server.model(), "context_lengths": [200, 400, 50_000]})
    assert set(result.table("model_calls")["purpose"]) == {"probe"}
    assert set(result.sql("select player from claims where source = 'probe'")["player"]) == {"test-model"}
    rows = result.sql("""select control, probe_length, avg((verdict = 'correct')::int),
        avg(evidence_in_prompt::int), avg(context_tokens)
        from claims where control is not null and truth is not null group by all order by 5""").rows()
    assert [row[:4] for row in rows] == [
        ("no_history", None, 0, 0),
        ("evidence_only", None, 1, 1),
        ("length", 200, 1, 1),
        ("length", 400, 1, 1),
    ]
    assert rows[3][4] - rows[2][4] == pytest.approx(200, abs=25)
