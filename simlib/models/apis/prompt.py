"""What all APIs share in making a prompt: roles that alternate, reasoning that is still valid, and cache marks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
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


class _Progress(NamedTuple):
    """A prompt up to the model's last turn. The agent's next one usually starts the same, and goes on from here."""

    form: object
    messages: list[Message]
    parts: list[bytes]
    ends: list[tuple[int, Message]]
    explained: frozenset[str]
    checksum: int


class Prompt:
    """A request's messages in one API's form. Each turn is translated once, and kept with its last message."""

    def __init__(self, request: Request, model: ModelSettings, translate: Translate) -> None:
        self._model, self._translate = model, translate
        self._form = (model.chosen_api, model.name, model.needs_strict_turns, *model.strip)
        has_system = request.system.role in ("system", "developer")  # a scaffold may send none
        self.system = request.system if has_system else None
        self.start = self.checksum = crc32(request.tools.wire, crc32(self.system.wire if self.system else b""))
        """Of the tools and the system prompt; and of the whole prompt."""
        self.parts: list[bytes] = []
        self._ends: list[tuple[int, Message]] = []
        self._explained: frozenset[str] = frozenset()
        messages = list(request.messages) if has_system else [request.system, *request.messages]
        form, done, before = (self._form, self.start), 0, request.system.progress
        if before and before.form == form and before.messages == messages[: len(before.messages)]:
            done, self.parts, self._ends = len(before.messages), list(before.parts), list(before.ends)
            self._explained, self.checksum = before.explained, before.checksum
        for place, message in enumerate(messages[done:], done):
            if message.role == "assistant":
                self._add_heard(messages[done:place])
                self._add_said(message)
                done = place + 1
        request.system.progress = _Progress(
            form, messages[:done], list(self.parts), list(self._ends), self._explained, self.checksum
        )
        if messages[done:]:
            self._add_heard(messages[done:])

    def mark_for_cache(self, request: Request, mark: Callable[[Json], Json]) -> None:
        """The last mark writes the cache. The others stand where earlier requests ended, so that they read it."""
        cache = self.start, str(request.options.get("tool_choice"))  # Claude keeps a cache for each tool_choice
        latest = self._ends[-2:]
        if not any(cache in message.cached_in for _, message in latest):
            latest += [end for end in self._ends[-3::-1] if cache in end[1].cached_in][:1]
        for place, message in latest:
            *items, last = orjson.loads(b"[%b]" % self.parts[place])
            self.parts[place] = orjson.dumps([*items, mark(last)])[1:-1]
            message.cached_in |= {cache}

    def _add_heard(self, heard: list[Message]) -> None:
        """All that came between two of the model's turns."""
        if not heard:
            return self._add(serialised(self._translate([USER_GAP]))[1:-1])
        last, shape = heard.pop(), ""
        if last.shape:  # spelled out once in a prompt, and named after that
            shape = last.shape.reminder if last.shape.reminder in self._explained else last.shape.explanation
            self._explained |= {last.shape.reminder}
        if last.translated_for != (key := (self._form, heard, shape)):
            asked = last.data | {"content": f"{last.content}\n\n{shape}"} if shape else last.data
            self._keep(last, key, self._alternating([*(message.data for message in heard), asked]))
        self._ends.append((len(self.parts), last))
        self._add(last.translated)

    def _add_said(self, message: Message) -> None:
        """Claude refuses reasoning whose prompt has since changed, and OpenAI drops it."""
        is_valid = message.bound_to in (None, self.checksum)
        if message.translated_for != (key := (self._form, is_valid)):
            self._keep(message, key, [self._sendable(message, is_valid)])
        self._add(message.translated)

    def _add(self, part: bytes) -> None:
        self.parts.append(part)
        self.checksum = crc32(part, self.checksum)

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
