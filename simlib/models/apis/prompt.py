"""What all APIs share in making a prompt: roles that alternate, reasoning that is still valid, and cache marks."""

from collections.abc import Callable, Sequence
from zlib import crc32

import orjson

from simlib.models.messages import NATIVE, REASONING_FIELDS, Json, Message, Request, serialised, without
from simlib.models.settings import ModelSettings

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
BETWEEN_MESSAGES = "\n\n---\n\n"
# Some chat templates want a turn of each role between two of the other's, and count no tool call or result as one.
ASSISTANT_GAP = {"role": "assistant", "content": "(waiting)"}
USER_GAP = {"role": "user", "content": "(continue)"}

Translate = Callable[[Sequence[Json]], list[Json]]
Mark = Callable[[Json], Json]
Sent = tuple[list[bytes], int]
"""The messages after the system prompt, in one API's form; and the checksum of the whole prompt."""


def prompt_of(request: Request, model: ModelSettings, translate: Translate, mark: Mark | None = None) -> Sent:
    opening = [] if request.has_system else [request.system]
    with request.carried(_Prompt, model, translate, checksum_of_start(request), opening) as (prompt, added):
        prompt.extend(added)
        return prompt.sent(mark, str(request.options.get("tool_choice")))


def checksum_of_start(request: Request) -> int:
    """Of the system prompt and the tools."""
    return crc32(request.tools.wire, crc32(request.system.wire if request.has_system else b""))


class _Prompt:
    """It grows with the agent's history. Each turn is translated once, and kept with its last message."""

    def __init__(self, model: ModelSettings, translate: Translate, start: int, opening: list[Message]) -> None:
        self._model, self._translate, self._start = model, translate, start
        self._form = (model.chosen_api, model.name, model.needs_strict_turns, *model.strip)
        self._parts: list[bytes] = []
        """Up to the model's last turn, like the checksum."""
        self._checksum = start
        self._heard: list[Message] = []
        """All that has come since."""
        self._ends: list[tuple[int, Message]] = []
        """The parts at which a request may have ended."""
        self._explained: set[str] = set()
        self.extend(opening)

    def extend(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if message.role != "assistant":
                self._heard.append(message)
                continue
            self._add(self._heard_part() if self._heard else serialised(self._translate([USER_GAP]))[1:-1])
            if self._heard:
                self._ends.append((len(self._parts) - 1, last := self._heard[-1]))
                self._explained |= {last.shape.reminder} if last.shape else set()
            self._heard = []
            self._add(self._said_part(message))

    def sent(self, mark: Mark | None, tool_choice: str) -> Sent:
        """The last mark writes the cache. The others stand where earlier requests ended, so that they read it."""
        parts, checksum, latest = list(self._parts), self._checksum, self._ends[-2:]
        if self._heard:
            latest = [*self._ends[-1:], (len(parts), self._heard[-1])]
            parts.append(self._heard_part())
            checksum = crc32(parts[-1], checksum)
        if mark:
            cache = self._start, tool_choice  # Claude keeps a cache for each tool_choice
            if not any(cache in message.cached_in for _, message in latest):
                latest += [end for end in reversed(self._ends) if cache in end[1].cached_in][:1]
            for place, message in latest:
                *items, last = orjson.loads(b"[%b]" % parts[place])
                parts[place] = orjson.dumps([*items, mark(last)])[1:-1]
                message.cached_in |= {cache}
        return parts, checksum

    def _add(self, part: bytes) -> None:
        self._parts.append(part)
        self._checksum = crc32(part, self._checksum)

    def _heard_part(self) -> bytes:
        *earlier, last = self._heard
        shape = ""
        if last.shape:  # spelled out once in a prompt, and named after that
            shape = last.shape.reminder if last.shape.reminder in self._explained else last.shape.explanation
        if last.translated_for != (key := (self._form, earlier, shape)):
            asked = last.data | {"content": f"{last.content}\n\n{shape}"} if shape else last.data
            self._keep(last, key, self._alternating([*(message.data for message in earlier), asked]))
        return last.translated

    def _said_part(self, message: Message) -> bytes:
        """Claude refuses reasoning whose prompt has since changed, and OpenAI drops it."""
        is_valid = message.bound_to in (None, self._checksum)
        if message.translated_for != (key := (self._form, is_valid)):
            self._keep(message, key, [self._sendable(message, is_valid)])
        return message.translated

    def _keep(self, message: Message, key: object, messages: list[Json]) -> None:
        items = self._translate(messages)
        message.translated = message.wire if items == [message.data] else serialised(items)[1:-1]
        message.translated_for = key

    def _alternating(self, heard: list[Json]) -> list[Json]:
        turns = heard[:1]
        for message in heard[1:]:
            roles = turns[-1]["role"], message["role"]
            if roles == ("user", "user"):
                turns[-1] = message | {"content": f"{turns[-1]['content']}{BETWEEN_MESSAGES}{message['content']}"}
            else:
                needs_gap = roles == ("tool", "user") and self._model.needs_strict_turns
                turns += [ASSISTANT_GAP, message] if needs_gap else [message]
        return turns

    def _sendable(self, message: Message, is_valid: bool) -> Json:
        """Reasoning goes back only to the model and the API that it came from."""
        model, native = self._model, message.data.get(NATIVE, {})
        is_own = message.author == model.name and native.get("api", "chat") == model.chosen_api
        dropped = (NATIVE, *(model.strip if is_own and is_valid else REASONING_FIELDS))
        data = without(message.data, dropped)
        if "tool_calls" in data:
            data["tool_calls"] = [without(call, dropped) for call in data["tool_calls"]]
        if is_own and native.get("items"):
            data[NATIVE] = {"items": native["items"], "is_valid": "reasoning" not in dropped}
        return data
