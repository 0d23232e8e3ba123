"""Typed answers through instructor, on top of the gateway."""

import logging
from dataclasses import replace
from functools import cache
from typing import Any

import orjson
from pydantic import BaseModel

from simlib.core.wording import Answer
from simlib.models.gateway import Gateway, digest_of
from simlib.models.messages import Json, Message, Request, ToolSpecs
from simlib.models.settings import ModelSettings
from simlib.models.tokens import estimate_tokens


@cache
def schema_tokens(schema: type[BaseModel]) -> int:
    """Room to keep in the window for the schema, in the wordiest of instructor's modes."""
    return estimate_tokens(orjson.dumps(schema.model_json_schema()).decode()) * 2 + 60


def ask(
    gateway: Gateway, request: Request, model: ModelSettings, schema: type[Answer]
) -> tuple[Answer | None, str, int]:
    """The answer (None if it does not parse), its text, and the size of the prompt. A bad answer is not retried."""
    import instructor  # slow to import, and scripted runs never need it
    from openai.types.chat import ChatCompletion

    logging.getLogger("instructor").setLevel(logging.CRITICAL)  # it logs each format failure, which we score
    # Taken before instructor adds its wording, so that a new release of it cannot break a replay.
    request_digest = digest_of(replace(request, options={"answer": schema.__name__}), model)
    replies: list[Json] = []
    raised: list[Exception] = []

    def create(messages: list[Json], tools: list[Json] | None = None, **options: Any) -> ChatCompletion:
        try:
            replies.append(gateway.complete(_merged(request, messages, tools, options), model, request_digest))
        except Exception as error:
            raised.append(error)
            raise
        choice = {"index": 0, "finish_reason": "stop", "message": replies[0]["message"]}
        return ChatCompletion.construct(choices=[choice])

    usual = "md_json" if model.is_claude else "json_schema"
    mode = usual if model.structured_mode == "auto" else model.structured_mode
    patched: Any = instructor.patch(create=create, mode=instructor.Mode[mode.upper()])
    # instructor edits only the first and last message, and would copy all the others.
    ends = [dict(request.system.data), dict(request.messages[-1].data)]
    try:
        answer = patched(response_model=schema, messages=ends, max_retries=0, strict=mode == "json_schema")
    except Exception:
        if raised:
            raise raised[0] from None
        if not replies:
            raise
        answer = None
    message = replies[0]["message"]
    text = message["tool_calls"][0]["function"]["arguments"] if "tool_calls" in message else message["content"]
    return answer, text or "", replies[0]["bill"]["context_tokens"]


def _merged(request: Request, ends: list[Json], tools: list[Json] | None, options: Json) -> Request:
    system, last = Message(ends[0]), [Message(message) for message in ends[1:]]
    specs = ToolSpecs(tools or ())
    added = system.tokens - request.system.tokens + sum(message.tokens for message in last)
    added += specs.tokens + estimate_tokens(orjson.dumps(options).decode()) - request.messages[-1].tokens
    messages = [*request.messages[:-1], *last]
    return replace(
        request,
        system=system,
        messages=messages,
        tools=specs,
        options=options,
        tokens=request.tokens + added,
        is_typed=True,
    )
