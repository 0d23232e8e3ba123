"""Noticing a server that cuts prompts without saying so, which would pass for a model that forgets.

A count that looks too low is only a suspicion, since servers also leave out old reasoning and tokenize differently.
It is settled by sending the same prompt with padding: only a server that cuts gives the longer prompt no higher count.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from simlib.models.messages import Message, Request

SMALLEST_CONTEXT = 1024
"""No server runs with less, so a smaller count says nothing of a cut."""


@dataclass(frozen=True)
class _Mark:
    start: Sequence[Message]
    """The first messages, which change with every trim."""
    visible: int
    reasoning: int
    counted: int

    def added_in(self, request: Request) -> float:
        reasoning = (request.reasoning_tokens - self.reasoning) * request.reasoning_share
        return request.visible_tokens - self.visible + reasoning


class TruncationWatch:
    def __init__(self) -> None:
        self._marks: dict[tuple[object, ...], _Mark] = {}
        self._added = self._growth = 0.0
        """What has been added to prompts so far, by our count and by the server's."""
        self._highest = 0, 0
        """The highest count so far, and our estimate of that prompt."""
        self._room = 0
        """The largest count that this server has given since the run was opened."""

    def suspicion(self, request: Request, counted: int | None) -> int | None:
        """If the prompt may have been cut: the count that the server must be able to reach for it to be whole."""
        if counted is None or counted < SMALLEST_CONTEXT:
            return None
        # A cut that takes only a little shows as nothing but a usual context size, or the highest count over again.
        is_round = counted > self._room and counted.bit_count() == 1
        is_stuck = counted == self._highest[0] and abs(request.visible_tokens - self._highest[1]) > 50
        if mark := self._extended_mark(request):
            growth, reasoning = counted - mark.counted, request.reasoning_tokens - mark.reasoning
            visible = request.visible_tokens - mark.visible
            most = mark.counted + visible * 1.5 + reasoning
            # A count that has never grown, and is too high for a cut prompt, is a proxy's constant.
            if self._growth == 0 and growth == 0 and counted >= request.tokens:
                return None
            is_low = growth < max(mark.added_in(request) / 2 - 10, 1)
            usual = (visible + reasoning) * (self._growth / self._added if self._growth else 1)
            is_round &= growth < usual or not self._growth  # at first, nothing is known of what is usual
            is_stuck &= growth < usual * 0.8
        else:
            most, is_low = request.tokens, counted < (request.visible_tokens - request.tools.tokens) / 2
            is_stuck &= self._growth > 0
        needed = max(round(most), counted + 50)
        return needed if (is_low or is_round or is_stuck) and needed > self._room else None

    def note(self, request: Request, counted: int | None) -> None:
        """For each reply that is acted on, replayed ones too."""
        if counted is not None and counted > self._highest[0]:
            self._highest = counted, request.visible_tokens
        if counted is not None and request.purpose not in ("probe", "summary", "probe_summary"):
            if (mark := self._extended_mark(request)) and counted > mark.counted:
                self._added, self._growth = self._added + mark.added_in(request), self._growth + counted - mark.counted
            now = _Mark(request.messages[:2], request.visible_tokens, request.reasoning_tokens, counted)
            self._marks[_shape(request)] = now

    def has_room_for(self, counted: int | None) -> None:
        self._room = max(self._room, counted or 0)

    def _extended_mark(self, request: Request) -> _Mark | None:
        """An earlier request that this one only adds to."""
        mark = self._marks.get(_shape(request))
        has_same_start = mark is not None and mark.start == request.messages[: len(mark.start)]
        return mark if mark and has_same_start and mark.visible < request.visible_tokens else None


def padded(request: Request, tokens: int) -> Request:
    last = request.messages[-1]
    longer = last.with_content(last.content + " and" * tokens)
    messages = [*request.messages[:-1], longer]
    return replace(request, purpose="size_check", messages=messages, tokens=request.tokens + tokens)


def _shape(request: Request) -> tuple[object, ...]:
    """Servers count tools and schemas in their own ways, so only requests that share them are compared."""
    return request.agent_id, request.system.wire, request.tools.wire, repr(request.options)
