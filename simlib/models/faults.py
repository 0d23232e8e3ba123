"""Telling apart the ways in which endpoints fail."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from simlib.models.settings import ModelSettings

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|context (window|size|length|limit)"
    r"|prompt is too long|input token count.*exceeds|maximum (model|prompt) length|too many (input )?tokens"
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|insufficient (credits|balance)|credit.balance.(is too low|exhausted)"
    r"|(spend|usage)_limit_(reached|exceeded)|api usage limits"
)
_RATE = re.compile(r"rate.?limit|please wait|try again (in|later)|throttl|per min")
_TEMPLATE = re.compile(r"jinja|chat.?template|template.?error|raise_exception|roles must alternate")
# These come from whatever stands before the model's server, and say nothing of the request.
_GATEWAY_ERRORS = (408, 502, 503, 504, 524, 529)
_GATEWAY_TIMEOUTS = (504, 524)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|incorrect api key")
_UNSUPPORTED = re.compile(
    r"unsupported_(parameter|value)|not supported|unsupported|not permitted|unavailable now|unrecognized"
    r"|unknown.parameter|does not support|is deprecated|cannot be combined"
)
_STALE_REASONING = re.compile(r"invalid_encrypted_content|invalid .signature. in .thinking|of type .{1,2}reasoning")
# What each API's errors call a setting.
_SPELLINGS = {
    "max_tokens": "max_(output_)?tokens",
    "max_completion_tokens": "max_(completion|output)_tokens",
    "temperature": "temperature",
    "reasoning_effort": r"effort|thinking\.type|adaptive thinking",
}
# An error in a stream comes after the status, so only its type or code tells what it is.
_STATUS_OF = {
    **dict.fromkeys(("invalid_prompt", "bio_policy", "misalignment_policy_violation", "permission_error"), 400),
    **dict.fromkeys(("server_error", "api_error", "timeout_error", "overloaded_error"), 500),
    "billing_error": 402,
    "request_too_large": 413,
}


@dataclass(eq=False)
class Fault(Exception):
    """One attempt that gave no usable reply."""

    cause: str
    message: str
    passing: bool = False
    """Whether it is retried: until `tries` attempts have met it, or else for as long as the settings say."""
    delay: float | None = None
    tries: int | None = None
    may_be_billed: bool = False

    def __str__(self) -> str:
        return self.message


def classify(status: int, headers: Mapping[str, str], body: Any, model: ModelSettings, has_worked: bool) -> Fault:
    """The fault in a response. The status decides what it can; words only tell apart what shares a status."""
    error = _innermost_error(body)
    stated = _STATUS_OF.get(str(error.get("code") or error.get("type")), error.get("code"))
    if status < 300 and str(stated).isdecimal() and 400 <= int(str(stated)[:4]) < 600:
        status = int(str(stated)[:3])  # some endpoints send their errors with status 200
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
    if status == 429 or (status < 500 and (_RATE.search(text) or (status >= 400 and delay is not None))):
        return Fault("rate_limit", said, passing=True, delay=delay)
    if status in (200, 400, 422) and _OVERFLOW.search(text):
        return Fault("context_overflow", said + "".join(f" ({key}={error[key]})" for key in ("n_ctx",) if key in error))
    if status not in _GATEWAY_ERRORS and (lasting := _refused_setting(status, text, error, model)):
        return Fault(lasting[0], f"{said}\n{lasting[1]}")
    if status in (408, 409) or status >= 500:
        return Fault("server_error", said, passing=True, delay=delay, may_be_billed=status in _GATEWAY_TIMEOUTS)
    if status == 413:
        return Fault(
            "request_too_large", f"{said}\nRaise the request size that it allows, or fork to a smaller window."
        )
    if not has_worked and (status < 400 or status in (404, 405)) and (address := _likelier_address(model.url)):
        return Fault("wrong_address", f"{said}\nResume with --set model.base_url={address}")
    if status < 300 and "invalid_request" not in text:
        return Fault("bad_reply", said, passing=True, delay=delay, may_be_billed="error" not in str(body)[:200])
    advice = "\nCheck model.name, model.base_url and model.api." if status == 404 or 300 <= status < 400 else ""
    return Fault("refused", said + advice)


def rejected_generation(status: int, body: Any) -> str | None:
    """What the model wrote, if the endpoint's error is only that this was no valid call or answer, as Groq's is."""
    error = _innermost_error(body)
    is_rejected = error.get("code") in ("tool_use_failed", "json_validate_failed") or "failed_generation" in error
    return str(error.get("failed_generation") or "") if status == 400 and is_rejected else None


def _likelier_address(url: str) -> str | None:
    base, is_azure, _ = url.partition("/openai/deployments/")
    if is_azure or url.endswith(".azure.com"):
        return f"{base}/openai/v1"
    return None if re.search(r"/v\d", urlsplit(url).path) else f"{url}/v1"


def _refused_setting(status: int, text: str, error: dict[str, Any], model: ModelSettings) -> tuple[str, str] | None:
    """The cause and remedy, for an error that the same request would get again."""
    if _TEMPLATE.search(text):
        return "chat_template", (
            "The server's chat template cannot render this conversation. Give it one that takes tools "
            "(llama.cpp: --jinja --chat-template-file; vLLM: --chat-template)."
        )
    if _STALE_REASONING.search(text):
        return (
            "unsupported_parameter",
            "It refuses earlier reasoning, as after a change of account. Set 'model.strip=[reasoning]'.",
        )
    if "verified to generate reasoning summaries" in text:
        return "unsupported_parameter", "Set 'model.extra_body={reasoning: {summary: null}}'."
    if re.search(r"response_format|json_schema|json mode|(text|output_config)\.format", text) and (
        status < 500 or _UNSUPPORTED.search(text)
    ):
        return "unsupported_parameter", "Choose another model.structured_mode, such as json or md_json."
    if remedy := _setting_to_change(text, str(error.get("param")), model):
        return "unsupported_parameter", remedy
    is_about_the_cap = model.sent_cap and re.search(r"max_(completion_|new_|output_)?tokens", text)
    if 400 <= status < 500 and is_about_the_cap:
        return "output_cap", f"Lower {model.output_cap_key}."
    return None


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
        return "Set model.api=responses, or model.reasoning_effort=none."
    sent = [name for name in _SPELLINGS if getattr(model, name) is not None]
    for name in sorted([*sent, *model.extra_body], key=lambda name: name != parameter):
        if re.search(_SPELLINGS.get(name) or re.escape(name), text):
            is_renamed = name == "max_tokens" and model.chosen_api == "chat"
            swap = " Newer OpenAI models take model.max_completion_tokens." if is_renamed else ""
            return f"Set model.{name if name in sent else 'extra_body'}=null.{swap}"
    for fields, advice in (
        ("reasoning_details|reasoning_content|thinking_blocks|extra_content|reasoning", "Set 'model.strip=[{}]'."),
        ("cache_control", "Set model.cache_markers=false."),
        (r"\bstream", "Set model.stream=false."),
        ("tool_choice", "Choose another model.structured_mode."),
    ):
        if found := re.search(fields, text):
            return advice.format(found[0])
    return None
