"""OpenAI's Responses API."""

from collections.abc import Iterable, Sequence
from typing import Any

from simlib.models.apis.fields import as_dict, as_text, body_of, dicts_in, function_call, options_of, plain_id
from simlib.models.apis.prompt import checksum_of_start, prompt_of
from simlib.models.messages import NATIVE, Json, Request
from simlib.models.settings import ModelSettings

PATH = "/responses"

_ENDINGS = {"completed": "stop", "max_output_tokens": "length"}


def body(request: Request, model: ModelSettings) -> tuple[bytes, int]:
    (parts, checksum), options = prompt_of(request, model, _items), options_of(request, model)
    choice, effort = options.get("tool_choice"), options.get("reasoning_effort")
    fields = {name: options.get(name) for name in ("temperature", "top_p", "parallel_tool_calls")} | {
        "store": False,
        "instructions": request.system.content if request.has_system else None,
        "max_output_tokens": options.get("max_completion_tokens") or options.get("max_tokens"),
        "tool_choice": _flat(choice) if isinstance(choice, dict) else choice,
        "text": {"format": _flat(options["response_format"])} if "response_format" in options else None,
        "prompt_cache_key": f"simlib-{checksum_of_start(request):x}" if model.is_gpt else None,
    }
    if effort == "none":
        fields["reasoning"] = {"effort": effort}
    elif effort:  # a model that cannot reason refuses these
        fields |= {"reasoning": {"effort": effort, "summary": "auto"}, "include": ["reasoning.encrypted_content"]}
    return body_of(fields, model, request.tools.translated(_tool), b"input", parts), checksum


def _flat(nested: Json) -> Json:
    """Chat completions puts a thing's fields under the name of its type."""
    return {"type": nested.get("type"), **as_dict(nested.get(str(nested.get("type"))))}


def _tool(spec: Json) -> Json:
    return {"parameters": None, "strict": False} | _flat(spec)  # here, unlike there, strict is the default


def _items(messages: Sequence[Json]) -> list[Json]:
    items: list[Json] = []
    for message in messages:
        if message["role"] == "tool":
            call_id = plain_id(message["tool_call_id"])
            items.append({"type": "function_call_output", "call_id": call_id, "output": message["content"] or ""})
            continue
        calls = [
            {"type": "function_call", "call_id": plain_id(call["id"]), **call["function"]}
            for call in message.get("tool_calls", ())
        ]
        if NATIVE in message:
            items += _as_they_came(calls, **message[NATIVE])
        else:
            items += [_message(message["role"], message["content"] or "")] * bool(message["content"] or not calls)
            items += calls
    return items


def _message(role: str, text: str) -> Json:
    return {"type": "message", "role": role, "content": text}


def _as_they_came(calls: list[Json], items: list[Json], is_valid: bool) -> list[Json]:
    """An item's id ties it to the reasoning before it, so the ids go when the reasoning does."""
    # Nothing is stored there, so reasoning that came as an id alone cannot be sent back.
    is_valid &= all(item.get("encrypted_content") or item.get("content") for item in _of_type("reasoning", items))
    sent, mended = [], iter(calls)
    for item in items:
        if item["type"] == "function_call":
            sent.append((item if is_valid else {}) | next(mended))
        elif is_valid:
            sent.append(item)
        elif item["type"] == "message":
            sent.append(_message("assistant", _text(item)) | ({"phase": item["phase"]} if item.get("phase") else {}))
    return sent


def assembled(events: Iterable[Json]) -> Json | None:
    done = []
    for event in events:
        match event:
            case {"type": "response.output_item.done", "item": item}:
                done.append(item)
            case {"type": "response.completed" | "response.incomplete" | "response.failed", "response": dict(whole)}:
                return whole | {"output": whole.get("output") or done}
            case {"type": "error"} | {"error": dict()}:
                return {"error": event.get("error") or event}
    return None


def completion(content: Any) -> Json | None:
    response = as_dict(content)
    if not isinstance(response.get("output"), list) or response.get("error") or response.get("status") == "failed":
        return None
    items = [
        item for item in dicts_in(response["output"]) if item.get("type") in ("reasoning", "message", "function_call")
    ]
    calls = [
        function_call(item.get("call_id"), item.get("name"), item.get("arguments"))
        for item in _of_type("function_call", items)
    ]
    texts = [_text(item) for item in _of_type("message", items)]
    ending = as_text(as_dict(response.get("incomplete_details")).get("reason") or response.get("status"))
    reason = "tool_calls" if calls and ending == "completed" else _ENDINGS.get(ending, ending or None)
    message = {"content": "\n\n".join(texts) if texts else None, "tool_calls": calls}
    has_more = any(item["type"] == "reasoning" or item.get("phase") for item in items)
    return response | {"choices": [{"message": message, "finish_reason": reason}], NATIVE: items if has_more else []}


def usage(counts: Json) -> Json:
    return counts | {
        "prompt_tokens": counts.get("input_tokens"),
        "prompt_tokens_details": counts.get("input_tokens_details"),
        "completion_tokens": counts.get("output_tokens"),
        "completion_tokens_details": counts.get("output_tokens_details"),
    }


def _of_type(kind: str, items: list[Json]) -> list[Json]:
    return [item for item in items if item["type"] == kind]


def _text(message: Json) -> str:
    return "".join(as_text(part.get("text", part.get("refusal"))) for part in dicts_in(message.get("content")))
