"""A reply as it is journalled: its message, its reasoning and its bill."""

from typing import Any
from urllib.parse import urlsplit

from simlib.models.apis import APIS
from simlib.models.apis.fields import as_amount, as_count, as_dict, as_text, dicts_in
from simlib.models.messages import NATIVE, REASONING_FIELDS, THOUGHTS, Json, Message, Request
from simlib.models.prices import Prices
from simlib.models.settings import ModelSettings
from simlib.models.tokens import estimate_tokens
from simlib.models.truncation import SMALLEST_CONTEXT


def read_reply(completion: Json, model: ModelSettings, prompt_checksum: int) -> Json:
    """The `message`, and any `thinking` that is kept but cannot be sent back."""
    message, items = _message(completion["choices"][0]["message"]), completion[NATIVE]
    text = message["content"] or ""
    thinking, end, answer = text.partition("</think>")
    # Some templates open the block in the prompt, so that the reply only closes it.
    if text.lstrip().startswith("<think>") or (end and not text.lstrip().startswith(("{", "```"))):
        return {
            "message": message | {"content": answer.strip()},
            "thinking": thinking.replace("<think>", "", 1).strip(),
        }
    thoughts = [item for item in items if item["type"] in THOUGHTS]
    # Reasoning that leads to nothing is refused if it is sent back.
    if items and (items[-1]["type"] in THOUGHTS or not (text.strip() or "tool_calls" in message)):
        return {"message": message, "thinking": _readable(thoughts)}
    if items or (model.is_claude and message.keys() & REASONING_FIELDS):
        billed = _reasoning_tokens(_usage(completion, model))
        tokens = (billed or estimate_tokens(_readable(thoughts) or as_text(thoughts))) if thoughts else 0
        message[NATIVE] = {"api": model.chosen_api, "items": items, "tokens": tokens, "prompt": prompt_checksum}
    return {"message": message}


def readable_reasoning(reply: Json) -> str | None:
    """Servers often give the same words in several fields, so only the first that has any is read."""
    message = reply["message"]
    thoughts = [item for item in message[NATIVE]["items"] if item["type"] in THOUGHTS] if NATIVE in message else None
    places = [reply.get("thinking"), thoughts, *map(message.get, REASONING_FIELDS)]
    return next(filter(None, map(_readable, filter(None, places))), None)


def _readable(value: Any) -> str:
    """Signatures and encrypted parts are left out."""
    if isinstance(value, str):
        return value.strip()
    parts = (part.get(name) for part in dicts_in(value) for name in ("thinking", "summary", "content", "text"))
    return "\n\n".join(filter(None, map(_readable, parts)))


def _message(raw: Json) -> Json:
    """The assistant message with text for content and arguments. Values stay as the model wrote them."""
    content = raw.get("content") or raw.get("refusal") or raw.get("content")
    if isinstance(content, list):
        content = "".join(as_text(part.get("text") if isinstance(part, dict) else part) for part in content)
    message = {"role": "assistant", "content": None if content is None else as_text(content), **_reasoning(raw)}
    calls = raw.get("tool_calls") or ([{"function": raw["function_call"]}] if raw.get("function_call") else None)
    if isinstance(calls, list) and calls:
        message["tool_calls"] = [_tool_call(call if isinstance(call, dict) else {}) for call in calls]
    return message


def _tool_call(call: Json) -> Json:
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    spelled = {"name": as_text(function.get("name")), "arguments": as_text(function.get("arguments"))}
    return {"id": as_text(call.get("id")), "type": "function", "function": spelled, **_reasoning(call)}


def _reasoning(raw: Json) -> Json:
    return {name: raw[name] for name in REASONING_FIELDS if raw.get(name) is not None}


def read_bill(
    request: Request, model: ModelSettings, content: Any, reply: Json, seconds: float, prices: Prices | None
) -> Json:
    """A row of `model_calls`. `reply` is empty if the attempt failed."""
    body = as_dict(content)
    usage, finish_reason = _read_usage(_usage(body, model), request, model, prices), None
    match body:
        case {"choices": [{"finish_reason": str(reason)}, *_]}:
            finish_reason = reason
    written = usage["completion_tokens"]
    if written is None and reply:
        message = Message(reply["message"], model.name)
        written = message.tokens + message.reasoning_tokens + estimate_tokens(reply.get("thinking", ""))
    host, provider = urlsplit(model.url).netloc, as_text(body.get("provider"))[:100]
    return {
        "model": model.name,
        "context_tokens": request.tokens,
        "finish_reason": finish_reason,
        **usage,
        "total_tokens": (usage["prompt_tokens"] or request.tokens) + (written or 0),
        "seconds": round(seconds, 3),
        "served_model": as_text(body.get("model"))[:200] or None,
        "served_by": f"{host} ({provider})" if provider else host,
    }


def _usage(body: Json, model: ModelSettings) -> Json:
    return APIS[model.chosen_api].usage(as_dict(body.get("usage")))


def _reasoning_tokens(usage: Json) -> int | None:
    return as_count(as_dict(usage.get("completion_tokens_details")).get("reasoning_tokens"))


def _read_usage(usage: Json, request: Request, model: ModelSettings, prices: Prices | None) -> Json:
    """Token counts and dollars; None for whatever the reply does not tell."""
    details = as_dict(usage.get("prompt_tokens_details"))
    # No prompt is empty, so a zero means that nobody counted.
    prompt = as_count(usage.get("prompt_tokens")) or None
    completion = as_count(usage.get("completion_tokens")) if prompt or usage.get("completion_tokens") else None
    cached = as_count(details.get("cached_tokens", usage.get("prompt_cache_hit_tokens")))
    written, thought = as_count(details.get("cache_write_tokens")), _reasoning_tokens(usage)
    # No tokenizer is this thrifty, and no server's context this small: a proxy has filled the field in.
    if prompt and prompt < min(SMALLEST_CONTEXT, (request.visible_tokens - request.tools.tokens) / 3):
        prompt = completion = cached = written = thought = None
    if prompt and completion is not None:
        # Gemini bills thinking as output, but shows it only in the total.
        completion = max(completion, (as_count(usage.get("total_tokens")) or 0) - prompt)
    cost = as_amount(usage.get("cost"))
    if cost is not None and usage.get("is_byok") and isinstance(usage.get("cost_details"), dict):
        cost += as_amount(usage["cost_details"].get("upstream_inference_cost")) or 0
    # Proxies report 0 for a model whose price they do not know.
    if not cost and (model.prices or not model.is_openrouter):
        cost = None
    if cost is None and prices and prompt and completion is not None:
        read = min(cached or 0, prompt)
        cost = prices.cost(prompt, read, completion, min(written or 0, prompt - read))
    return {
        "prompt_tokens": prompt,
        "cached_tokens": cached,
        "cache_write_tokens": written,
        "completion_tokens": completion,
        "reasoning_tokens": thought,
        "cost_usd": cost,
    }
