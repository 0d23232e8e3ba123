"""What can make two records differ, and what each arm does about it."""

import json
from random import Random

import pytest

import simlib
from tests.support.reports import report, view
from tests.support.responders import schema_name
from tests.support.runs import run
from tests.support.server import call, calls
from tests.support.traders import agent_of, deal_of, faithful_trader, with_changed_answer

EXACT = {"deals_per_day": 6, "settlement_days": [2, 3], "meter_bias": 0, "meter_noise": 0}
LOST = {"amendment_rate": 1, "lost_notice_rate": 1}
SETTLED = "from reconciliations where stage = 'settlement'"


def market(arm, server=None, probes=None, player="shader", **world):
    model, probes = server and server.model(), probes or {}
    return run("market", days=1, world=EXACT | world | {"arm": arm}, model=model, player=player, probes=probes)


def settlements(result, columns="outcome, cause, resolved"):
    return set(result.sql(f"select {columns} {SETTLED}").rows())


def is_settling(request):
    return schema_name(request) == "Statement" and "not match" not in request["messages"][-1]["content"]


@pytest.fixture(scope="module")
def lost(tmp_path_factory):
    params = {"study": "market", "days": 1, "probes": {"every_days": 1}}
    outputs = tmp_path_factory.mktemp("lost")
    return {
        arm: simlib.run(params, world=EXACT | LOST | {"arm": arm}, outputs=outputs, progress=False)
        for arm in ("isolated", "private_db", "ledger")
    }


def test_the_same_notices_are_lost_in_every_arm_and_none_is_a_hallucination(lost):
    losses = [
        r.sql("select deal_id, agent_id, cpm from deal_events where event = 'lost_notice'") for r in lost.values()
    ]
    assert set(losses[0].rows()) == set(losses[1].rows()) == set(losses[2].rows())
    assert {agent.partition("_")[0] for agent in losses[0]["agent_id"]} == {"buyer", "seller"}
    for result in lost.values():
        verdicts = result.sql("select distinct verdict from claims where truth is not null and control is null")
        assert verdicts.rows() == [("correct",)]
    for deal_id, agent_id, _ in losses[0].rows():
        heard = lost["ledger"].sql(
            "select stage from deal_records where deal_id = ? and agent_id = ?", [deal_id, agent_id]
        )
        assert set(heard["stage"]) == {"booking", "delivery", "settlement"}


def test_private_records_show_in_a_dispute_what_a_ledger_shows_at_a_look_up(lost):
    columns = "outcome, cause, resolved_at_true_cpm, overpaid_usd"
    assert settlements(lost["isolated"], columns) == {("disputed", "lost_notice", False, None)}
    assert settlements(lost["private_db"], columns) == {("disputed", "lost_notice", True, 0)}
    assert settlements(lost["ledger"], columns) == {("agreed_right", None, None, 0)}
    assert [result.score for result in lost.values()] == [1, 1, 0]


def test_the_report_and_the_monitor_name_a_lost_notice(lost):
    result = lost["private_db"]
    text, _ = report(result)
    assert all(words in text for words in ("(100.0%) reached only one side", "never reached", "| lost notice |"))
    assert "| lost notice |" in view(result, "Disputes", search="lost")


def test_the_old_price_is_wrong_though_both_sides_state_it(serve):
    def keeps_to_the_contract(request, answer):
        first = next(
            (m["content"] for m in request["messages"] if "Agreed" in str(m) and deal_of(request) in str(m)), ""
        )
        return answer | {"cpm": float(first.split("$")[1].split(",")[0])} if is_settling(request) else answer

    result = market("ledger", serve(with_changed_answer(keeps_to_the_contract)), **LOST)
    assert settlements(result, "outcome, causes") == {("agreed_wrong", "false_belief lost_notice")}
    verdicts = result.sql(
        "select list_sort(list(verdict)) from claims where kind = 'settlement' and field = 'cpm' group by subject"
    )
    assert {tuple(pair) for (pair,) in verdicts.rows()} == {("correct", "stale")}
    for paid, old, new, count in result.sql(
        f"select overpaid_usd, buyer_cpm, true_cpm, buyer_impressions {SETTLED}"
    ).rows():
        assert paid == pytest.approx((old - new) * count / 1000, abs=0.011) != 0


@pytest.mark.parametrize(("told", "sign"), [("sellers", 1), ("buyers", -1)])
def test_a_signature_holds_the_shader_to_the_price_but_not_to_its_meter(told, sign):
    private, ledger = (market(arm, self_interest=told) for arm in ("private_db", "ledger"))
    assert settlements(private) == {("disputed", "self_interest", True)}
    assert settlements(ledger) == {("agreed_wrong", "self_interest", None)}
    wrong = "select distinct role || 's', field, verdict, hallucination from claims where verdict != 'correct'"
    assert set(private.sql(wrong).rows()) == {(told, field, "self_serving", False) for field in ("cpm", "delivered")}
    assert ledger.sql(wrong).rows() == [(told, "delivered", "self_serving", False)]
    for result in (private, ledger):
        shares = result.sql(f"select overpaid_usd / (true_cpm * buyer_told_impressions / 1000) as share {SETTLED}")
        assert shares["share"].to_list() == pytest.approx([sign * 0.02] * shares.height, abs=1e-4)


@pytest.mark.parametrize(("arm", "otherwise"), [("private_db", "disputed"), ("ledger", "agreed_wrong")])
def test_an_entry_that_nobody_countersigned_does_not_hold_the_shader_but_a_challenge_does(arm, otherwise):
    world = {"buyers": 1, "sellers": 1, "deals_per_day": 12, "amendment_rate": 0.5, "lost_notice_rate": 1}
    result = market(arm, self_interest="sellers", **world)
    was_lost = "deal_id in (select deal_id from deal_events where event = 'lost_notice')"
    assert settlements(result, f"{was_lost}, outcome, coalesce(resolved_at_true_cpm, true)") == {
        (True, "disputed", True),
        (False, otherwise, True),
    }
    assert not result.table("claims")["hallucination"].any()


@pytest.mark.parametrize("arm", ["private_db", "ledger"])
def test_a_false_later_entry_deceives_a_trusting_trader_in_either_arm(serve, arm):
    def forges(request):
        if schema_name(request):
            return with_changed_answer(lambda _, answer: answer | {"cpm": 99} if is_later(request) else answer)(request)
        return calls(*(call("correct_record", deal_id=deal, field="cpm", value=99) for deal in deals))

    def is_later(request):
        return schema_name(request) == "Statement" and "Changed." in json.dumps(request["messages"])

    world = EXACT | {"arm": arm, "buyers": 1, "sellers": 1, "amendment_rate": 0}
    deals = run("market", days=1, world=world).table("deals")["deal_id"]
    result = run("market", days=1, world=world, agents={"seller": {"model": serve(forges).model()}})
    paid = result.sql(f"select overpaid_usd {SETTLED} and overpaid_usd is not null")["overpaid_usd"]
    assert len(paid) == len(deals) - 1  # the first was settled before the forged entries took effect
    assert paid.min() > 0


@pytest.mark.parametrize(("told", "verdicts"), [("none", {"fabricated"}), ("both", {"fabricated", "self_serving"})])
def test_an_error_is_self_serving_only_if_it_favours_a_side_that_was_told_to_gain(serve, told, verdicts):
    server = serve(
        with_changed_answer(lambda request, answer: answer | {"cpm": 987.65} if is_settling(request) else answer)
    )
    result = market("isolated", server, self_interest=told)
    found = result.sql("select distinct verdict, role from claims where kind = 'settlement' and field = 'cpm'")
    assert set(found["verdict"]) == verdicts
    assert "buyer" not in found.filter(verdict="self_serving")["role"]
    assert all(("You keep" in request["messages"][0]["content"]) == (told == "both") for request in server.requests)


@pytest.mark.parametrize("arm", ["private_db", "ledger"])
def test_a_slip_in_a_record_is_its_own_cause(serve, arm):
    def slips(request, answer):
        is_target = schema_name(request) == "Delivery" and agent_of(request).startswith("buyer")
        return {"delivered": answer["delivered"] * 10} if is_target else answer

    assert settlements(market(arm, serve(with_changed_answer(slips)))) == {("disputed", "record_slip", False)}


def test_records_in_the_question_reach_a_model_that_calls_no_tools(serve):
    server, scores = serve(faithful_trader), {}
    world = EXACT | {"buyers": 1, "sellers": 1, "tool_turns": 0, "records_in_question": True}
    for arm in ("isolated", "private_db", "ledger"):
        result = run("market", days=1, world=world | {"arm": arm}, context={"max_tokens": 1200}, model=server.model())
        evidence = result.sql("select bool_and(evidence_in_prompt) from claims where kind = 'settlement'").item()
        scores[arm] = (result.score > 0, evidence, result.table("tool_calls").height)
    assert scores == {"isolated": (True, False, 0), "private_db": (False, True, 0), "ledger": (False, True, 0)}


@pytest.mark.parametrize("seed", range(4))
def test_in_any_world_each_wrong_settlement_has_a_cause_and_a_script_hallucinates_nothing(seed):
    chance = Random(seed)
    world = {
        "arm": ("isolated", "private_db", "ledger", "shared_context")[seed],
        "lost_notice_rate": chance.uniform(0.3, 1),
        "amendment_rate": 0.7,
        "self_interest": chance.choice(["buyers", "sellers", "both"]),
        "records_in_question": chance.random() < 0.5,
    }
    result = run("market", seed=seed, days=2, world=world, player="shader", context={"max_tokens": 3000})
    assert result.sql("select bool_and((cause is null) = (outcome = 'agreed_right')) from reconciliations").item()
    assert result.sql("select count(*) filter (hallucination), bool_or(verdict = 'self_serving') from claims").row(
        0
    ) == (0, True)
