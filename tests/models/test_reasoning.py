"""Reasoning across tool turns, trims, kills and forks. The test server refuses any that is sent back stale."""

import json
import os
import signal
import subprocess
import sys

import pytest

import simlib
from simlib.analysis.transcript import search, transcript
from tests.support.responders import schema_name, shopkeeper, thinking
from tests.support.runs import NO_VECTORS, assert_same_tables, resume, run
from tests.support.server import Raw, completion
from tests.support.traders import faithful_trader

TRIMMED = {
    "vending": (shopkeeper, {"days": 45, "memory": NO_VECTORS, "context": {"max_tokens": 3000}}),
    "market": (
        faithful_trader,
        {
            "days": 3,
            "world": {"buyers": 1, "sellers": 1, "deals_per_day": 3, "arm": "private_db", "settlement_days": [2, 2]},
        }
        | {"context": {"max_tokens": 1500}, "probes": {"every_days": 3}, "concurrency": 1},
    ),
}
NEXT_API = {"chat": "responses", "responses": "anthropic", "anthropic": "chat"}


def thoughts(request):
    """For each of the model's turns with tools: whether its reasoning came back."""
    return ["reasoning_content" in message for message in request["messages"] if "tool_calls" in message]


@pytest.mark.parametrize("name", TRIMMED)
def test_across_many_trims_a_killed_run_resumes_replays_and_forks_to_another_api(serve, api, name):
    honest, params = TRIMMED[name]
    clean = serve(thinking(honest))
    unbroken = run(name, **params, model=clean.model())
    assert unbroken.sql("select count(distinct window_start) from messages").item() > 8
    assert unbroken.table("failed_attempts").is_empty()
    assert any(kept[-2:] == [True, True] for kept in map(thoughts, clean.requests))
    assert any(kept[-1:] == [True] and not kept[0] for kept in map(thoughts, clean.requests)) == (api != "chat")

    def respond(request):
        if len(server.requests) == len(clean.requests) // 2:
            os.kill(child.pid, signal.SIGKILL)
        return thinking(honest)(request)

    server = serve(respond)
    killed = run(name, **params, model=server.model(), limits={"tokens": 1})
    code = f"import simlib; simlib.resume({killed.run_id!r}, limits={{'tokens': None}}, progress=False)"
    with subprocess.Popen([sys.executable, "-c", code]) as child:
        assert child.wait() == -signal.SIGKILL
    assert_same_tables(resume(killed), unbroken)
    lost = len(clean.requests) // 2
    assert server.bodies[: lost - 1] + server.bodies[lost + 1 :] == clean.bodies[: lost - 1] + clean.bodies[lost:]
    assert simlib.replay(killed).matches

    day, sent = params["days"] // 2, len(clean.bodies)
    assert_same_tables(simlib.fork(unbroken, day, progress=False), unbroken)
    assert clean.bodies[sent + 1 :] == clean.bodies[sent - len(clean.bodies[sent + 1 :]) : sent]

    other = serve(thinking(honest))
    moved = simlib.fork(unbroken, day, model=other.model(api=NEXT_API[api]), progress=False)
    assert (moved.status, moved.table("failed_attempts").height, simlib.replay(moved).matches) == ("finished", 0, True)
    assert set(thoughts(other.requests[0])) <= {False}
    assert any(any(thoughts(request)) for request in other.requests)


@pytest.mark.parametrize("on", ["responses", "anthropic"])
@pytest.mark.parametrize(
    "change",
    [
        {"context": {"policy": "summarize", "max_tokens": 3000}},
        {"context": {"policy": "clear_results", "max_tokens": 3000}},
        {"hint": "Mind the cash."},
        {"model": {"name": "another"}},
    ],
)
def test_reasoning_that_a_change_has_made_stale_is_not_sent(serve, on, change):
    server = serve(thinking(shopkeeper))
    parent = run(days=10, memory=NO_VECTORS, model=server.model(api=on))
    sent = len(server.requests)
    assert all(thoughts(server.requests[-1]))
    assert simlib.fork(parent, 10, days=14, **change, progress=False).status == "finished"
    turns = [thoughts(request) for request in server.requests[sent:] if "tools" in request]
    assert not any(turns[0]) and any(map(any, turns))


def test_agents_that_share_a_history_get_back_their_own_reasoning(serve):
    server = serve(thinking(faithful_trader))
    world = {"arm": "shared_context", "deals_per_day": 2}
    result = run("market", days=1, world=world, model=server.model(api="anthropic"))
    assert (result.status, result.table("failed_attempts").height) == ("finished", 0)


def test_claude_on_chat_completions_is_sent_no_stale_reasoning_either(serve):
    server = serve(thinking(shopkeeper))
    run(**TRIMMED["vending"][1], model=server.model(name="anthropic/claude-test"))
    turns = [(request["messages"][1], thoughts(request)) for request in server.requests if len(request["tools"]) > 9]
    trimmed = [now for (_, before), (_, now) in zip(turns, turns[1:], strict=False) if len(now) <= len(before)]  # noqa: RUF007
    assert trimmed and not any(map(any, trimmed))
    assert any(any(kept) for _, kept in turns[-9:])
    assert "native" not in json.dumps(server.bodies)


def test_readable_reasoning_is_stored_counted_and_shown_as_text(serve, api):
    def respond(request):
        reply = faithful_trader(request) | {"reasoning_content": f"<b>{schema_name(request)}</b> is asked for."}
        return Raw(200, completion(reply, request, completion_tokens_details={"reasoning_tokens": 12}))

    result = run("market", days=1, world={"deals_per_day": 1, "arm": "private_db"}, model=serve(respond).model())
    stored = set(result.sql("select reasoning from messages where role = 'assistant'")["reasoning"])
    assert {"<b>Opening</b> is asked for.", "<b>None</b> is asked for."} <= stored and None not in stored
    assert set(result.table("model_calls")["reasoning_tokens"]) == {12}
    assert (
        "&lt;b&gt;Terms&lt;/b&gt; is asked for." in transcript(result, **search(result, "terms</b>").frame[0, 0]).markup
    )
