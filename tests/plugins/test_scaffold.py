"""The address that a scaffold is given."""

import json
from pathlib import Path

import pytest

import simlib
from tests.support.plugins import SCAFFOLD, VENDING, diligent
from tests.support.runs import files_under, resume, run
from tests.support.server import says

REAL_KEY = "sk-the-real-key-of-this-test"

PLAIN_CLIENT = """
import json, pathlib, openai

def ask(game, key=None, **options):
    with openai.OpenAI(base_url=game.base_url, api_key=key or game.api_key) as client:
        earlier = {"role": "assistant", "content": "Hello.", "tool_calls": None}
        messages = [{"role": "user", "content": "Hello."}, earlier, {"role": "user", "content": "Well?"}]
        reply = client.chat.completions.create(**{"model": "a-dearer-one", "messages": messages} | options)
        return [chunk.choices[0].delta.content for chunk in reply] if options.get("stream") else reply

def status(game, **options):
    try:
        ask(game, **options)
    except openai.APIStatusError as error:
        return error.status_code

def look_around(game):
    seen = {
        "given": [game.base_url, game.api_key, game.briefing],
        "refusals": [status(game, key="a-wrong-key"), status(game, messages=[])],
        "streamed": ask(game, stream=True, temperature=2, top_p=0.5),
    }
    pathlib.Path("seen.json").write_text(json.dumps(seen))

def swallow_errors(game):
    for _ in range(50):
        if game.done:
            return
        status(game)
    pathlib.Path("never-told").touch()
"""


@pytest.fixture(autouse=True)
def plain_client(project):
    Path("client.py").write_text(PLAIN_CLIENT)


def test_a_scaffold_reaches_the_runs_model_without_its_key(serve, monkeypatch, outputs):
    monkeypatch.setenv("THE_KEY", REAL_KEY)
    server = serve(lambda request: says("Wait."))
    played = run(**VENDING, scaffold="client.py:look_around", model=server.model(api_key_env="THE_KEY", temperature=0))
    seen = json.loads(Path("seen.json").read_text())
    assert (seen["refusals"], seen["streamed"]) == ([401, 400], ["Wait."])
    assert REAL_KEY not in str(seen) + str(files_under(outputs))
    assert server.url not in seen["given"]
    [request], [headers] = server.requests, server.headers
    assert headers["authorization"] == f"Bearer {REAL_KEY}"
    assert (request["model"], request["temperature"], request["top_p"]) == ("test-model", 0, 0.5)
    [(sent, reply)] = played.table("scaffold_calls").select("sent", "reply").rows()
    assert (json.loads(sent), json.loads(reply)["content"]) == (request["messages"], "Wait.")
    assert (played.status, played.end_reason) == ("paused", "scaffold_returned")


@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_a_scaffold_speaks_chat_completions_to_any_api_and_keeps_its_reasoning(serve, api):
    def play(**model):
        server = serve(lambda request: diligent(request) | {"reasoning_content": "Stock first."})
        return run(**VENDING, scaffold=SCAFFOLD, model=server.model(**model)), server

    (played, server), (plain, _) = play(api=api), play()
    assert played.status == "finished"
    assert played.table("tool_calls")["result"].equals(plain.table("tool_calls")["result"])
    turns = [message for message in server.requests[-1]["messages"] if message["role"] == "assistant"]
    assert {turn.get("reasoning_content") for turn in turns} == {"Stock first."}
    assert simlib.replay(played).matches

    server.respond = lambda request: says("Wait.")
    run(**VENDING, scaffold="client.py:look_around", model=server.model(api=api))
    assert json.loads(Path("seen.json").read_text())["streamed"] == ["Wait."]
    assert [message["role"] for message in server.requests[-1]["messages"]] == ["user", "assistant", "user"]


def test_a_limit_pauses_a_scaffold_and_its_spend_carries_over(serve):
    server = serve(diligent)
    paused = run(**VENDING, scaffold=SCAFFOLD, model=server.model(), limits={"tokens": 10_000})
    assert (paused.status, paused.end_reason) == ("paused", "token_limit")
    assert 0 < (paid := len(server.requests)) < 8
    assert (resume(paused).status, len(server.requests)) == ("paused", paid)
    finished = resume(paused, limits={"tokens": None})
    tokens = finished.table("model_calls")["total_tokens"]
    assert (finished.status, len(tokens), tokens.sum()) == (
        "finished",
        len(server.requests),
        paused.manifest.total_tokens,
    )
    assert simlib.replay(finished).matches


def test_a_scaffold_that_swallows_every_error_is_still_stopped_by_a_limit(serve):
    server = serve(lambda request: says("Wait."))
    paused = run(**VENDING, scaffold="client.py:swallow_errors", model=server.model(), limits={"tokens": 200})
    assert (paused.status, paused.end_reason) == ("paused", "token_limit")
    assert not Path("never-told").exists()
