"""Noticing a server that cuts prompts without saying so, which would pass for a model that forgets."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from simlib.models.messages import Message, Request

# No server runs with less context, so a smaller count that has never grown is a proxy's placeholder.
_SMALLEST_CONTEXT = 1024
_CLEAR_GROWTH = 60
_AUTHOR = attrgetter("author")


@dataclass
class _Mark:
    start: Sequence[Message]
    """The first messages, which change with every trim."""
    sent: int
    reported: int


class TruncationWatch:
    def __init__(self) -> None:
        self._marks: dict[tuple[str, str, bytes], _Mark] = {}
        self._counts_grow = False

    def was_cut(self, request: Request, reported: int | None) -> bool:
        if reported is None:
            return False
        # Without the tool schemas, which providers count in different ways.
        sent = request.system.tokens + sum([message.tokens for message in request.messages])
        is_a_real_count = self._counts_grow or reported >= _SMALLEST_CONTEXT
        return self._has_stalled(request, sent, reported) or (is_a_real_count and reported < min(sent / 2, sent - 300))

    def _has_stalled(self, request: Request, sent: int, reported: int) -> bool:
        """A prompt that extends an earlier one must be counted as longer, whatever the tokenizer."""
        key = request.agent_id, request.purpose, request.tools.wire + repr(request.options).encode()
        mark, now = self._marks.get(key), _Mark(request.messages[:2], sent, reported)
        # Probes and summaries stand alone, and a provider may drop old reasoning from its count.
        if request.purpose in ("probe", "summary") or any(map(_AUTHOR, request.messages)):
            return False
        if mark is None or mark.start != now.start or sent < mark.sent:
            self._marks[key] = now
        elif sent - mark.sent >= _CLEAR_GROWTH:
            if reported - mark.reported < (sent - mark.sent) * 0.3:
                return self._counts_grow
            self._marks[key], self._counts_grow = now, True
        return False
