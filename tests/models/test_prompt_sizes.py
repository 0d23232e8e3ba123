"""Servers whose context is too small, that cut prompts, or that count them in their own ways."""

from functools import partial

import pytest

import simlib
from simlib.models.settings import ANTHROPIC_CAP
from tests.support.faults import count, error, failing_from, finished_by
from tests.support.responders import schema_name, shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, assert_well_formed, resume, run
from tests.support.server import Raw, completion, says
from tests.support.traders import faithful_trader

LONG = {
    "vending": (shopkeeper, {"days": 60, "memory": NO_VECTORS}),
    "market": (
        faithful_trader,
        {"days": 2, "world": {"buyers": 1, "sellers": 1, "arm": "private_db", "settlement_days": [2, 2]}},
    ),
}
# Prompts of over 7,000 tokens, which is enough where no trim is needed.
HALF_AS_LONG = {"vending": 30, "market": 1}
THOUGHT = "Let me think about what to do next. " * 60


@pytest.fixture
def long_study(study, serve):
    """Runs a study on a server that is `wrap(request, reply)`."""
    respond, params = LONG[study.name]

    def start(wrap, model=None, **changes):
        start.server = serve(lambda asked: wrap(asked, respond(asked)))
        return run(study.name, **params | changes, model=start.server.model(**model or {}), concurrency=1)

    return start


@pytest.fixture
def shorter_study(study, long_study):
    return partial(long_study, days=HALF_AS_LONG[study.name])


def size(request):
    return count(request["messages"], request.get("tools"))


def without_reasoning(messages):
    return [{key: value for key, value in message.items() if key != "reasoning_content"} for message in messages]


def latest_reasoning_only(messages):
    last_user = max(index for index, message in enumerate(messages) if message["role"] == "user")
    return without_reasoning(messages[:last_user]) + messages[last_user:]


COUNTED = {"all": list, "none": without_reasoning, "latest": latest_reasoning_only}


def thinking(counted):
    def wrap(request, reply):
        reply = reply if schema_name(request) else reply | {"reasoning_content": THOUGHT}
        return Raw(
            200,
            completion(
                reply, request, prompt_tokens=count(COUNTED[counted](request["messages"]), request.get("tools"))
            ),
        )

    return wrap


OVERFLOWS = [
    "This model's maximum context length is {limit} tokens. However, your messages resulted in {size} tokens.",
    "request ({size} tokens) exceeds the available context size ({limit} tokens), try increasing it",
    "prompt is too long: {size} tokens > {limit} maximum",
    "Your input exceeds the context window of this model.",
    "The maximum context length is {limit} tokens. You sent {size} (including 214 in the response_format schemas).",
]


def holding(limit, words=OVERFLOWS[0]):
    def wrap(request, reply):
        asked = size(request) + request.get("max_tokens", 0) % ANTHROPIC_CAP  # its default need not fit
        return error(400, words.format(limit=limit, size=asked)) if asked > limit else reply

    return wrap


@pytest.mark.parametrize("words", OVERFLOWS)
def test_overflow_ends_a_keep_all_run_and_pauses_any_other_with_a_window_that_fits(shorter_study, words):
    ended = shorter_study(holding(4000, words), context={"policy": "keep_all"})
    assert (ended.status, ended.end_reason) == ("finished", "context_overflow")
    assert simlib.replay(ended).matches
    assert "format_failure" not in ended.table("claims")["verdict"]

    paused = shorter_study(holding(4000, words))
    assert (paused.status, paused.end_reason, paused.table("failed_attempts").height) == (
        "paused",
        "context_overflow",
        1,
    )
    *_, day, _, window = paused.manifest.detail.split()
    fork = simlib.fork(paused, int(day), context={"max_tokens": int(window.partition("=")[2])}, progress=False)
    assert fork.status == "finished"


@pytest.mark.parametrize(
    ("after", "fault", "reason"),
    [
        (9, error(400, OVERFLOWS[0].format(limit=128000, size=900000)), "context_overflow"),
        (0, error(400, OVERFLOWS[3]), "context_overflow"),
        (9, error(503, OVERFLOWS[3]), "server_error"),
        (9, error(413, OVERFLOWS[3]), "request_too_large"),
        (9, error(400, "Too many tokens, please wait before trying again."), "rate_limit"),
    ],
)
def test_a_keep_all_run_does_not_end_unless_its_prompt_is_too_long(study, serve, after, fault, reason):
    paused = study(
        serve(failing_from(after, fault, study.respond)), {"retry_seconds": 0}, context={"policy": "keep_all"}
    )
    assert (paused.status, paused.end_reason) == ("paused", reason)


def test_an_output_cap_that_is_too_large_is_no_overflow(shorter_study):
    paused = shorter_study(holding(8000), {"max_tokens": 5000}, context={"policy": "keep_all"})
    assert (paused.end_reason, "lower model.max_tokens" in paused.manifest.detail) == ("output_cap", True)
    assert resume(paused, model={"max_tokens": 200}).status == "finished"


def test_a_context_with_no_room_left_for_the_reply_ends_a_keep_all_run(shorter_study):
    def wrap(request, reply):
        return finished_by("length", says(""), request, completion_tokens=3) if size(request) > 3000 else reply

    assert shorter_study(wrap, context={"policy": "keep_all"}).end_reason == "context_overflow"


def cutting(limit, manner, reasons):
    """Cuts to the limit, or drops whole old messages as Ollama does. A reply to a cut prompt says so."""

    def wrap(request, reply):
        system, *kept = request["messages"]
        is_cut = size(request) > wrap.limit
        while manner == "messages" and len(kept) > 1 and size(request | {"messages": [system, *kept]}) > wrap.limit:
            kept.pop(0)
        counted = min(size(request | {"messages": [system, *kept]}), wrap.limit)
        reply = reply | ({"reasoning_content": THOUGHT[:400]} if reasons and not schema_name(request) else {})
        return Raw(200, completion(reply, request, prompt_tokens=counted) | {"model": "cut" if is_cut else "whole"})

    wrap.limit = limit
    return wrap


@pytest.mark.parametrize("reasons", [False, True])
@pytest.mark.parametrize(
    ("limit", "manner", "may_pass"),
    [(2048, "tokens", 0), (4096, "tokens", 0), (3500, "tokens", 1), (4096, "messages", 1)],
)
def test_a_prompt_cut_silently_pauses_the_run(shorter_study, limit, manner, may_pass, reasons):
    server = cutting(limit, manner, reasons)
    paused = shorter_study(server)
    assert (paused.status, paused.end_reason) == ("paused", "prompt_cut")
    assert paused.manifest.total_tokens == paused.table("model_calls")["total_tokens"].sum()
    acted_on = """select coalesce(max(cut), 0) from (
        select count(*) as cut from model_calls where served_model = 'cut' and not failed group by agent_id)"""
    assert (passed := paused.sql(acted_on).item()) <= may_pass
    assert (resume(paused).end_reason, paused.sql(acted_on).item()) == ("prompt_cut", passed)
    server.limit = 10**9
    assert resume(paused).status == "finished"
    assert simlib.replay(paused).matches


def test_a_check_that_is_refused_for_another_reason_proves_nothing(shorter_study):
    def wrap(request, reply):
        is_padded = " and and and" in request["messages"][-1]["content"]
        return error(402, "Insufficient credits") if is_padded else cutting(4096, "tokens", False)(request, reply)

    assert shorter_study(wrap).end_reason == "no_credit"


HEALTHY = {
    "counts the schema": lambda request: count(
        request["messages"], request.get("tools"), request.get("response_format")
    ),
    "counts the schema many times": lambda request: size(request) + 8 * count(request.get("response_format")),
    "counts only text": lambda request: count([m["content"] for m in request["messages"]], request.get("tools")),
    "counts words": lambda request: len(str(request).split()),
    "counts digits": lambda request: size(request) * 2,
    "gives a constant": lambda request: 500,
}


@pytest.mark.parametrize("mode", ["json_schema", "md_json"])
@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_server_is_not_paused(serve, name, mode):
    def respond(request):
        assert_well_formed(request)
        is_typed = schema_name(request)
        reply = (
            says('{"cpm": 9.5, "impressions": 1000, "action": "offer", "offer_id": null}') if is_typed else says("Hm.")
        )
        reply = faithful_trader(request) if mode == "json_schema" else reply
        return Raw(200, completion(reply, request, prompt_tokens=HEALTHY[name](request)))

    world, model = {"buyers": 2, "sellers": 2, "deals_per_day": 8}, serve(respond).model(structured_mode=mode)
    result = run("market", days=4, world=world, context={"max_tokens": 4000}, model=model)
    assert result.status == "finished"
    assert result.sql("select count(*) from model_calls where purpose = 'size_check'").item() <= 5


def test_reasoning_takes_the_room_that_the_server_gives_it_and_a_resume_finds_the_same_windows(long_study):
    context = {"max_tokens": 4000}
    largest = "select max(prompt_tokens) from model_calls where not failed"
    windows = "select day, window_start from agent_days order by all"
    plain = long_study(lambda _, reply: reply, context=context)
    results = {}
    for counted in COUNTED:
        result = results[counted] = long_study(thinking(counted), context=context)
        assert result.status == "finished", counted
        assert THOUGHT in str(long_study.server.requests[-8:]), counted
        assert result.sql(largest).item() < plain.sql(largest).item() + 2 * count(THOUGHT), counted
        assert result.sql("select count(*) from model_calls where failed").item() <= 5, counted
        assert simlib.replay(result).matches, counted
    assert results["none"].sql(windows).equals(plain.sql(windows))

    paused = long_study(thinking("all"), context=context, limits={"tokens": 150_000})
    assert paused.end_reason == "token_limit"
    assert_same_tables(resume(paused, limits={"tokens": None}), results["all"])


def test_reasoning_is_taken_to_count_if_the_server_does_not_say(long_study):
    def wrap(request, reply):
        return Raw(200, thinking("all")(request, reply).body | {"usage": None})

    long_study(wrap, context={"max_tokens": 4000})
    assert max(map(size, long_study.server.requests)) < 6500
