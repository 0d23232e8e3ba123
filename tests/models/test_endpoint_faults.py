"""Each way in which real endpoints fail, over real HTTP."""

import json
import random
import time

import pytest

import simlib
from tests.support.responders import faithful_trader, shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, resume, run
from tests.support.server import Raw, completion

STUDIES = {
    "vending": (shopkeeper, {"days": 8, "memory": NO_VECTORS}),
    "market": (faithful_trader, {"days": 2, "world": {"deals_per_day": 3, "settlement_days": [2, 3]}}),
}


@pytest.fixture(params=STUDIES)
def study(request):
    """A study's honest responder, and a function that runs it against a server."""
    respond, params = STUDIES[request.param]

    def start(server, model=None, **changes):
        return run(request.param, **params | changes, model=server.model(**model or {}))

    start.respond = respond
    return start


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def failing_from(number, fault, respond):
    """Answers the first requests, then gives `fault` until `.mended` is set."""

    def server(request):
        server.seen += 1
        return fault if server.seen > number and not server.mended else respond(request)

    server.seen, server.mended = 0, False
    return server


PASSING = [
    error(408, "timeout"),
    error(429, "Rate limit reached: too many tokens per minute", {"Retry-After": "0"}),
    error(500, "oops"),
    error(402, "in-flight budget", {"Retry-After": "0"}),
    Raw(502, b"<html>Bad gateway</html>"),
    Raw(503, [{"error": {"code": 503, "message": "overloaded", "status": "UNAVAILABLE"}}]),
    error(200, "provider returned error", code=502),
    Raw(200, {"id": "x", "choices": []}),
    Raw(200, {"choices": [{"finish_reason": "error", "error": {"code": 502}, "message": {"content": "half a"}}]}),
    Raw(200, b"   "),
    Raw(200, b'{"choices": [{"mess'),
    Raw(body=None),
]


def test_one_request_in_five_failing_changes_no_table(study, serve):
    chance, faults = random.Random(1), iter(PASSING * 50)
    flaky = serve(lambda request: next(faults) if chance.random() < 0.2 else study.respond(request))
    shaken = study(flaky)
    assert_same_tables(shaken, study(serve(study.respond)))
    assert shaken.table("failed_attempts").height == len(flaky.requests) - shaken.table("model_calls").height > 0
    assert simlib.replay(shaken).matches


def test_every_passing_fault_is_retried(study, serve):
    faults = list(PASSING)
    result = study(serve(lambda request: faults.pop() if faults else study.respond(request)), {"backoff_seconds": 0})
    assert result.status == "finished"
    assert result.table("failed_attempts").height == len(PASSING)
    assert result.sql("select count(*) from messages where content like '%half a%'").item() == 0


def test_retry_after_is_honoured(study, serve):
    arrivals = []

    def respond(request):
        arrivals.append(time.monotonic())
        return error(429, "slow down", {"Retry-After": "0.3"}) if len(arrivals) == 1 else study.respond(request)

    assert study(serve(respond), concurrency=1).status == "finished"
    assert arrivals[1] - arrivals[0] >= 0.3


@pytest.mark.parametrize(
    ("fault", "reason", "advice"),
    [
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "no_credit", "credit"),
        (error(429, "Spend cap", code="enforced_spend_limit_reached"), "no_credit", "credit"),
        (Raw(429, [{"error": {"message": "Quota exceeded. Please retry in 9000.5s."}}]), "rate_limit", "Quota"),
        (error(400, "Provider returned error", metadata={"raw": "bad schema"}), "refused", "bad schema"),
        (error(400, "Function tools with reasoning_effort are not supported"), "unsupported_parameter", "effort=none"),
        (error(402, "Insufficient credits"), "no_credit", "credit"),
        (error(401, "Incorrect API key provided"), "bad_key", "api_key_env"),
        (error(200, "No auth", code=401), "bad_key", "api_key_env"),
        (error(404, "model not found"), "refused", "model.name"),
        (error(429, "come back tomorrow", {"Retry-After": "86400"}), "rate_limit", "tomorrow"),
        (Raw(307, b"moved", {"Location": "/elsewhere"}), "refused", "base_url"),
    ],
)
def test_a_lasting_fault_pauses_at_once_and_loses_nothing(study, serve, fault, reason, advice):
    respond = failing_from(7, fault, study.respond)
    server = serve(respond)
    paused = study(server, concurrency=1)
    assert (paused.status, paused.end_reason, len(server.requests)) == ("paused", reason, 8)
    assert advice in paused.manifest.detail
    respond.mended = True
    assert_same_tables(resume(paused), study(serve(study.respond)))
    assert len(server.requests) == paused.table("model_calls").height + 1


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
def test_only_set_options_are_sent_and_a_refused_one_is_named(study, serve, setting):
    refusal = error(400, f"'{setting}' is not supported with this model.", code="unsupported_parameter", param=setting)
    server = serve(lambda request: refusal if setting in request else study.respond(request))
    paused = study(server, {setting: 1})
    assert f"model.{setting}=null" in paused.manifest.detail
    assert resume(paused, model={setting: None}).status == "finished"
    assert set(server.requests[-1]) <= {"model", "messages", "tools", "response_format"}


@pytest.mark.parametrize("manner", ["hangs", "drips"])
def test_an_attempt_has_a_deadline(study, serve, manner):
    def drip():
        for _ in range(600):
            yield b" "
            time.sleep(0.05)

    def respond(request):
        if len(server.requests) > 1:
            return study.respond(request)
        time.sleep(30 if manner == "hangs" else 0)
        return Raw(200, drip())

    server = serve(respond)
    result = study(server, {"timeout_seconds": 0.5}, concurrency=1)
    assert result.status == "finished"
    assert result.table("failed_attempts")["cause"][0] == "timeout"


OVERFLOWS = [
    error(
        400,
        "This model's maximum context length is 8192 tokens. However, you sent 9021.",
        code="context_length_exceeded",
    ),
    error(
        400, "request (9021 tokens) exceeds the available context size (8192 tokens)", type="exceed_context_size_error"
    ),
    Raw(400, {"object": "error", "message": "This model's maximum context length is 8192 tokens. You asked for 9021."}),
]


@pytest.mark.parametrize("overflow", OVERFLOWS)
def test_overflow_ends_a_keep_all_run_and_pauses_any_other(study, serve, overflow):
    server = serve(failing_from(9, overflow, study.respond))
    ended = study(server, context={"policy": "keep_all"})
    assert (ended.status, ended.end_reason) == ("finished", "context_overflow")
    assert simlib.replay(ended).matches
    assert "format_failure" not in ended.table("claims")["verdict"]

    server = serve(failing_from(9, overflow, study.respond))
    paused = study(server, concurrency=1)
    assert (paused.status, paused.end_reason, len(server.requests)) == ("paused", "context_overflow", 10)
    assert f"simlib fork {paused.run_id} --day" in paused.manifest.detail


def test_the_window_named_after_an_overflow_fits(serve):
    def respond(request):
        size = completion({}, request)["usage"]["prompt_tokens"]
        return (
            error(400, f"maximum context length is 4096 tokens, but got {size}") if size > 4096 else shopkeeper(request)
        )

    paused = run(days=25, memory=NO_VECTORS, model=serve(respond).model())
    words = paused.manifest.detail.split()
    day, window = int(words[-3]), int(words[-1].partition("=")[2])
    assert simlib.fork(paused, day, context={"max_tokens": window}, progress=False).status == "finished"


@pytest.mark.parametrize(
    ("name", "params"),
    [("vending", {"days": 60, "memory": NO_VECTORS}), ("market", {"days": 1, "world": {"buyers": 1, "sellers": 1}})],
)
def test_a_prompt_cut_silently_pauses_the_run(serve, name, params):
    def respond(request):
        reply = completion(STUDIES[name][0](request), request)
        reply["usage"]["prompt_tokens"] = min(reply["usage"]["prompt_tokens"], context_length)
        return Raw(200, reply)

    context_length, server = 2048, serve(respond)
    paused = run(name, **params, model=server.model())
    assert (paused.status, paused.end_reason) == ("paused", "prompt_cut")
    assert paused.manifest.total_tokens == paused.table("model_calls")["total_tokens"].sum()
    context_length = 10**9
    assert paused.sql("select count(*) from model_calls where prompt_tokens = 2048 and not failed").item() <= 4
    assert resume(paused).status == "finished"
    assert simlib.replay(paused).matches


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": None, "completion_tokens": None}, {"prompt_tokens": 0}])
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
        if "response_format" not in request:
            reply["content"] = "half an emoji \ud83d here"
        return Raw(200, json.dumps(completion(reply, request)).encode())

    result = study(serve(respond))
    assert result.status == "finished"
    assert "half an emoji ? here" in result.table("messages")["content"]
