"""The context policies. Each is asked before every request, and returns the messages to send."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from simlib.core.facts import Text, facts_of
from simlib.core.wording import Wording
from simlib.models.messages import Message
from simlib.models.tokens import clip

_RECALL_SHARE = 0.25
_MOST_RECALLS = 5


@dataclass(frozen=True)
class Context:
    """What a policy is given."""

    messages: list[Message]
    """Those sent last time, and all that has come since. Return this very list to change nothing."""
    history: Sequence[Message]
    """Every message so far."""
    tokens: int
    """The size of `messages`."""
    room: int
    """The tokens that the window has for messages."""
    trim_to: float
    ask: Callable[[str, str], str]
    """Takes a system prompt and a text, and gives the reply of the agent's own model."""
    similar: Callable[[str, Sequence[Message], int], list[Message]]
    """Takes a query, messages of the history and a count, and gives those closest in meaning."""
    size: Callable[[Sequence[Message]], int]
    wording: Wording

    @property
    def is_full(self) -> bool:
        return self.tokens > self.room

    def note(self, text: str) -> Message:
        """A user message that stands for others."""
        return Message.of("user", text)

    def over(self, messages: list[Message], room: int | None = None) -> "Context":
        return replace(self, messages=messages, tokens=self.size(messages), room=room or self.room)


def keep_all(context: Context) -> list[Message]:
    return context.messages


def window(context: Context) -> list[Message]:
    """The oldest messages are dropped."""
    if not context.is_full:
        return context.messages
    notice, old = context.note(context.wording("trimmed", summary="")), _opening_note(context)
    kept = context.messages[_first_kept(context, notice.tokens) :]
    return _within_room(old if old and old.tokens <= notice.tokens else notice, kept, context.room)


def summarize(context: Context) -> list[Message]:
    """The oldest messages are replaced by the model's own summary of them."""
    if not context.is_full:
        return context.messages
    recap, old = context.note(context.wording("trimmed", summary="")), _opening_note(context)
    room = max(context.room // 4, recap.tokens)
    first = _first_kept(context, room)
    if first > (old is not None):
        past = [{"role": m.role, "content": m.content, "calls": m.calls} for m in context.messages[:first]]
        summary = context.ask(
            context.wording("summarize", words=room // 2), context.wording("transcript", messages=past)
        )
        recap = context.note(clip(context.wording("trimmed", summary=summary), room - 5))
    elif old and old.tokens <= room:
        recap = old
    return _within_room(recap, context.messages[first:], context.room)


def clear_results(context: Context) -> list[Message]:
    """The oldest tool results are emptied first. Messages are dropped only if that is not enough."""
    if not context.is_full:
        return context.messages
    messages, tokens, target = list(context.messages), context.tokens, context.room * context.trim_to
    placeholder = context.wording("cleared")
    for place, message in enumerate(messages[: _newest_turn(messages)]):
        if tokens > target and message.role == "tool" and message.seq >= 0:
            cleared = message.with_content(placeholder)
            if cleared.tokens < message.tokens:
                messages[place], tokens = cleared, tokens - message.tokens + cleared.tokens
    if tokens <= target:
        return messages
    # Stopping just under the window would mean a new prefix, and a cold cache, within a few calls.
    return window(replace(context.over(messages), tokens=context.room + 1))


def retrieve(context: Context) -> list[Message]:
    """A window, with the dropped messages that are closest in meaning brought back before each new user message."""
    if context.messages[-1].role != "user" and not context.is_full:
        return context.messages
    room = int(context.room * _RECALL_SHARE)
    kept = window(context.over([m for m in context.messages if m.recalls is None], context.room - room))
    oldest = next((message.seq for message in kept if message.seq >= 0), 0)
    # Routine results repeat word for word, and their copies would crowd out all else.
    by_text = {m.content: m for m in context.history if m.role != "assistant" and m.content}
    dropped = [message for message in by_text.values() if message.seq < oldest]
    recalled = []
    for message in context.similar(kept[-1].content, dropped, _MOST_RECALLS) if dropped else ():
        note = context.note(Text(context.wording("recalled", text=str(message.content)), facts_of(message.content)))
        if note.tokens <= room:
            note.recalls, room = message.seq, room - note.tokens
            recalled.append(note)
    place = max(_newest_turn(kept), 1)
    return [*kept[:place], *sorted(recalled, key=lambda note: note.recalls or 0), *kept[place:]]


BUILT_IN = {policy.__name__: policy for policy in (window, keep_all, summarize, clear_results, retrieve)}


def _opening_note(context: Context) -> Message | None:
    return context.messages[0] if context.messages[0].seq < 0 else None


def _newest_turn(messages: Sequence[Message]) -> int:
    return next(place for place in reversed(range(len(messages))) if messages[place].role != "tool")


def _first_kept(context: Context, note_tokens: int) -> int:
    """A call and its results stay or go together, and the newest turn always stays."""
    messages, first = context.messages, int(_opening_note(context) is not None)
    target, newest = min(context.room * context.trim_to, context.room - note_tokens), _newest_turn(messages)
    tokens = context.size(messages[first:])
    while first < newest and (tokens > target or messages[first].role == "tool"):
        tokens -= context.size(messages[first : first + 1])
        first += 1
    return first


def _within_room(note: Message, kept: list[Message], room: int) -> list[Message]:
    """One turn can be larger than the window: its longest texts are cut, or it is dropped if that is not enough.

    Its reasoning stays even past the window, since some providers refuse its results without it.
    """
    room -= note.tokens
    if sum([message.tokens for message in kept]) <= room:
        return [note, *kept]
    short = {}
    for done, message in enumerate(sorted(kept, key=lambda message: message.tokens)):
        share, short[id(message)] = room // (len(kept) - done), message
        if message.tokens > share and message.content:
            text = clip(message.content, share - message.with_content("").tokens)
            short[id(message)] = message.with_content(Text(text, facts_of(message.content)))
            short[id(message)].seq = message.seq
        room -= short[id(message)].tokens
    return [note, *(short[id(message)] for message in kept)] if room >= 0 else [note]
