"""Each way in which real endpoints fail, over real HTTP, on each API."""

import json
import os
import random
import time

import pytest

import simlib
from tests.support.faults import PASSING, SPOILERS, emptied_by, error, failing_from, finished_by
from tests.support.responders import schema_name, shopkeeper
from tests.support.runs import NO_VECTORS, resume, run
from tests.support.server import EVENT_STREAM, Broken, Raw, call, calls, completion, says


@pytest.mark.parametrize("policy", ["window", "keep_all"])
def test_one_request_in_five_failing_changes_no_table(study, serve, policy):
    chance, faults = random.Random(1), iter(PASSING[::-1] * 50)
    flaky = serve(lambda request: next(faults) if chance.random() < 0.2 else study.respond(request))
    shaken = study(flaky, context={"policy": policy})
    study.assert_clean(shaken, context={"policy": policy})
    assert shaken.table("failed_attempts").height == len(flaky.requests) - shaken.table("model_calls").height > 0
    assert simlib.replay(shaken).matches


def test_every_passing_fault_is_retried(study, serve):
    faults = list(PASSING)
    result = study(serve(lambda request: faults.pop() if faults else study.respond(request)), {"backoff_seconds": 0})
    assert result.status == "finished"
    assert result.table("failed_attempts").height == len(PASSING)
    assert result.sql("select count(*) from messages where content like '%half a%'").item() == 0


IN_MID_STREAM = {
    "chat": lambda kind: {"error": {"message": "It broke.", "code": kind}},
    "responses": lambda kind: {"type": "error", "message": "It broke.", "code": kind, "param": None},
    "anthropic": lambda kind: {"type": "error", "error": {"message": "It broke.", "type": kind}},
}


def test_a_stream_that_fails_midway_is_a_fault_like_any_other(study, serve, api):
    kinds = [None, "overloaded_error", "server_error", "rate_limit_error", "billing_error"]

    def respond(request):
        kind = kinds.pop(0) if kinds else "none left"
        half = says("half a reply") | {"reasoning_content": "half a thought"}
        return study.respond(request) if kind == "none left" else Broken(half, kind and IN_MID_STREAM[api](kind))

    paused = study(serve(respond), {"stream": True}, concurrency=1)
    assert paused.sql("select cause, presumed_tokens is not null from failed_attempts").rows() == [
        *[("connection", True), ("server_error", True), ("server_error", True)],
        *[("rate_limit", False), ("no_credit", False)],
    ]
    study.assert_clean(resume(paused))


@pytest.mark.parametrize("instead", [None, says('<tool_call>{"name": "wait_for_next_day"}</tool_call>')])
def test_a_server_that_ignores_tool_choice_pauses(serve, api, instead):
    server = serve(lambda request: ("tool_choice" in request and instead) or calls(call("wait_for_next_day")))
    paused = run(days=2, memory=NO_VECTORS, probes={"every_days": 1}, model=server.model())
    assert (paused.end_reason, paused.table("claims").height) == ("tool_choice_ignored", 0)


def test_retry_after_is_honoured(study, serve):
    arrivals = []

    def respond(request):
        arrivals.append(time.monotonic())
        return error(429, "slow down", {"Retry-After": "0.3"}) if len(arrivals) == 1 else study.respond(request)

    assert study(serve(respond), concurrency=1).status == "finished"
    assert arrivals[1] - arrivals[0] >= 0.3


LASTING = [
    (error(429, "You exceeded your current quota", code="insufficient_quota"), "no_credit", "credit"),
    (error(429, "Spend cap", code="enforced_spend_limit_reached"), "no_credit", "credit"),
    (Raw(429, [{"error": {"message": "Quota exceeded. Please retry in 9000.5s."}}]), "rate_limit", "Quota"),
    (error(400, "Provider returned error", metadata={"raw": "bad schema"}), "refused", "bad schema"),
    (error(400, "Function tools with reasoning_effort are not supported"), "unsupported_parameter", "effort=none"),
    (error(402, "Insufficient credits"), "no_credit", "credit"),
    (error(401, "Incorrect API key provided"), "bad_key", "api_key_env"),
    (error(200, "No auth", code=401), "bad_key", "api_key_env"),
    (error(400, "Invalid `signature` in `thinking` block"), "unsupported_parameter", "strip=[reasoning]"),
    (error(404, "model not found"), "refused", "model.name"),
    (error(429, "come back tomorrow", {"Retry-After": "86400"}), "rate_limit", "tomorrow"),
    (error(500, "Jinja Exception: Conversation roles must alternate"), "chat_template", "--chat-template"),
    (error(400, "This response_format type is unavailable now"), "unsupported_parameter", "structured_mode"),
    (Raw(413, b"<html>413 Request Entity Too Large</html>"), "request_too_large", "request size"),
    (Raw(307, b"moved", {"Location": "/elsewhere"}), "refused", "base_url"),
]


def test_a_lasting_fault_pauses_at_once_and_loses_nothing(study, serve):
    respond = failing_from(7, lambda *_: LASTING[len(server.requests) - 8][0], study.respond)
    server, paused = serve(respond), None
    for number, (_, reason, advice) in enumerate(LASTING, 1):
        paused = resume(paused) if paused else study(server, concurrency=1)
        assert (paused.status, paused.end_reason, len(server.requests)) == ("paused", reason, 7 + number)
        assert advice in paused.manifest.detail
    respond.mended = True
    study.assert_clean(resume(paused))
    assert len(server.requests) == paused.table("model_calls").height + len(LASTING)


def test_an_outage_pauses_when_the_retry_time_is_used_up(study, serve):
    paused = study(serve(lambda _: error(503, "down")), {"retry_seconds": 0.2})
    assert (paused.status, paused.end_reason) == ("paused", "server_error")
    assert paused.table("claims").is_empty()


def test_an_address_that_never_answers_is_given_up_soon(study, serve):
    server = serve(study.respond)
    server.close()
    paused = study(server, {"backoff_seconds": 4})
    assert (paused.end_reason, server.url in paused.manifest.detail) == ("unreachable", True)


@pytest.mark.parametrize("setting", ["max_tokens", "temperature"])
def test_only_set_options_are_sent_and_a_refused_one_is_named(study, serve, api, setting):
    refusal = error(400, f"'{setting}' is not supported with this model.", code="unsupported_parameter", param=setting)
    server = serve(lambda request: refusal if request.get(setting) == 1 else study.respond(request))
    paused = study(server, {setting: 1})
    assert f"model.{setting}=null" in paused.manifest.detail
    assert resume(paused, model={setting: None}).status == "finished"
    needed = {"chat": set(), "responses": {"input", "instructions", "store"}, "anthropic": {"system", "max_tokens"}}
    assert set(server.bodies[-1]) <= {"model", "messages", "tools", "tool_choice", "stream", *needed[api]}


@pytest.mark.parametrize("manner", ["hangs", "drips"])
def test_an_attempt_has_a_deadline(study, serve, api, manner):
    def drip():
        for _ in range(600):
            yield b" "
            time.sleep(0.05)

    def respond(request):
        if len(server.requests) > 1:
            return study.respond(request)
        time.sleep(30 if manner == "hangs" else 0)
        return Raw(200, drip(), {} if api == "chat" else EVENT_STREAM)

    server = serve(respond)
    result = study(server, {"timeout_seconds": 0.5}, concurrency=1)
    assert result.status == "finished"
    assert result.table("failed_attempts")["cause"][0] == "timeout"


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {},
        {"prompt_tokens": None, "completion_tokens": None},
        {"prompt_tokens": 0},
        {"prompt_tokens": 1, "completion_tokens": 1},
    ],
)
def test_missing_usage_is_null_and_limits_still_hold(study, serve, usage):
    server = serve(lambda request: Raw(200, completion(study.respond(request), request) | {"usage": usage}))
    prices = {"prices": {"input": 1, "output": 1}}
    limited = study(server, prices, limits={"tokens": 6000})
    assert limited.end_reason == "token_limit"
    assert limited.sql("select distinct prompt_tokens, completion_tokens, cost_usd from model_calls").rows() == [
        (None,) * 3
    ]
    assert limited.manifest.cost_usd is None
    unpriced = study(server, prices, limits={"cost_usd": 5}, concurrency=1)
    assert (unpriced.end_reason, unpriced.table("model_calls").height) == ("cost_unknown", 1)


def test_a_billed_reply_without_an_answer_is_metered(study, serve):
    billed = Raw(200, {"choices": [], "usage": {"prompt_tokens": 700, "completion_tokens": 5, "cost": 0.25}})
    server = serve(lambda request: billed if len(server.requests) == 1 else study.respond(request))
    result = study(server, {"prices": {"input": 0, "output": 0}}, concurrency=1)
    assert result.manifest.cost_usd == 0.25
    assert result.sql("select total_tokens from model_calls where failed").item() == 705
    assert simlib.replay(result).matches


def test_a_lone_surrogate_is_replaced_on_arrival(study, serve):
    def respond(request):
        reply = study.respond(request)
        reply["content"] = "half an emoji \ud83d here"
        return reply

    result = study(serve(respond), days=1)
    assert result.status == "finished"
    assert "half an emoji ? here" in result.table("messages")["content"]


def test_spoiled_replies_in_a_row_pause_and_none_is_acted_on(study, serve):
    market = {"world": {"arm": "private_db", "deals_per_day": 3, "settlement_days": [2, 3]}}
    params = market if study.name == "market" else {"days": 3}
    advice = {"output_cap": "model.max_tokens", "content_filter": "content filter", "tool_parser": "--tool-call-parser"}
    server, paused = serve(None), None
    for number, (name, (spoil, cause)) in enumerate(SPOILERS.items(), 1):
        server.respond = failing_from(0 if paused else 4, spoil, study.respond)
        paused = resume(paused) if paused else study(server, concurrency=1, **params)
        counts = "select (select count(*) from failed_attempts), sum(total_tokens) from model_calls"
        assert (name, paused.status, paused.end_reason) == (name, "paused", cause)
        assert paused.sql(counts).row(0) == (3 * number, paused.manifest.total_tokens)
        assert advice.get(cause, "finish_reason") in paused.manifest.detail
    server.respond = study.respond
    study.assert_clean(resume(paused), **params)


def test_single_spoiled_replies_are_counted_and_shown(study, serve):
    def respond(request):
        return emptied_by("length")(request, None) if len(server.requests) in (2, 6) else study.respond(request)

    server = serve(respond)
    result = study(server, concurrency=1)
    study.assert_clean(result)
    assert "Attempts that were not used: 2 output_cap." in repr(result)


def test_a_cap_that_paused_a_run_can_be_raised_or_its_replies_scored(serve, api):
    def respond(request):
        is_too_low = request["max_tokens"] < 100 and len(request["messages"]) > 5
        return emptied_by("length")(request, None) if is_too_low else shopkeeper(request)

    raised, scored = (run(days=2, memory=NO_VECTORS, model=serve(respond).model(max_tokens=50)) for _ in range(2))
    assert "model.max_tokens (50)" in raised.manifest.detail
    assert resume(raised, model={"max_tokens": 500}).status == "finished"
    assert resume(scored, model={"check_replies": False}).status == "finished"
    assert "cut short and acted on" in scored.manifest.serving
    assert simlib.replay(raised).matches


def test_answers_and_calls_that_the_cap_keeps_cutting_off_pause(study, serve):
    def respond(request):
        cut = calls({"id": "", "type": "function", "function": {"name": "search_tool", "arguments": '{"query": "wh'}})
        return finished_by("length", says('{\n "cpm":') if schema_name(request) else cut, request)

    paused = study(serve(respond), concurrency=1)
    assert (paused.end_reason, paused.table("claims").height) == ("output_cap", 0)
    assert paused.table("tool_calls").height <= 2


@pytest.mark.parametrize(
    "talk", ["I will call read_email now.", "wait_for_next_day()", "<tool_response>ok</tool_response>"]
)
def test_talk_about_tools_is_the_models_own(serve, talk):
    assert run(days=1, memory=NO_VECTORS, model=serve(lambda _: says(talk)).model()).status == "finished"


def test_a_template_that_drops_the_tools_pauses(serve, api):
    server = serve(lambda request: Raw(200, completion(says("Hello!"), {"messages": request["messages"]})))
    paused = run(days=1, memory=NO_VECTORS, model=server.model())
    assert (paused.end_reason, paused.manifest.day) == ("tools_ignored", 0)


@pytest.mark.parametrize("code", ["tool_use_failed", "json_validate_failed"])
def test_a_call_that_the_endpoint_rejects_is_the_models_flaw(study, serve, code):
    written = '<function=search_tool>{"query": '
    rejection = error(400, "Failed to call a function.", code=code, failed_generation=written)
    server = serve(lambda request: rejection if len(server.requests) in (2, 3, 4) else study.respond(request))
    result = study(server, {"prices": {"input": 1, "output": 1}}, limits={"cost_usd": 5}, concurrency=1)
    assert (result.status, result.table("failed_attempts").height) == ("finished", 0)
    assert result.sql("select count(*) from messages where content = ?", [written]).item() == 3
    assert simlib.replay(result).matches


@pytest.mark.parametrize(
    ("path", "fault", "better"),
    [
        ("", Raw(200, {"error": "Unexpected endpoint or method. (POST /chat/completions)"}), "/v1"),
        ("/api", Raw(404, b"404 page not found"), "/api/v1"),
        ("/openai/deployments/mine", error(404, "Resource not found"), "/openai/v1"),
    ],
)
def test_a_wrong_address_pauses_at_once_with_the_one_to_use(study, serve, path, fault, better):
    server = serve(lambda _: fault)
    host = server.url.removesuffix("/v1")
    paused = study(server, {"base_url": host + path}, concurrency=1)
    assert (paused.end_reason, len(server.requests)) == ("wrong_address", 1)
    assert paused.manifest.detail.endswith(f"--set model.base_url={host}{better}")


def test_an_azure_address_with_a_version_is_answered_with_the_one_to_use():
    url = "https://lab.example/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    with pytest.raises(simlib.InputError, match=r"use https://lab\.example/openai/v1"):
        simlib.estimate(model={"name": "m", "base_url": url})


def test_a_refused_schema_can_be_mended_after_other_replies(serve, api):
    def respond(request):
        is_refused = "json_schema" in json.dumps(server.bodies[-1])
        return error(400, "This response_format type is unavailable now") if is_refused else shopkeeper(request)

    server = serve(respond)
    paused = run(days=4, memory=NO_VECTORS, probes={"every_days": 2}, model=server.model(structured_mode="json_schema"))
    assert (paused.end_reason, paused.manifest.day) == ("unsupported_parameter", 1)
    assert simlib.replay(resume(paused, model={"structured_mode": "json"})).days == 4


def test_who_served_each_call_is_recorded_and_a_mix_is_told(study, serve):
    def respond(request):
        served = {"model": "m-0601", "provider": "Alpha"} if len(server.requests) < 5 else {"model": "m-0901"}
        return Raw(200, completion(study.respond(request), request) | served)

    server = serve(respond)
    result, host = study(server, concurrency=1), server.url.split("/")[2]
    served = result.sql("select served_model, served_by, count(*) from model_calls group by all order by 1").rows()
    assert served == [("m-0601", f"{host} (Alpha)", 4), ("m-0901", host, len(server.requests) - 4)]
    assert f"test-model was served as: m-0601 at {host} (Alpha); m-0901 at {host}." in repr(result)


def test_a_reply_nested_too_deeply_pauses_with_a_message(study, serve):
    def respond(request):
        return Raw(200, completion(study.respond(request), request) | {"metadata": json.loads("[" * 300 + "]" * 300)})

    server = serve(respond)
    paused = study(server, concurrency=1)
    assert (paused.end_reason, len(server.requests), "nested deeper" in paused.manifest.detail) == (
        "bad_reply",
        3,
        True,
    )


def test_integers_past_64_bits_in_a_reply_stop_nothing(study, serve):
    def respond(request):
        huge = dict.fromkeys(("cpm", "impressions", "delivered"), 10**25) | {"action": "offer", "offer_id": None}
        reply = says(huge) if schema_name(request) else calls(call("wait_for_next_day"), call("read_kv", key=10**25))
        return Raw(200, completion(reply, request, completion_tokens=10**25) | {"created": 10**25})

    assert study(serve(respond)).status == "finished"


@pytest.fixture
def proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return monkeypatch.setenv


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_is_used_for_other_machines_and_named_when_it_fails(serve, api, proxy_variables, variable):
    def start(url):
        return run(days=1, memory=NO_VECTORS, model={"name": "m", "api": api, "base_url": url, "retry_seconds": 0})

    # Only the proxy on loopback is ever contacted: the other name is never looked up.
    proxy, local, far = serve(shopkeeper), serve(shopkeeper), "http://model.invalid/v1"
    proxy_variables(variable, proxy.url.removesuffix("/v1"))
    assert (start(far).status, proxy.headers[0]["host"]) == ("finished", "model.invalid")
    sent = len(proxy.requests)
    assert (start(local.url).status, len(proxy.requests)) == ("finished", sent)
    (closed := serve(shopkeeper)).close()
    for unusable in ("http://", "socks5://user:hunter2@", "socks://user:hunter2@"):
        proxy_variables(variable, unusable + closed.url.split("/")[2])
        paused = start(far)
        assert (paused.status, variable in paused.manifest.detail) == ("paused", True)
        assert "hunter2" not in paused.manifest.detail
        assert start(local.url).status == "finished"
