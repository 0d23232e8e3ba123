"""Keeping one agent's view within its window, by whichever policy it has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from simlib.agents.history import History
from simlib.agents.own_policy import apply_own_policy
from simlib.agents.policies import BUILT_IN, Context
from simlib.agents.runtime import Runtime
from simlib.agents.settings import ContextSettings
from simlib.memory.index import Similarity
from simlib.models.messages import Json, Message
from simlib.store.journal import digest


class ContextKeeper:
    def __init__(self, runtime: Runtime, agent_id: str, history: History, purpose: str = "context") -> None:
        """Probes have a `purpose` of their own, so that they shift none of the agent's journal entries."""
        self._runtime, self._agent_id, self._history, self._purpose = runtime, agent_id, history, purpose
        self._search = Similarity(runtime.embedding_model, runtime.journal, agent_id)
        self._fitted: object = None

    def for_probe(self, history: History) -> "ContextKeeper":
        twin = ContextKeeper(self._runtime, self._agent_id, history, "probe_context")
        twin._search = self._search
        return twin

    def fit(self, settings: ContextSettings, room: int, ask: Callable[[str, str], str]) -> list[Message]:
        """Bring the view within `room` tokens. Returns the notes that this added to it."""
        history = self._history
        # The turn of an outside player is begun again for each move, but only once in a replay.
        if self._fitted == (state := (len(history.messages), room, settings)):
            return []
        self._fitted = state
        context = Context(
            history.view,
            history.messages,
            history.view_size,
            room,
            settings.trim_to,
            ask,
            partial(self._similar, partial(self._search.journalled, f"{self._purpose}_search")),
            self._size,
            self._runtime.wording,
        )
        if settings.policy in BUILT_IN:
            view = BUILT_IN[settings.policy](context)
        else:
            context = replace(context, similar=partial(self._similar, self._search.nearest))
            view = apply_own_policy(partial(self._runtime.code, settings.policy), context, self._journalled)
        if view is history.view:
            return []
        before, plain = {id(message) for message in history.view}, self._runtime.wording("trimmed", summary="")
        history.show(view)
        return [m for m in view if m.seq < 0 and m.role == "user" and id(m) not in before and m.content != plain]

    def _size(self, messages: Sequence[Message]) -> int:
        reasoning = sum([message.reasoning_tokens for message in messages])
        return sum([message.tokens for message in messages]) + self._history.counted(reasoning)

    def _similar(
        self, nearest: Callable[..., list[str]], query: str, messages: Sequence[Message], count: int
    ) -> list[Message]:
        by_id = {str(message.seq): message for message in messages if message.seq >= 0 and message.content}
        return [by_id[id] for id in nearest({id: message.content for id, message in by_id.items()}, query, count)]

    def _journalled(self, choose: Callable[[], Json]) -> Json:
        seen = digest(self._history.view[-1].wire)
        return dict(self._runtime.journal.input(self._agent_id, self._purpose, seen, choose)["value"])
