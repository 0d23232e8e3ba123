"""Request bodies as each provider wants them, and replies in one shape."""

from typing import Any
from urllib.parse import urlsplit

import orjson

from simlib.models.messages import REASONING_FIELDS, Json, Message, Request
from simlib.models.settings import ModelSettings
from simlib.models.tokens import estimate_tokens
from simlib.models.truncation import SMALLEST_CONTEXT

_SENT_IF_SET = ("temperature", "max_tokens", "max_completion_tokens", "reasoning_effort")


def request_body(request: Request, model: ModelSettings) -> bytes:
    messages = [request.system, *request.messages]
    parts = [message.wire if message.author is None else _own_reasoning_only(message, model) for message in messages]
    if model.is_claude if model.cache_markers is None else model.cache_markers:
        # The last marker writes the cache; the one at the previous request's end is certain to read it.
        turns = [index for index, message in enumerate(messages) if message.role == "assistant"]
        for index in {0, turns[-1] - 1 if turns else 0, len(messages) - 1}:
            if messages[index].role != "assistant":
                parts[index] = _with_cache_marker(messages[index])
    options = {name: value for name in _SENT_IF_SET if (value := getattr(model, name)) is not None}
    head = orjson.dumps({"model": model.name, **options, **model.extra_body, **request.options})[:-1]
    tools = b',"tools":' + request.tools.wire if request.tools.wire else b""
    return b"".join((head, tools, b',"messages":[', b",".join(parts), b"]}"))


def _own_reasoning_only(message: Message, model: ModelSettings) -> bytes:
    if message.author != model.name:
        return message.wire_without(REASONING_FIELDS)
    return message.wire_without(model.strip) if model.strip else message.wire


def _with_cache_marker(message: Message) -> bytes:
    block = {"type": "text", "text": message.content, "cache_control": {"type": "ephemeral"}}
    return orjson.dumps(message.data | {"content": [block]})


def read_reply(content: Json) -> Json:
    """The `message`, and any `thinking` that came as text before it, which is kept and not sent back."""
    message = _message(content["choices"][0]["message"])
    text = message["content"] or ""
    thinking, end, answer = text.partition("</think>")
    # Some templates open the block in the prompt, so that the reply only closes it.
    if text.lstrip().startswith("<think>") or (end and not text.lstrip().startswith(("{", "```"))):
        return {
            "message": message | {"content": answer.strip()},
            "thinking": thinking.replace("<think>", "", 1).strip(),
        }
    return {"message": message}


def _message(raw: Json) -> Json:
    """The assistant message with text for content and arguments. Values stay as the model wrote them."""
    content = raw.get("content") or raw.get("refusal") or raw.get("content")
    if isinstance(content, list):
        content = "".join(_text(part.get("text") if isinstance(part, dict) else part) for part in content)
    message = {"role": "assistant", "content": None if content is None else _text(content), **_reasoning(raw)}
    calls = raw.get("tool_calls") or ([{"function": raw["function_call"]}] if raw.get("function_call") else None)
    if isinstance(calls, list) and calls:
        message["tool_calls"] = [_tool_call(call if isinstance(call, dict) else {}) for call in calls]
    return message


def _tool_call(call: Json) -> Json:
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    spelled = {"name": _text(function.get("name")), "arguments": _text(function.get("arguments"))}
    return {"id": _text(call.get("id")), "type": "function", "function": spelled, **_reasoning(call)}


def _reasoning(raw: Json) -> Json:
    return {name: raw[name] for name in REASONING_FIELDS if raw.get(name) is not None}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()


def read_bill(request: Request, model: ModelSettings, content: Any, reply: Json, seconds: float) -> Json:
    """A row of `model_calls`. `reply` is empty if the attempt failed."""
    body = content if isinstance(content, dict) else {}
    usage, finish_reason = _read_usage(body, request, model), None
    match body:
        case {"choices": [{"finish_reason": str(reason)}, *_]}:
            finish_reason = reason
    written = usage["completion_tokens"]
    if written is None and reply:
        message = Message(reply["message"], model.name)
        written = message.tokens + message.reasoning_tokens + estimate_tokens(reply.get("thinking", ""))
    host, provider = urlsplit(model.url).netloc, _text(body.get("provider"))[:100]
    return {
        "model": model.name,
        "context_tokens": request.tokens,
        "finish_reason": finish_reason,
        **usage,
        "total_tokens": (usage["prompt_tokens"] or request.tokens) + (written or 0),
        "seconds": round(seconds, 3),
        "served_model": _text(body.get("model"))[:200] or None,
        "served_by": f"{host} ({provider})" if provider else host,
    }


def _read_usage(body: Json, request: Request, model: ModelSettings) -> Json:
    """Token counts and dollars; None for whatever the reply does not tell."""
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    details = usage["prompt_tokens_details"] if isinstance(usage.get("prompt_tokens_details"), dict) else {}
    # No prompt is empty, so a zero means that nobody counted.
    prompt = _count(usage.get("prompt_tokens")) or None
    completion = _count(usage.get("completion_tokens")) if prompt or usage.get("completion_tokens") else None
    cached = _count(details.get("cached_tokens", usage.get("prompt_cache_hit_tokens")))
    # No tokenizer is this thrifty, and no server's context this small: a proxy has filled the field in.
    if prompt and prompt < min(SMALLEST_CONTEXT, (request.visible_tokens - request.tools.tokens) / 3):
        prompt = completion = cached = None
    if prompt and completion is not None:
        # Gemini bills thinking as output, but shows it only in the total.
        completion = max(completion, (_count(usage.get("total_tokens")) or 0) - prompt)
    cost = _amount(usage.get("cost"))
    if cost is not None and usage.get("is_byok") and isinstance(usage.get("cost_details"), dict):
        cost += _amount(usage["cost_details"].get("upstream_inference_cost")) or 0
    if not cost and (
        model.prices or not model.is_openrouter
    ):  # proxies report 0 for a model whose price they do not know
        cost = None
    if cost is None and model.prices and prompt and completion is not None:
        read = min(cached or 0, prompt)
        written = min(_count(details.get("cache_write_tokens")) or 0, prompt - read)
        cost = model.prices.cost(prompt, read, completion, written)
    return {"prompt_tokens": prompt, "cached_tokens": cached, "completion_tokens": completion, "cost_usd": cost}


def _amount(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e12 else None


def _count(value: Any) -> int | None:
    return None if _amount(value) is None else int(value)
