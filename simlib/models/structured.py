"""Typed answers through instructor, on top of the gateway."""

import logging
from dataclasses import replace
from functools import cache
from typing import Any

import orjson
from pydantic import BaseModel

from simlib.core.wording import Answer, Wording
from simlib.models.gateway import Gateway, digest_of
from simlib.models.messages import Json, Request, Shape, ToolSpecs
from simlib.models.settings import ModelSettings
from simlib.models.tokens import estimate_tokens


@cache
def schema_tokens(schema: type[BaseModel]) -> int:
    """Room to keep in the window for the schema, in the wordiest mode."""
    return estimate_tokens(_spelled(schema)) * 2 + 60


def ask(
    gateway: Gateway, request: Request, model: ModelSettings, schema: type[Answer], wording: Wording
) -> tuple[Answer | None, str, int]:
    """The answer (None if it does not parse), its text, and the size of the prompt. A bad answer is not retried."""
    import instructor  # slow to import, and scripted runs never need it
    from openai.types.chat import ChatCompletion

    logging.getLogger("instructor").setLevel(logging.CRITICAL)  # it logs each format failure, which we score
    # Taken before instructor adds its fields, so that a new release of it cannot break a replay.
    request_digest = digest_of(replace(request, options={"answer": schema.__name__}), model)
    mode = model.chosen_mode
    if mode in ("json", "md_json"):  # instructor would put the schema in the system prompt, and so lose the cache
        request.messages[-1].shape = _shape(schema, wording)
    replies: list[Json] = []

    def create(messages: list[Json], tools: list[Json] | None = None, **options: Any) -> ChatCompletion:
        replies.append(gateway.complete(typed := _typed(request, tools, options), model, request_digest))
        request.thought = typed.thought
        choice = {"index": 0, "finish_reason": "stop", "message": replies[0]["message"]}
        # Given no usage, instructor looks for Anthropic's kind, and that SDK takes over a second to import.
        return ChatCompletion.construct(choices=[choice], usage={"prompt_tokens": 0, "completion_tokens": 0})

    patched: Any = instructor.patch(create=create, mode=instructor.Mode[mode.upper()])
    try:
        answer = patched(
            response_model=schema, messages=[dict(request.system.data)], max_retries=0, strict=mode == "json_schema"
        )
    except Exception as error:
        if not replies:  # instructor has wrapped whatever the gateway raised
            raise error.__cause__ or error from None
        answer = None
    message = replies[0]["message"]
    is_a_call = "tool_calls" in message and (mode == "tools" or not message["content"])
    text = message["tool_calls"][0]["function"]["arguments"] if is_a_call else message["content"]
    return answer, text or "", replies[0]["bill"]["context_tokens"]


def _shape(schema: type[BaseModel], wording: Wording) -> Shape:
    return Shape(*(wording("answer_shape", name=schema.__name__, schema=text) for text in (_spelled(schema), None)))


@cache
def _spelled(schema: type[BaseModel]) -> str:
    return orjson.dumps(schema.model_json_schema()).decode()


def _typed(request: Request, answer_tool: list[Json] | None, options: Json) -> Request:
    """The agent's tools stay in the prompt, out of use, unless the answer is itself asked for as a tool."""
    tools = ToolSpecs(answer_tool) if answer_tool else request.tools
    added = tools.tokens - request.tools.tokens + estimate_tokens(orjson.dumps(options).decode())
    options = ({"tool_choice": "none"} if tools.specs else {}) | options
    return replace(request, tools=tools, options=options, tokens=request.tokens + added, is_typed=True)
