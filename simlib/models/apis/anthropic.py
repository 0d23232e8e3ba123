"""Anthropic's Messages API."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from simlib.models.apis.fields import as_count, as_dict, as_text, body_of, dicts_in, function_call, options_of, plain_id
from simlib.models.apis.prompt import CACHE_MARK, prompt_of
from simlib.models.messages import NATIVE, THOUGHTS, Json, Request, parse_json
from simlib.models.settings import ModelSettings

PATH = "/messages"

_ENDINGS = {
    **dict.fromkeys(("end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}


def body(request: Request, model: ModelSettings) -> tuple[bytes, int]:
    is_marked, options = model.cache_markers is not False, options_of(request, model)
    parts, checksum = prompt_of(request, model, _messages, _marked if is_marked else None)
    system = _text_blocks(request.system.content if request.has_system else None)
    stop, effort, output = options.get("stop"), options.get("reasoning_effort"), dict[str, Any]()
    fields = {name: options.get(name) for name in ("temperature", "top_p")} | {
        "max_tokens": options.get("max_completion_tokens") or options.get("max_tokens") or model.sent_cap,
        "system": [block | CACHE_MARK if is_marked else block for block in system] or None,
        "stop_sequences": [stop] if isinstance(stop, str) else stop,
        "tool_choice": _tool_choice(options) if request.tools.specs else None,
        "output_config": output,
    }
    if effort == "none":
        fields["thinking"] = {"type": "disabled"}
    elif effort:
        fields["thinking"], output["effort"] = {"type": "adaptive", "display": "summarized"}, effort
    if schema := as_dict(as_dict(options.get("response_format")).get("json_schema")).get("schema"):
        output["format"] = {"type": "json_schema", "schema": schema}
    return body_of(fields, model, request.tools.translated(_tool), b"messages", parts), checksum


def _tool(spec: Json) -> Json:
    function = spec["function"]
    described = {name: function[name] for name in ("name", "description") if function.get(name)}
    return described | {"input_schema": function.get("parameters") or {"type": "object"}}


def _tool_choice(options: Json) -> Json | None:
    one_at_most = {"disable_parallel_tool_use": True} if options.get("parallel_tool_calls") is False else {}
    match options.get("tool_choice"):
        case "none":
            return {"type": "none"}
        case "required":
            return {"type": "any", **one_at_most}
        case {"function": {"name": name}}:
            return {"type": "tool", "name": name, **one_at_most}
    return {"type": "auto", **one_at_most} if one_at_most else None


def _messages(messages: Sequence[Json]) -> list[Json]:
    """Tool results are part of the user's turn."""
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message) or _text_blocks("(empty)")
    return turns


def _blocks(message: Json) -> list[Json]:
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": plain_id(message["tool_call_id"])}
        return [result | {"content": message["content"] or ""}]
    calls = map(_tool_use, message.get("tool_calls", ()))
    if NATIVE in message and message[NATIVE]["is_valid"]:
        return [next(calls) if block["type"] == "tool_use" else block for block in message[NATIVE]["items"]]
    return [*_text_blocks(message["content"]), *calls]


def _text_blocks(text: str | None) -> list[Json]:
    return [{"type": "text", "text": text}] if text and text.strip() else []  # a blank one is refused


def _tool_use(call: Json) -> Json:
    arguments: Json = {}
    with suppress(ValueError):  # only a scaffold's history can hold arguments that are not JSON
        arguments = as_dict(parse_json(call["function"]["arguments"]))
    return {"type": "tool_use", "id": plain_id(call["id"]), "name": call["function"]["name"], "input": arguments}


def _marked(message: Json) -> Json:
    *blocks, last = message["content"]
    return message | {"content": [*blocks, last | CACHE_MARK]}


def assembled(events: Iterable[Json]) -> Json | None:
    whole: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event:
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)} if index in blocks:
                for name in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    blocks[index][name] = as_text(blocks[index].get(name)) + as_text(delta[name])
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                blocks[index] = block
            case {"type": "message_start", "message": dict(start)}:
                whole = start | {"usage": as_dict(start.get("usage")) | {"output_tokens": None}}  # not yet counted
            case {"type": "message_delta", "delta": dict(delta)}:
                counts = {name: value for name, value in as_dict(event.get("usage")).items() if value is not None}
                whole |= delta | {"usage": as_dict(whole.get("usage")) | counts}
            case {"type": "message_stop"}:
                return whole | {"content": list(blocks.values())}
            case {"error": _}:
                return event
    return None


def completion(content: Any) -> Json | None:
    response = as_dict(content)
    if not isinstance(response.get("content"), list) or response.get("error"):
        return None
    texts, calls, kept = [], [], []
    for block in dicts_in(response["content"]):
        if block.get("type") == "text":
            texts.append(as_text(block.get("text")))
            kept += _text_blocks(texts[-1])
        elif block.get("type") == "tool_use":
            written = block.get("partial_json") or block.get("input")
            calls.append(function_call(block.get("id"), block.get("name"), written))
            kept.append({"type": "tool_use"})
        elif block.get("type") in THOUGHTS:
            kept.append(block)
    ending = as_text(response.get("stop_reason"))
    message = {"content": "".join(texts) if texts else None, "tool_calls": calls}
    choice = {"message": message, "finish_reason": _ENDINGS.get(ending, ending or None)}
    return response | {"choices": [choice], NATIVE: kept if any(block["type"] in THOUGHTS for block in kept) else []}


def usage(counts: Json) -> Json:
    """Here `input_tokens` leaves out what was read from the cache or written to it."""
    read, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
    rest = as_count(counts.get("input_tokens"))
    thought = as_dict(counts.get("output_tokens_details")).get("thinking_tokens")
    return counts | {
        "prompt_tokens": None if rest is None else rest + (as_count(read) or 0) + (as_count(written) or 0),
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "completion_tokens": counts.get("output_tokens"),
        "completion_tokens_details": {"reasoning_tokens": thought},
    }
