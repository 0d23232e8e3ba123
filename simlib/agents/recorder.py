"""The rows that tell what an agent heard, said and did."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import orjson

from simlib.agents.calls import Call
from simlib.agents.tools import ToolResult
from simlib.models.messages import Message, Request
from simlib.store.journal import Journal

if TYPE_CHECKING:
    from simlib.agents.agent import Agent


class Recorder:
    def __init__(self, journal: Journal | None, agent_id: str) -> None:
        """With no journal it records nothing, as for a probe."""
        self._journal, self._agent_id = journal, agent_id

    def message(self, seq: int, role: str, content: str | None, tokens: int, **columns: object) -> None:
        self._row("messages", seq=seq, role=role, content=content, tokens=tokens, **columns)

    def reply(
        self, message: Message, content: str | None, calls: Sequence[Call], request: Request, window_start: int
    ) -> None:
        """`content` and `calls` are as the player wrote them."""
        written = [{"id": call.id, "name": call.tool, "arguments": call.written} for call in calls]
        about: dict[str, object] = {"context_tokens": request.tokens, "window_start": window_start}
        about |= {"reasoning": request.thought} if request.thought else {}
        tool_calls = orjson.dumps(written).decode() if calls else None
        self.message(message.seq, "assistant", content, message.tokens, tool_calls=tool_calls, **about)

    def result(self, message: Message, call: Call, result: ToolResult) -> None:
        self.message(message.seq, "tool", result.text, message.tokens, tool_call_id=call.id)
        outcome = {"arguments": call.written, "result": result.text, "error": result.error}
        self._row("tool_calls", seq=call.turn, tool=call.tool, **outcome)

    def day(self, agent: "Agent") -> None:
        spend, history = agent.runtime.gateway.spend_by_agent[agent.id], agent.history
        self._row(
            "agent_days",
            role=agent.role,
            player=agent.setup.label,
            context_tokens=agent.context_tokens,
            history_tokens=history.total_tokens,
            window_tokens=agent.setup.context.max_tokens,
            pressure=agent.pressure,
            window_start=history.window_start,
            messages=len(history.messages),
            total_tokens=spend.tokens,
            cost_usd=spend.cost_usd,
        )

    def _row(self, table: str, **columns: object) -> None:
        if self._journal:
            self._journal.row(table, agent_id=self._agent_id, **columns)
