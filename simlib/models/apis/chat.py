"""Chat completions, which is also the shape that simlib keeps."""

from collections.abc import Iterable
from typing import Any

from simlib.models.apis.fields import as_dict, as_text, body_of, dicts_in, options_of
from simlib.models.apis.prompt import CACHE_MARK, prompt_of
from simlib.models.messages import NATIVE, Json, Request, serialised
from simlib.models.settings import ModelSettings

PATH = "/chat/completions"

_SENT_IN_PIECES = ("content", "refusal", "arguments", "reasoning", "reasoning_content", "text", "summary")


def body(request: Request, model: ModelSettings) -> tuple[bytes, int]:
    is_marked = model.is_claude if model.cache_markers is None else model.cache_markers
    parts, checksum = prompt_of(request, model, list, _marked if is_marked else None)
    if request.has_system:
        parts.insert(0, serialised(_marked(request.system.data)) if is_marked else request.system.wire)
    fields = options_of(request, model) | ({"stream_options": {"include_usage": True}} if model.is_streamed else {})
    return body_of(fields, model, request.tools.wire, b"messages", parts), checksum


def _marked(message: Json) -> Json:
    block = {"type": "text", "text": message["content"], **CACHE_MARK}
    return message | {"content": [block]} if message["content"] else message


def assembled(events: Iterable[Json]) -> Json | None:
    whole: Json = {}
    choice: Json = {"message": {}}
    for event in events:
        whole |= {name: value for name, value in event.items() if value is not None}
        for piece in dicts_in(event.get("choices"))[:1]:
            _extend(choice["message"], as_dict(piece.get("delta")))
            choice |= {name: piece[name] for name in ("finish_reason", "error") if piece.get(name)}
    return whole | {"choices": [choice]} if len(choice) > 1 or whole.get("error") else None


def _extend(whole: Json, delta: Json) -> None:
    """Texts grow. So do the entries of a list, which are told apart by their index, type and id."""
    for name, value in delta.items():
        if isinstance(value, dict):
            whole[name] = as_dict(whole.get(name))
            _extend(whole[name], value)
        elif isinstance(value, list):
            entries = whole[name] = dicts_in(whole.get(name))
            for piece in dicts_in(value):
                if (begun := next((entry for entry in entries[::-1] if _continues(piece, entry)), None)) is None:
                    entries.append(begun := {})
                _extend(begun, piece)
        elif name in _SENT_IN_PIECES and isinstance(value, str):
            whole[name] = as_text(whole.get(name)) + value
        elif value not in (None, ""):
            whole[name] = value


def _continues(piece: Json, entry: Json) -> bool:
    return all(piece.get(key) in (None, "", entry.get(key)) for key in ("index", "type", "id"))


def completion(content: Any) -> Json | None:
    match content:
        case {"choices": [{"message": dict()} as choice, *_]}:
            has_failed = content.get("error") or choice.get("error") or choice.get("finish_reason") == "error"
            return None if has_failed else content | {NATIVE: []}
    return None


def usage(counts: Json) -> Json:
    return counts
