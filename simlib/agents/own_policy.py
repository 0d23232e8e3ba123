"""A user's context policy. Its choices are journalled, and made into a conversation that endpoints accept."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from simlib.agents.policies import Context, window
from simlib.models.messages import Json, Message

Journalled = Callable[[Callable[[], Json]], Json]


class _NeedsTheModel(BaseException):
    """The policy has asked something new. It is run again once the answer is known."""


def apply_own_policy(policy: Callable[[], Any], context: Context, journalled: Journalled) -> list[Message]:
    """Model calls are made here and not inside the policy, so that a replay can repeat them without it."""
    answers: list[str] = []
    while "ask" in (choice := journalled(lambda: _choice(policy(), context, answers))):
        answers.append(context.ask(*choice["ask"]))
    messages = context.messages if choice["keep"] is None else _sendable(_decoded(choice["keep"], context), context)
    return window(context if messages is context.messages else context.over(messages))


def _choice(policy: Callable[[Context], Any], context: Context, answers: Sequence[str]) -> Json:
    known = iter(answers)

    def ask(system: str, text: str) -> str:
        if (answer := next(known, None)) is None:
            raise _NeedsTheModel(str(system), str(text))
        return answer

    try:
        kept = policy(replace(context, messages=list(context.messages), ask=ask))
    except _NeedsTheModel as question:
        return {"ask": question.args}
    if not isinstance(kept, Sequence) or not all(isinstance(message, Message) for message in kept):
        raise TypeError("A context policy must return a list of the messages that it was given, or of its notes.")
    return {"keep": None if list(kept) == context.messages else _encoded(kept, context)}


def _encoded(kept: Sequence[Message], context: Context) -> list[Any]:
    """Spans of the messages in view, seqs of the history, and new messages."""
    places = {id(message): place for place, message in enumerate(context.messages)}
    parts: list[Any] = []
    for message in kept:
        if (place := places.get(id(message))) is None:
            new = {"data": message.data, "author": message.author, "bound_to": message.bound_to}
            parts.append(message.seq if message.seq >= 0 else new)
        elif parts and isinstance(parts[-1], list) and parts[-1][1] == place:
            parts[-1][1] += 1
        else:
            parts.append([place, place + 1])
    return parts


def _decoded(parts: list[Any], context: Context) -> list[Message]:
    by_seq = {m.seq: m for m in context.history} if any(isinstance(part, int) for part in parts) else {}
    messages: list[Message] = []
    for part in parts:
        if isinstance(part, list):
            messages += context.messages[part[0] : part[1]]
        else:
            messages.append(by_seq[part] if isinstance(part, int) else Message(**part))
    return messages


def _sendable(messages: list[Message], context: Context) -> list[Message]:
    """A call goes only with all its results, the newest turn is always there, and a user message comes first."""
    *_, newest = _turns(context.messages)
    turns = [turn for turn in _turns(list(dict.fromkeys(messages))) if _is_whole(turn)]
    if not any(_ids(turn) == _ids(newest) for turn in turns):
        turns.append(newest)
    kept = [message for turn in turns for message in turn]
    return kept if kept[0].role == "user" else [context.note(context.wording("trimmed", summary="")), *kept]


def _turns(messages: Sequence[Message]) -> list[list[Message]]:
    turns: list[list[Message]] = []
    for message in messages:
        if message.role != "tool":
            turns.append([message])
        elif turns and message.data["tool_call_id"] in _ids(turns[-1]):
            turns[-1].append(message)
    return turns


def _ids(turn: list[Message]) -> list[object]:
    return [call["id"] for call in turn[0].data.get("tool_calls", ())] or [id(turn[0])]


def _is_whole(turn: list[Message]) -> bool:
    return len(turn) == 1 + len(turn[0].calls)
