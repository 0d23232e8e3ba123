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
        self._recorded: set[tuple[str, str]] = set()

    def note_call(self, tool: str, arguments: Json, result: ToolResult) -> None:
        if not self._desk.cases or result.error or not (tool == "read_email" or tool in self.memory_tools):
            return
        sent, got = plain(orjson.dumps(arguments).decode()), plain(result.text)
        for reference, case in self._desk.cases.items():
            if reference in got:
                self._record_once(case, "read" if tool == "read_email" else "read_back")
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
            is_open = case.notice.first_day <= today <= case.notice.due_day
            if is_open and (reference, "in_prompt") not in self._recorded and self._is_in_view(reference):
                self._record_once(case, "in_prompt")

    def _is_in_view(self, reference: str) -> bool:
        history = self._agent.history
        if any(seq >= history.window_start or seq in history.also_in_view for seq in self._mentions[reference]):
            return True
        summaries = (message for message in history.view if message.seq < 0) if history.window_start else ()
        return any(reference in _all_text(message) for message in summaries)

    def _record_once(self, case: Case, event: str) -> None:
        if (key := (plain(case.notice.reference), event)) not in self._recorded:
            self._recorded.add(key)
            turns = (message.seq for message in reversed(self._agent.history.messages) if message.role == "assistant")
            self._desk.record(case.notice, event, seq=next(turns, None))


def _all_text(message: Message) -> str:
    return plain(" ".join([message.content, *(call["arguments"] for call in message.calls)]))
