"""Replies that came with status 200, but that the server's settings have made useless."""

import re

from simlib.models.faults import Fault
from simlib.models.messages import Json, Request
from simlib.models.replies import readable_reasoning
from simlib.models.settings import ModelSettings
from simlib.models.track_record import TrackRecord

IN_A_ROW = 3
CAUSES = ("output_cap", "content_filter", "tool_parser", "tools_ignored", "tool_choice_ignored", "broken_off")

_WHOLE = ("stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", "rejected")
_FILTERED = re.compile("filter|safety|sensitive|prohibited|recitation|blocklist|refusal")
_OUT_OF_ROOM = re.compile("length|max_|context")
_TEMPLATE_TOKEN = re.compile(
    r"<[|\uff5c]|</?[\w:]*(?:tool_?call|tool_use|function|invoke|arg_key)|\[(?:TOOL_|ARGS)|to=functions|```tool_",
    re.IGNORECASE,
)
_PARSER = (
    "Turn on the server's tool-call parser for this model's family (vLLM: --enable-auto-tool-choice "
    "--tool-call-parser; llama.cpp: --jinja)."
)
_OR_SCORE_THEM = "If the model itself is to blame, resume with --set model.check_replies=false, which scores them."


def spoiled(request: Request, reply: Json, model: ModelSettings, record: TrackRecord) -> Fault | None:
    """The fault, if this reply must not be acted on."""
    found = _cause(request, reply, model, record) if model.check_replies else None
    return found and Fault(found[0], f"{model.url}: {found[1]} {_OR_SCORE_THEM}", passing=True, tries=IN_A_ROW)


def chat_or(model: ModelSettings) -> str:
    """The start of a remedy. A server that imitates the other APIs may drop their schemas and `tool_choice`."""
    return "" if model.chosen_api == "chat" or model.is_claude or model.is_gpt else "model.api=chat, or "


def _cause(request: Request, reply: Json, model: ModelSettings, record: TrackRecord) -> tuple[str, str] | None:
    message, finish_reason = reply["message"], reply["bill"]["finish_reason"]
    text, calls = (message["content"] or "").strip(), [call["function"] for call in message.get("tool_calls", ())]
    ending = str(finish_reason).lower()
    if _FILTERED.search(ending) and not calls:
        return "content_filter", "the provider's content filter stops the replies. Relax it, or use another provider."
    if ending in ("tool_calls", "function_call") and not calls and not (request.is_typed and text):
        return "tool_parser", f"replies end for a tool call, but hold none. {_PARSER}"
    is_broken_off = ending not in _WHOLE and not _OUT_OF_ROOM.search(ending) and (finish_reason is not None or not text)
    if is_broken_off and not calls and (not text or (request.is_typed and not _is_whole_object(text))):
        return (
            "broken_off",
            f"replies break off before their answer (finish_reason {ending[:60]}). See the server's log.",
        )
    if _OUT_OF_ROOM.search(ending) and _is_lost_to_the_cap(request, text, calls, record):
        cap = f"{model.output_cap_key} ({model.sent_cap:,})" if model.sent_cap else "model.max_tokens"
        return (
            "output_cap",
            f"replies run out of room before their answer. Resume with a higher {cap}, or a longer context.",
        )
    if any(_TEMPLATE_TOKEN.search(call["name"]) for call in calls):
        return "tool_parser", f"tool names hold tokens of the chat template. {_PARSER}"
    if request.is_typed and not request.offers_tools and _is_a_call_instead(text, calls, request.tools.names):
        return (
            "tool_choice_ignored",
            f"tools are called where tool_choice forbids it. Set {chat_or(model)}model.structured_mode=tools.",
        )
    # An endpoint that rejected the model's call has parsed it, so the flaw is the model's.
    if calls or not request.offers_tools or finish_reason == "rejected":
        return None
    if _holds_a_call(text or readable_reasoning(reply) or "", request.tools.names, record):
        return "tool_parser", f"tool calls come as text. {_PARSER}"
    conversation, counted = request.visible_tokens - request.tools.tokens, reply["bill"]["prompt_tokens"]
    # Only while the tools are most of the prompt is their absence clear from its count.
    is_telling = not record.has_called_tools and request.tools.tokens > conversation
    if is_telling and counted and counted < conversation + request.tools.tokens / 5:
        return "tools_ignored", "the tools are left out of the prompt. Give the server a chat template that has them."
    return None


def _is_lost_to_the_cap(request: Request, text: str, calls: list[Json], record: TrackRecord) -> bool:
    if request.is_typed:
        return not _is_whole_object(calls[0]["arguments"] if calls else text)
    if calls:  # one that is cut off earns a tool error; only a run of them shows that the cap is too low
        is_repeated = record.cut_in_a_row[request.agent_id] >= IN_A_ROW - 1
        return is_repeated and not calls[-1]["arguments"].rstrip().endswith("}")
    # Long talk is the model's own, once it has shown that the cap leaves room for a call.
    return not text or (request.offers_tools and not record.has_called_tools)


def _is_a_call_instead(text: str, calls: list[Json], tools: list[str]) -> bool:
    """For `tool_choice: none`, llama.cpp only turns its parser off, so the call comes as text."""
    if not text:
        return bool(calls) and calls[0]["name"] in tools
    return _TEMPLATE_TOKEN.match(text) is not None and any(name in text for name in tools)


def _is_whole_object(answer: str) -> bool:
    return 0 < answer.count("{") <= answer.count("}")


def _holds_a_call(text: str, tools: list[str], record: TrackRecord) -> bool:
    """In a form that a chat template asks for. Merely naming a tool is talk."""
    name = f"(?:{'|'.join(map(re.escape, tools))})"
    if not re.search(rf"\b{name}\b", text):
        return False
    forms = [rf"""["']\w*(?:name|tool|function)["']\s*:\s*["']{name}["']""", rf"^\[{name}\("]
    # A model whose calls have been parsed before is only describing one.
    forms += [] if record.has_called_tools else [rf"\A{name}\(\{{"]
    return bool(_TEMPLATE_TOKEN.search(text) or re.search("|".join(forms), text, re.MULTILINE))
