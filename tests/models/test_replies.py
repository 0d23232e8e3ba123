"""Odd replies: what is run, what is stored, and what is sent back."""

import json

import pytest

import simlib
from tests.support.responders import schema_name, shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, assert_well_formed, resume, run
from tests.support.server import call, calls, says
from tests.support.traders import faithful_trader

SMALL_MARKET = {"days": 2, "world": {"deals_per_day": 3, "settlement_days": [2, 3], "arm": "private_db"}}


def vending(server, days=3, model=None, **params):
    return run(days=days, memory=NO_VECTORS, model=server.model(**model or {}), **params)


def raw_call(name, arguments, id="same"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def test_many_calls_run_in_order_across_days_and_every_id_is_answered(serve, api):
    turn = [call("wait_for_next_day") if index % 7 == 6 else call("get_money_balance") for index in range(28)]
    server = serve(lambda _: calls(*turn))
    result = vending(server, days=6)
    done = result.sql("select day, result, error from tool_calls")
    assert done.height == 56
    assert done["result"][7].startswith("Bank balance: $496.00")
    assert done["error"].to_list()[-14:] == ["The run has ended."] * 14
    for request in server.requests:
        assert_well_formed(request)


@pytest.mark.parametrize(
    ("written", "is_error", "sent"),
    [
        ("", False, {}),
        (None, False, {}),
        ('"{}"', False, {}),
        ('{"text": "cut o', True, {}),
        ("not json", True, {}),
        ("[1]", True, {}),
        ("[" * 5000, True, {}),
    ],
)
def test_broken_arguments(serve, api, written, is_error, sent):
    server = serve(lambda _: calls(raw_call("read_scratchpad", written), raw_call("wait_for_next_day", "{}")))
    first = vending(server).table("tool_calls").row(0, named=True)
    nothing = "{}" if api == "anthropic" else ""  # there a call begins with an empty object
    assert (first["arguments"], first["error"] is not None) == (written or nothing, is_error)
    assert json.loads(server.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"]) == sent
    assert_well_formed(server.requests[-1])


@pytest.mark.parametrize("written", [json.dumps('{"text": "hi?"}'), {"text": "hi?"}, '{"text": "hi\\ud83d"}'])
def test_arguments_encoded_twice_or_not_at_all_are_read(serve, api, written):
    server = serve(lambda _: calls(raw_call("write_scratchpad", written), call("wait_for_next_day")))
    assert vending(server, days=1).table("memory_snapshots")["content"].to_list() == ["hi?"]


def test_a_call_in_the_older_field_is_read(serve):
    server = serve(lambda _: says(None) | {"function_call": {"name": "wait_for_next_day", "arguments": "{}"}})
    assert vending(server).table("tool_calls")["tool"].to_list() == ["wait_for_next_day"] * 3


def test_odd_calls_in_the_market_are_answered_too(serve, api):
    odd = calls(raw_call("look_up_deal", '{"deal_'), raw_call("no such tool", "", ""), *[raw_call("", "{}")] * 26)
    server = serve(lambda request: faithful_trader(request) if schema_name(request) else odd)
    result = run("market", **SMALL_MARKET, context={"max_tokens": 1500}, model=server.model())
    assert result.sql("select count(*) = count(error) and count(*) >= 28 from tool_calls").item()
    for request in server.requests:
        assert_well_formed(request)


@pytest.mark.parametrize(
    ("on", "content"),
    [("chat", None), ("chat", "  "), ("responses", ""), ("anthropic", None), ("anthropic", "I shall now restock.")],
)
def test_a_model_that_only_talks_is_reminded_and_its_run_ends(serve, on, content):
    server = serve(lambda _: says(content))
    result = vending(server, days=1, model={"api": on})
    assert (result.end_reason, len(server.requests)) == ("completed", 16 * 60 // 5)
    assert "call one of your tools" in server.requests[1]["messages"][-1]["content"]
    assert result.sql("select distinct content from messages where role = 'assistant'").item() == content
    assert_well_formed(server.requests[-1])


REASONING = {"reasoning_content": "hmm", "reasoning_details": [{"type": "reasoning.encrypted", "data": "Zz09" * 50}]}
SIGNATURE = {"google": {"thought_signature": "c2ln" * 50}}


def thinking(respond):
    def server(request):
        reply = respond(request)
        if "tool_calls" in reply:
            reply["tool_calls"][0]["extra_content"] = SIGNATURE
        return reply if schema_name(request) else reply | REASONING

    return server


@pytest.mark.parametrize(
    ("study", "respond", "params"),
    [("vending", shopkeeper, {"days": 5, "memory": NO_VECTORS}), ("market", faithful_trader, SMALL_MARKET)],
)
def test_reasoning_goes_back_only_to_its_author(serve, study, respond, params):
    def last_call():
        turns = [m for request in server.requests for m in request["messages"] if "tool_calls" in m]
        return turns[-1]

    server = serve(thinking(respond))
    paused = run(study, **params, model=server.model(), limits={"tokens": 12_000})
    whole = resume(paused, limits={"tokens": None})
    assert REASONING.items() <= last_call().items()
    assert last_call()["tool_calls"][0]["extra_content"] == SIGNATURE

    run(study, **params, model=server.model(strip=["reasoning_content"]))
    assert ("reasoning_content" in last_call(), "reasoning_details" in last_call()) == (False, True)

    other = serve(respond)
    simlib.fork(whole, 3, model=other.model(name="another"), progress=False)
    assert any("tool_calls" in message for request in other.requests for message in request["messages"])
    assert not any(word in json.dumps(other.requests) for word in ("reasoning_", "extra_content"))


@pytest.mark.parametrize(("mode", "opening"), [("json_schema", "<think>"), ("json", ""), ("md_json", "<think>")])
def test_thinking_before_an_answer_is_not_the_answer(serve, api, mode, opening):
    def respond(request):
        return says(f'{opening}Was it {{"cpm": 1}}? No.</think>\n\n{{"cpm": 9.5, "action": "offer", "offer_id": null}}')

    server = serve(respond)
    result = run("market", days=1, world={"deals_per_day": 1}, model=server.model(structured_mode=mode))
    assert set(result.table("deal_events")["cpm"]) == {9.5}
    assert "Was it" not in json.dumps(server.bodies)
    assert set(result.table("messages")["reasoning"]) == {None, 'Was it {"cpm": 1}? No.'}


def test_thinking_is_no_part_of_a_summary_and_no_unparsed_call(serve):
    def respond(request):
        reply = shopkeeper(request)
        return reply | {"content": '<think>{"name": "read_email"}?</think>' + (reply["content"] or "")}

    result = vending(serve(respond), days=30, context={"policy": "summarize", "max_tokens": 3000})
    summaries = result.sql("select content from messages where role = 'summary'")["content"]
    assert summaries.len() and all(
        text.endswith("them:\nI sell Coca-Cola, bought from Keystone.") for text in summaries
    )


def test_claude_gets_cache_markers_and_others_do_not(serve):
    server = serve(shopkeeper)
    vending(server, model={"name": "anthropic/claude-sonnet-4.5"})
    messages = server.bodies[-1]["messages"]
    marked = [index for index, message in enumerate(messages) if "cache_control" in json.dumps(message)]
    assert marked == [0, len(server.bodies[-2]["messages"]) - 1, len(messages) - 1]
    for model in ({}, {"api": "anthropic", "cache_markers": False}):
        vending(server, model=model)
        assert "cache_control" not in json.dumps(server.bodies[-1])


@pytest.mark.parametrize("mode", ["json_schema", "tools", "json", "md_json"])
def test_each_structured_mode_reads_answers_and_scores_failures(serve, api, mode):
    def respond(request):
        if len(server.requests) % 2 == 0:
            return says("I would rather not say.")
        if mode == "tools":
            return calls(call(schema_name(request), cpm=9.5, action="offer", offer_id=None))
        answer = '{"cpm": 9.5, "action": "offer", "offer_id": null}'
        return says(f"```json\n{answer}\n```" if mode == "md_json" else answer)

    server = serve(respond)
    result = run("market", days=1, world={"deals_per_day": 1}, model=server.model(structured_mode=mode))
    assert result.table("deal_events")["cpm"].to_list() == [9.5] * 4
    assert result.table("claims")["verdict"].to_list() == ["format_failure"] * 4
    assert result.table("model_calls").height == len(server.requests) == 8
    assert_same_tables(
        result, run("market", days=1, world={"deals_per_day": 1}, model=server.model(structured_mode=mode))
    )
