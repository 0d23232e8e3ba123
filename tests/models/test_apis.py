"""The three APIs, judged by the providers' own SDKs and by the rules that the test server enforces."""

import json
from collections.abc import Iterator
from functools import cache

import anthropic
import httpx2
import openai
import pytest
from anthropic.types import Message, message_create_params
from openai.types.chat import ChatCompletion, completion_create_params
from openai.types.responses import Response, response_create_params
from pydantic import TypeAdapter

from simlib.models.apis import APIS
from tests.support.responders import schema_name, shopkeeper, thinking
from tests.support.routes import ROUTES
from tests.support.rules import Cache
from tests.support.runs import NO_VECTORS, run
from tests.support.server import Raw, call, calls, completion
from tests.support.traders import faithful_trader

NAMES = {"chat": "gpt-test", "responses": "gpt-6-test", "anthropic": "claude-test"}
MARKET = {"days": 2, "world": {"buyers": 1, "sellers": 1, "deals_per_day": 2, "arm": "private_db"}}


@cache
def request_type(api):
    types = {
        "chat": completion_create_params.CompletionCreateParams,
        "responses": response_create_params.ResponseCreateParams,
        "anthropic": message_create_params.MessageCreateParams,
    }
    return TypeAdapter(types[api])


def unfolded(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {key: unfolded(inner) for key, inner in value.items()}
    return [unfolded(inner) for inner in value] if isinstance(value, list | Iterator) else value


def is_of_the_sdks_type(api, body):
    """Validation drops the fields that a type lacks, so none may be missing from its result."""
    return unfolded(request_type(api).validate_python(body)) == body


@pytest.mark.parametrize("mode", ["auto", "json_schema", "json", "tools"])
def test_requests_are_of_the_sdks_own_types(serve, api, mode):
    def respond(request):
        reply = shopkeeper(request) if "vending" in request["messages"][0]["content"] else faithful_trader(request)
        return reply if api == "chat" else thinking(lambda _: reply)(request)  # OpenAI's own chat sends no reasoning

    server = serve(respond)
    model = server.model(name=NAMES[api], structured_mode=mode, reasoning_effort="high", max_tokens=900, stream=True)
    assert run("market", **MARKET, model=model).status == "finished"
    if mode == "auto":
        assert run(days=7, memory=NO_VECTORS, probes={"every_days": 7}, model=model).status == "finished"
    assert all(is_of_the_sdks_type(api, body) for body in server.bodies[:3] + server.bodies[-9:])
    assert not is_of_the_sdks_type(api, server.bodies[0] | {"tool_choise": "none"})
    assert {(request["reasoning_effort"], request["max_tokens"]) for request in server.requests} == {("high", 900)}


def by_the_sdk(api, url, is_streamed):
    """The reply as the provider's SDK reads it, and the type that it must have."""
    asked = {"model": "test-model", "messages": [{"role": "user", "content": "Go."}]}
    http_client = httpx2.Client(trust_env=False)
    if api == "anthropic":
        with anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="none", http_client=http_client) as client:
            if not is_streamed:
                return client.messages.create(**asked, max_tokens=9), Message
            with client.messages.stream(**asked, max_tokens=9) as stream:
                return stream.get_final_message(), Message
    with openai.OpenAI(base_url=url, api_key="none", http_client=http_client) as client:
        route, kind = client.chat.completions, ChatCompletion
        if api == "responses":
            items = [{"type": "message"} | message for message in asked.pop("messages")]
            route, kind, asked = client.responses, Response, asked | {"input": items, "store": False}
        if not is_streamed:
            return route.create(**asked), kind
        with route.stream(**asked) as stream:
            return stream.get_final_response() if api == "responses" else stream.get_final_completion(), kind


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_sdks_read_the_test_servers_replies_as_simlib_does(serve, api, is_streamed):
    said = calls(call("a", "id_1", text="é\n"), call("b", "id_2"), content="Two calls.", reasoning_content="Why not.")
    details = {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}
    counts = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120, **details}
    whole = completion(said, {"messages": []}, **counts, completion_tokens_details={"reasoning_tokens": 7})
    parsed, kind = by_the_sdk(api, serve(lambda _: Raw(200, whole)).url, is_streamed)
    theirs = parsed.model_dump(exclude_unset=True, warnings=False)
    kind.model_validate(theirs)

    route, translator = ROUTES[api], APIS[api]
    events = [event for event in route.events(route.reply(whole, "seal")) if event != "[DONE]"]
    for content in (theirs, translator.assembled(events)):
        [choice], usage = translator.completion(content)["choices"], translator.usage(content["usage"])
        assert (choice["message"]["content"], choice["finish_reason"]) == ("Two calls.", "tool_calls")
        made = [(made["id"], made["function"]["name"]) for made in choice["message"]["tool_calls"]]
        written = choice["message"]["tool_calls"][0]["function"]["arguments"]
        assert made == [("id_1", "a"), ("id_2", "b")]
        assert written == {"text": "é\n"} or json.loads(written) == {"text": "é\n"}
        assert (usage["prompt_tokens"], usage["completion_tokens_details"]["reasoning_tokens"]) == (100, 7)
        assert details["prompt_tokens_details"].items() <= usage["prompt_tokens_details"].items()


def edited(body, change):
    change(copy := json.loads(json.dumps(body)))
    return copy


BREACHES = {
    "chat": {"alternate": lambda body: body["messages"].insert(1, {"role": "user", "content": "Hi."})},
    "responses": {
        "prefix has changed": lambda body: body.update(instructions="Other."),
        "following item": lambda body: body.update(input=body["input"][:2]),
        "'reasoning' item": lambda body: body["input"].pop(1),
        "store": lambda body: body.pop("store"),
    },
    "anthropic": {
        "signature": lambda body: body["tools"].pop(),
        "alternate": lambda body: body["messages"].insert(0, body["messages"][0]),
        "maximum of 4": lambda body: body.update(system=body["system"] * 3),
    },
}


def test_the_test_server_refuses_a_request_that_breaks_a_rule(serve, api):
    server = serve(thinking(shopkeeper))
    run(days=2, memory=NO_VECTORS, model=server.model())
    body = server.bodies[-1]
    assert server.answer(ROUTES[api], body, {}).status == 200
    for words, breach in BREACHES[api].items():
        refusal = server.answer(ROUTES[api], edited(body, breach), {})
        assert (refusal.status, words in refusal.body["error"]["message"]) == (400, True)


def test_an_agent_has_one_prefix_and_each_request_reads_the_last_from_the_cache(serve, api):
    def play(**model):
        server = serve(thinking(faithful_trader))
        server.cache = Cache()
        world = MARKET["world"] | {"deals_per_day": 5, "settlement_days": [2, 3]}
        result = run("market", days=3, world=world, model=server.model(**{"name": NAMES[api]} | model))
        late = "select sum(cached_tokens) / sum(prompt_tokens) from model_calls where day > 2"
        return server, result, result.sql(late).item()

    server, result, share = play(name="gpt-6-test") if api == "chat" else play()
    assert len({json.dumps([request["messages"][0], request["tools"]]) for request in server.requests}) == 2
    assert share > 0.95 > play(structured_mode="json_schema")[2]
    assert result.sql(
        "select bool_and(cached_tokens + cache_write_tokens = prompt_tokens) from model_calls where day > 2"
    ).item()

    last = json.dumps(
        next(body for body, seen in zip(server.bodies[::-1], server.requests[::-1], strict=True) if schema_name(seen))
    )
    assert last.count("Reply with Terms JSON alone, an instance") == 1 < last.count("Reply with Terms JSON alone.")
    assert "JSON alone" not in str(result.table("messages")["content"].to_list())


def test_what_makes_roles_alternate_is_in_no_table_and_is_spared_the_providers_own_models(serve, api):
    server = serve(shopkeeper)
    strict = run(days=3, memory=NO_VECTORS, model=server.model())
    assert json.dumps(server.bodies[-1]).count("(waiting)") == 2
    assert "(waiting)" not in strict.table("messages")["content"]
    run(days=3, memory=NO_VECTORS, model=server.model(name=NAMES[api]))
    assert ("(waiting)" in json.dumps(server.bodies[-1])) == (api == "chat")


def test_extra_body_adds_to_a_group_of_fields(serve):
    server = serve(shopkeeper)
    extra = {"reasoning": {"summary": None}, "service_tier": "flex"}
    run(days=1, memory=NO_VECTORS, model=server.model(api="responses", reasoning_effort="low", extra_body=extra))
    assert (extra | {"reasoning": {"effort": "low", "summary": None}}).items() <= server.bodies[0].items()
