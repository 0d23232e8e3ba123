"""Chat messages and requests. Each message is measured and serialised once, however often it is sent."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import orjson

from simlib.models.tokens import estimate_tokens

Json = dict[str, Any]
Work = TypeVar("Work")

REASONING_FIELDS = ("reasoning_details", "reasoning_content", "reasoning", "thinking_blocks", "extra_content")
NATIVE = "native"
"""The field of a reply that holds its `api`, its `items` in that API's form, the `tokens` of its reasoning, and the
checksum of the `prompt` to which that reasoning is bound."""
THOUGHTS = ("reasoning", "thinking", "redacted_thinking")
"""The types of those items that are reasoning."""
_FRAMING_TOKENS = 4
_NOWHERE: frozenset[object] = frozenset()
MAX_DEPTH = 100


class Shape(NamedTuple):
    """The words that ask for a typed answer."""

    explanation: str
    reminder: str


class Message:
    __slots__ = (
        *("author", "bound_to", "cached_in", "data", "reasoning_tokens", "recalls", "role", "seq", "shape", "tokens"),
        *("carried", "translated", "translated_for", "wire"),
    )

    def __init__(self, data: Json, author: str | None = None, bound_to: int | None = None) -> None:
        self.data, self.role = data, str(data["role"])
        self.author = author
        """The name of the model whose reasoning the message carries, if it has any."""
        self.seq = -1
        """Its place in the history; -1 for a note that stands for other messages."""
        self.recalls: int | None = None
        """For a note that quotes a message whole, that message's seq."""
        self.tokens = _FRAMING_TOKENS + estimate_tokens(data["content"] or "")
        for call in data.get("tool_calls", ()):
            self.tokens += _FRAMING_TOKENS + estimate_tokens(call["function"]["name"] + call["function"]["arguments"])
        reasoning = [value for _, value in self.reasoning()] if author else []
        self.reasoning_tokens = estimate_tokens(orjson.dumps(reasoning).decode()) if reasoning else 0
        """Besides `tokens`. They take room only as far as the server counts them."""
        self.bound_to = bound_to
        """The checksum of the only prompt after which its reasoning is valid, where the provider has that rule."""
        if NATIVE in data:
            self.bound_to = data[NATIVE]["prompt"]
            self.reasoning_tokens += data[NATIVE]["tokens"]
        self.shape: Shape | None = None
        """For a question that was sent with its answer's shape. It is sent so from then on, to keep the cache."""
        self.wire = self.translated = serialised(data)
        self.translated_for: object = None
        self.cached_in: frozenset[object] = _NOWHERE
        """Like the two before it, what a prompt keeps from one request to the next."""
        self.carried: dict[object, Any] | None = None
        """For a system message: see `Request.carried`."""

    @classmethod
    def of(cls, role: str, content: str) -> "Message":
        return cls({"role": role, "content": content})

    @property
    def content(self) -> str:
        return self.data["content"] or ""

    @property
    def calls(self) -> list[Json]:
        """The `name` and `arguments` of each tool call."""
        return [call["function"] for call in self.data.get("tool_calls", ())]

    def with_content(self, content: str) -> "Message":
        """Without any native items, which hold the old text."""
        changed = Message(without(self.data, [NATIVE]) | {"content": content}, self.author, self.bound_to)
        changed.shape = self.shape
        return changed

    def reasoning(self) -> list[tuple[str, Any]]:
        parts = (self.data, *self.data.get("tool_calls", ()))
        return [(name, part[name]) for part in parts for name in REASONING_FIELDS if name in part]


def serialised(data: object) -> bytes:
    return bytes(memoryview(orjson.dumps(data)))  # a copy, since orjson's own result keeps a 4 kB buffer


def without(data: Json, fields: Sequence[str]) -> Json:
    return {key: value for key, value in data.items() if key not in fields}


class ToolSpecs:
    """Tool schemas as they are sent."""

    def __init__(self, specs: Sequence[Json] = ()) -> None:
        self.specs = specs
        self.names = [spec["function"]["name"] for spec in specs]
        self.wire = orjson.dumps(specs) if specs else b""
        self.tokens = estimate_tokens(self.wire.decode())
        self._translated: dict[object, bytes] = {}

    def translated(self, translate: Callable[[Json], Json]) -> bytes:
        if self.specs and translate not in self._translated:
            self._translated[translate] = orjson.dumps([translate(spec) for spec in self.specs])
        return self._translated.get(translate, b"")


@dataclass(slots=True)
class Request:
    """All that a player sees for one reply."""

    agent_id: str
    purpose: str
    system: Message
    messages: Sequence[Message]
    tokens: int
    """The estimated size of the whole prompt."""
    tools: ToolSpecs = field(default_factory=ToolSpecs)
    options: Json = field(default_factory=dict)
    overflow_ends_run: bool = False
    is_typed: bool = False
    reasoning_tokens: int = 0
    """All the reasoning that the messages carry."""
    reasoning_share: float = 0.0
    """How much of it the server counts, and `tokens` includes. The gateway updates it from the reply."""
    thought: str | None = None
    """What can be read of the reply's reasoning. The gateway fills it in."""
    visible_tokens: int = field(init=False)

    def __post_init__(self) -> None:
        self.visible_tokens = self.tokens - round(self.reasoning_tokens * self.reasoning_share)

    @property
    def offers_tools(self) -> bool:
        return bool(self.tools.specs) and self.options.get("tool_choice") != "none"

    @property
    def has_system(self) -> bool:
        """A scaffold may send none, and then `system` is only its first message."""
        return self.system.role in ("system", "developer")

    @contextmanager
    def carried(self, begin: Callable[..., Work], *given: object) -> Iterator[tuple[Work, Sequence[Message]]]:
        """Work on the messages, and those that it has yet to take in.

        A request usually only adds to the agent's last, and then goes on from its work. Any other starts afresh.
        """
        kept = self.system.carried = self.system.carried or {}
        given_before, seen, work = kept.pop(begin, (None, [], None))  # taken out, so that no two threads share it
        seen += (added := self.messages[len(seen) :])
        if (given_before, seen) != (given, self.messages):
            work, seen, added = begin(*given), list(self.messages), self.messages
        yield work, added
        kept[begin] = given, seen, work


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested deeper than the limit of {MAX_DEPTH} levels")


def parse_json(text: str | bytes) -> Any:
    """JSON from outside that can be stored: not too deep, and with lone surrogates replaced. Raises ValueError."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        decoded = text.decode(errors="replace") if isinstance(text, bytes) else text
        try:
            lenient = json.loads(decoded, strict=False, parse_constant=lambda _: None)
            value = orjson.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))
        except RecursionError:
            raise TooDeep from None
    written = text if isinstance(text, bytes) else text.encode(errors="replace")
    if written.count(b"[") + written.count(b"{") < MAX_DEPTH:
        return value
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = (part.values() if isinstance(part, dict) else part for part in level if isinstance(part, dict | list))
        if not (level := [inner for part in nested for inner in part]):
            return value
    raise TooDeep
