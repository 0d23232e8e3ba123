"""The small pieces that the translators share."""

import re
from collections.abc import Sequence
from typing import Any

import orjson

from simlib.models.messages import Json, Request
from simlib.models.settings import ANTHROPIC_URL, ModelSettings
from simlib.store.journal import digest

SENT_IF_SET = ("temperature", "max_tokens", "max_completion_tokens", "reasoning_effort")


def options_of(request: Request, model: ModelSettings) -> Json:
    """Under their chat-completions names."""
    return {name: value for name in SENT_IF_SET if (value := getattr(model, name)) is not None} | request.options


def body_of(fields: Json, model: ModelSettings, tools: bytes, name: bytes, parts: Sequence[bytes]) -> bytes:
    """`extra_body` adds to a group of fields, and does not replace it. The `parts` are the list called `name`."""
    head = {"model": model.name} | {key: value for key, value in fields.items() if value not in (None, {})}
    for key, value in model.extra_body.items():
        head[key] = as_dict(head.get(key)) | value if isinstance(value, dict) else value
    head |= {"stream": True} if model.is_streamed else {}
    offered = b',"tools":' + tools if tools else b""
    return b"".join((orjson.dumps(head)[:-1], offered, b',"', name, b'":[', b",".join(parts), b"]}"))


def headers_of(model: ModelSettings, key: str | None) -> dict[str, str]:
    """Servers that imitate Anthropic's API differ in where they look for the key."""
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    if model.chosen_api != "anthropic":
        return bearer
    keys = ({"x-api-key": key} if key else {}) | ({} if model.url == ANTHROPIC_URL else bearer)
    return {"anthropic-version": "2023-06-01", **keys}  # the later one only takes options away, such as temperature


def plain_id(call_id: str) -> str:
    """After a fork, a history may hold ids that only another provider accepts."""
    return call_id if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call_id) else f"c{digest(call_id.encode())}"


def function_call(call_id: Any, name: Any, arguments: Any) -> Json:
    return {"id": call_id, "function": {"name": name, "arguments": arguments}}


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def dicts_in(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()


def as_amount(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e12 else None


def as_count(value: Any) -> int | None:
    return None if as_amount(value) is None else int(value)
