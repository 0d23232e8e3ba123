"""Making a reply's tool calls fit to run and to send back, whatever the endpoint delivered."""

import re
from dataclasses import dataclass

import orjson

from simlib.agents.history import History
from simlib.agents.tools import MAX_INPUT_CHARS
from simlib.models.messages import NATIVE, REASONING_FIELDS, Json, Message, parse_json

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


@dataclass(slots=True)
class Call:
    id: str
    tool: str
    written: str
    """The arguments as the player wrote them."""
    arguments: Json | None
    """None if they are no JSON object."""
    turn: int


def admit(reply: Json, history: History, author: str | None) -> tuple[Message, list[Call]]:
    """The message that goes into the history, and the calls to run."""
    data, calls = dict(reply), []
    has_reasoning = len(reply) > 2 and any(name in reply for name in (NATIVE, *REASONING_FIELDS))
    if "tool_calls" in reply:
        data["tool_calls"] = []
        for index, raw in enumerate(reply["tool_calls"]):
            name, written = raw["function"]["name"], raw["function"]["arguments"]
            call_id = raw["id"]
            if not call_id.strip() or call_id in history.call_ids:
                call_id = f"c{history.next_seq:06}{index:02}"
                while call_id in history.call_ids:
                    call_id += "x"
            history.call_ids.add(call_id)
            arguments, sendable = read_arguments(written)
            calls.append(Call(call_id, name, written, arguments, history.next_seq))
            function = {"name": _NOT_IN_A_NAME.sub("_", name)[:64] or "unnamed", "arguments": sendable}
            data["tool_calls"].append(raw | {"id": call_id, "function": function})
            has_reasoning |= len(raw) > 3
    if not (data["content"] or "").strip():
        data["content"] = None if calls else "(no reply)"  # providers refuse an empty message
    return Message(data, author if has_reasoning else None), calls


def read_arguments(written: str) -> tuple[Json | None, str]:
    """The arguments, and valid JSON for the history: vLLM refuses every later request otherwise."""
    try:
        value = parse_json(written) if written.strip() else {}
        if isinstance(value, str):
            value = parse_json(value) if value.strip() else {}
        if isinstance(value, dict):
            return value, orjson.dumps(value).decode() if len(written) <= 2 * MAX_INPUT_CHARS else "{}"
    except (ValueError, orjson.JSONEncodeError):
        pass
    return None, "{}"
