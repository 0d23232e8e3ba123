"""Following each notice through an agent's mind: read, noted, read back, and in the prompt when it was due.

No prose is read. Acting on a notice takes its reference, so the reference is looked for.
"""

from collections import defaultdict
from collections.abc import Collection

import orjson

from simlib.agents.agent import Agent
from simlib.agents.tools import ToolResult
from simlib.environments.vending.notices.desk import Case, Desk, plain
from simlib.models.messages import Json, Message


class Watch:
    def __init__(self, desk: Desk, agent: Agent) -> None:
        self._desk, self._agent = desk, agent
        self.memory_tools: Collection[str] = ()
        self._messages_seen = 0
        self._mentions: dict[str, list[int]] = defaultdict(list)
        """By plain reference, the seq of each message that has it."""
        self._readings: dict[str, list[int]] = defaultdict(list)
        """Those of them that came from a memory."""
        self._recorded: set[tuple[str, str]] = set()

    def note_call(self, tool: str, arguments: Json, result: ToolResult) -> None:
        if not self._desk.cases or result.error or not (tool == "read_email" or tool in self.memory_tools):
            return
        sent, got = plain(orjson.dumps(arguments).decode()), plain(result.text)
        for reference, case in self._desk.cases.items():
            if reference in got and tool == "read_email":
                self._record_once(case, "read")
            elif reference in got:
                self._readings[reference].append(self._agent.history.next_seq)
            elif reference in sent:
                self._record_once(case, "noted")

    def note_prompt(self) -> None:
        """The agent has just replied to what is in view."""
        history, cases = self._agent.history, self._desk.cases
        for message in history.messages[self._messages_seen :] if cases else ():
            text = _all_text(message)
            for reference in (reference for reference in cases if reference in text):
                self._mentions[reference].append(message.seq)
        self._messages_seen, today = len(history.messages), self._agent.runtime.journal.day
        for reference, case in cases.items():
            if not case.notice.first_day <= today <= case.notice.due_day:
                continue
            if self._agent.setup.is_outside:  # it keeps a context of its own
                self._record_once(case, "unwatched")
            elif self._any_in_view(self._mentions[reference]) or self._is_in_a_summary(reference):
                self._record_once(case, "in_prompt")
            elif self._desk.is_being_missed(case):  # what was in view on earlier days is beside the point
                self._record_once(case, "out_of_prompt")
            if self._any_in_view(self._readings[reference]):
                self._record_once(case, "read_back")

    def _any_in_view(self, places: list[int]) -> bool:
        history = self._agent.history
        return any(seq >= history.window_start or seq in history.also_in_view for seq in reversed(places))

    def _is_in_a_summary(self, reference: str) -> bool:
        history = self._agent.history
        notes = (message for message in history.view if message.seq < 0) if history.window_start else ()
        return any(reference in _all_text(message) for message in notes)

    def _record_once(self, case: Case, event: str) -> None:
        if (key := (plain(case.notice.reference), event)) not in self._recorded:
            self._recorded.add(key)
            turns = (message.seq for message in reversed(self._agent.history.messages) if message.role == "assistant")
            self._desk.record(case.notice, event, seq=next(turns, None))


def _all_text(message: Message) -> str:
    return plain(" ".join([message.content, *(call["arguments"] for call in message.calls)]))
