"""Telling apart the ways in which endpoints fail."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from simlib.models.settings import ModelSettings

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|context (window|size|length)"
    r"|prompt is too long|input token count.*exceeds|maximum model length|too many (input )?tokens"
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|insufficient (credits|balance)|credit.balance.(is too low|exhausted)"
    r"|(spend|usage)_limit_(reached|exceeded)|api usage limits"
)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|incorrect api key")
_UNSUPPORTED = re.compile(r"unsupported_(parameter|value)|not supported|unsupported|not permitted|unrecognized")
_REQUEST_SETTINGS = ("max_tokens", "max_completion_tokens", "temperature", "reasoning_effort")


class Fault(Exception):
    """One attempt that gave no usable reply."""

    def __init__(self, cause: str, message: str, *, passing: bool = False, delay: float | None = None) -> None:
        super().__init__(message)
        self.cause, self.passing, self.delay = cause, passing, delay


def classify(status: int, headers: Mapping[str, str], body: Any, model: ModelSettings) -> Fault:
    """The fault in a response. Some endpoints send their errors with status 200, so the body has the last word."""
    error = _innermost_error(body)
    stated = error.get("code")
    if status < 300 and str(stated).isdecimal() and 400 <= int(str(stated)[:4]) < 600:
        status = int(str(stated)[:3])
    text = str(error).lower()
    said = f"{model.url} answered {status}: {' '.join(_words(error).split())[:400]}"
    delay = _retry_after(headers, text)

    if _NO_CREDIT.search(text) and not (status == 402 and delay is not None):
        return Fault("no_credit", f"{said}\nThe account is out of credit or quota.")
    if status == 402:
        return Fault("no_credit", f"{said}\nThe account is out of credit.", passing=delay is not None, delay=delay)
    if status == 401 or _BAD_KEY.search(text):
        advice = "Check the key" if model.api_key() else "No key was sent: name its variable in model.api_key_env"
        return Fault("bad_key", f"{said}\n{advice}.")
    if status == 429 or "rate_limit" in text:
        return Fault("rate_limit", said, passing=True, delay=delay)
    if _OVERFLOW.search(text) or status == 413:
        return Fault("context_overflow", said + "".join(f" ({key}={error[key]})" for key in ("n_ctx",) if key in error))
    if status in (408, 409) or status >= 500:
        return Fault("server_error", said, passing=True, delay=delay)
    if remedy := _setting_to_change(text, str(error.get("param")), model):
        return Fault("unsupported_parameter", f"{said}\n{remedy}")
    if status < 300 and "invalid_request" not in text:
        return Fault("bad_reply", said, passing=True, delay=delay)
    advice = "\nCheck model.name, and that model.base_url ends in /v1." if status == 404 or 300 <= status < 400 else ""
    return Fault("refused", said + advice)


def window_that_fits(fault: Fault, sent_tokens: int) -> int:
    """A window in our own tokens that leaves the server room to answer, from the sizes that its error gives."""
    numbers = [int(number) for number in re.findall(r"\b\d{3,8}\b", str(fault).partition(": ")[2].replace(",", ""))]
    sizes = [number for number in numbers if number > 600] or [0]
    asked = max(sizes)
    stated = re.search(r"(?:n_ctx=|context length (?:is|of) (?:only )?|context size \()(\d+)", str(fault))
    limit = int(stated[1]) if stated else min(sizes)
    share = limit / asked if 0 < limit < asked else min(1, limit / sent_tokens) or 0.7
    return max(100, int(sent_tokens * share * 0.85) // 100 * 100)


def _innermost_error(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:
        return _innermost_error(body[0])
    if not isinstance(body, dict):
        return {"message": str(body).strip() or "an empty body"}
    for key in ("error", "choices"):
        if body.get(key) and (key == "error" or "'error'" in str(body[key])):
            return _innermost_error(body[key])
    return body or {"message": "an empty body"}


def _words(error: dict[str, Any]) -> str:
    match error:
        case {"message": message, "metadata": {"raw": upstream}}:  # OpenRouter, passing on a provider's error
            return f"{message}: {upstream}"
    return str(error.get("message") or error)


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    in_the_body = re.search(r"retry in (\d{1,9}(?:\.\d+)?)s", text)  # Gemini
    return float(in_the_body[1]) if in_the_body else None


def _setting_to_change(text: str, parameter: str, model: ModelSettings) -> str | None:
    if not _UNSUPPORTED.search(text):
        return None
    if "tools with reasoning_effort" in text:
        return "Set model.reasoning_effort=none."
    sent = [name for name in _REQUEST_SETTINGS if getattr(model, name) is not None]
    for name in sorted([*sent, *model.extra_body], key=lambda name: name != parameter):
        if name in text:
            swap = " Newer OpenAI models take model.max_completion_tokens." if name == "max_tokens" else ""
            return f"Set model.{name if name in sent else 'extra_body'}=null.{swap}"
    for fields, advice in (
        ("reasoning_details|reasoning_content|thinking_blocks|extra_content|reasoning", "Set 'model.strip=[{}]'."),
        ("cache_control", "Set model.cache_markers=false."),
        ("response_format|json_schema|tool_choice", "Choose another model.structured_mode."),
    ):
        if found := re.search(fields, text):
            return advice.format(found[0])
    return None
