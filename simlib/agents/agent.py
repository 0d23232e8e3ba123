"""The one agent loop."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

import orjson

from simlib.agents.calls import Call, admit
from simlib.agents.history import History, prompt
from simlib.agents.players import Player, say
from simlib.agents.runtime import Runtime
from simlib.agents.settings import Casting
from simlib.errors import InputError
from simlib.models.messages import Json, Message, Request, ToolSpecs
from simlib.models.structured import Answer, schema_tokens
from simlib.models.tokens import clip
from simlib.tools import ToolResult

MIN_HISTORY_TOKENS = 300
_NO_TOOLS = ToolSpecs()

Execute = Callable[[str, Json], ToolResult]


@dataclass(slots=True)
class Decision(Generic[Answer]):
    """A typed answer, and the state of the context in which it was given."""

    value: Answer | None
    """None if the reply did not have the right shape."""
    text: str
    seq: int
    context_tokens: int
    window_start: int
    pressure: float


def _refuse(tool: str, arguments: Json) -> ToolResult:
    return ToolResult.refusal("Tools cannot be used now.")


class Agent:
    """A history, tools and a player. Call `cast` before use."""

    casting: Casting
    player: Player
    system: Message

    def __init__(
        self,
        runtime: Runtime,
        id: str,
        role: str,
        specs: Sequence[Json],
        execute: Execute,
        history: History | None = None,
    ) -> None:
        self.runtime, self.id, self.role = runtime, id, role
        self.tools, self._execute = ToolSpecs(specs), execute
        self.history = history or History()
        self.context_tokens: int | None = None
        """The size of the last prompt sent."""
        self.hallucinations = 0
        self.original = self
        """For a scratch copy, the agent that it was made from."""
        self.pending: deque[Call] = deque()
        self._held_notices: list[str] = []

    def cast(self, casting: Casting, system: str, scripted: Callable[[], Player]) -> None:
        """Set or change who plays, the window and the system prompt."""
        before: Casting | None = getattr(self, "casting", None)
        if before is None or (before.model, before.player) != (casting.model, casting.player):
            self.player = self.runtime.player(casting, scripted)
        if before and before.label != casting.label:
            self.history.reasoning_share = 0  # reasoning goes back only to the model that wrote it
        if before and before.context != casting.context and casting.context.policy != "summarize":
            self.history.show_all()
        self.casting = casting
        if before is None or system != self.system.content:
            self.system = Message.of("system", system)
            self._record(self.history.take_seq(), "system", system, self.system.tokens)
        needed = self.system.tokens + self.tools.tokens + MIN_HISTORY_TOKENS
        if casting.context.policy != "keep_all" and casting.context.max_tokens < needed:
            raise InputError(
                f"context.max_tokens: {self.id} needs at least {needed:,} tokens for its system prompt, its tools and "
                f"a short history, not {casting.context.max_tokens:,}."
            )

    @property
    def is_scratch(self) -> bool:
        return self.original is not self

    @property
    def pressure(self) -> float:
        """All that the agent has seen, as a share of its window."""
        history = self.history
        seen = self.system.tokens + self.tools.tokens + history.total_tokens + history.counted(history.total_reasoning)
        return round(seen / self.casting.context.max_tokens, 4)

    def tell(self, text: str) -> int:
        """Add a user message and return its seq. It waits if calls are open, since their results must come first."""
        if self.pending:
            self._held_notices.append(text)
            return self.history.next_seq + len(self.pending) + len(self._held_notices) - 1
        return self._append(Message.of("user", text))

    def step(self, purpose: str = "turn") -> bool:
        """Run the next tool call, asking the player for more if none is open. False if it made no call."""
        if not self.pending:
            self._take_turn(self._request(purpose, self.tools))
            if not self.pending:
                return False
        call = self.pending[0]
        if call.arguments is None:
            result = ToolResult.refusal("The arguments were not a complete JSON object, so nothing was done.")
        else:
            result = self._execute(call.tool, call.arguments)
        self._answer(result)
        return True

    def work(self, max_turns: int, purpose: str = "turn") -> bool:
        """Take turns until one makes no call. False if they ran out first."""
        for _ in range(max_turns):
            if not self.step(purpose):
                return True
            while self.pending:
                self.step()
        return False

    def refuse_open_calls(self, reason: str) -> None:
        while self.pending:
            self._answer(ToolResult.refusal(reason))

    def chat(self, text: str) -> str:
        """A reply in words alone."""
        self.tell(text)
        request = self._request("chat", self.tools)
        request.options = {"tool_choice": "none"} if self.tools.specs else {}
        reply = self._take_turn(request)
        self.refuse_open_calls("Tools cannot be used while answering a question.")
        return reply

    def decide(self, question: str, schema: type[Answer], purpose: str, tool_turns: int = 0) -> Decision[Answer]:
        """Up to `tool_turns` turns with tools, then one typed answer."""
        self.tell(question)
        if tool_turns:
            self.work(tool_turns, "probe" if self.is_scratch else "turn")
            self.tell(prompt("answer_now", question=question))
        request = self._request(purpose, _NO_TOOLS, reserve=schema_tokens(schema))
        window_start = self.history.window_start
        value, text, request.tokens = self.player.answer(request, schema)
        pressure = self.pressure
        self._add_reply(say(text), request)
        return Decision(value, text, self.history.next_seq - 1, request.tokens, window_start, pressure)

    def moment(self) -> Decision[Any]:
        """The state of the context at the turn whose calls are being run."""
        seq = self.pending[0].turn
        return Decision(None, "", seq, self.context_tokens or 0, self.history.window_start, self.pressure)

    def scratch_copy(self, execute: Execute | None = None, history: History | None = None) -> "Agent":
        """A twin for probes. Nothing that it hears or says is recorded, or reaches this agent."""
        twin = Agent(self.runtime, self.id, self.role, (), execute or _refuse, history or self.history.scratch_copy())
        # A large trim or a summary made for the probe would change the very context that it measures.
        policy = "keep_all" if self.casting.context.policy == "keep_all" else "window"
        context = self.casting.context.model_copy(update={"policy": policy, "trim_to": 1.0})
        twin.casting = Casting(self.casting.model, self.casting.player, context)
        twin.player, twin.system, twin.tools, twin.original = self.player, self.system, self.tools, self
        twin.pending = deque(self.pending)
        twin.refuse_open_calls("Not run yet.")
        return twin

    def end_day(self) -> None:
        spend = self.runtime.gateway.spend_by_agent[self.id]
        self.runtime.journal.row(
            "agent_days",
            agent_id=self.id,
            role=self.role,
            player=self.casting.label,
            context_tokens=self.context_tokens,
            history_tokens=self.history.total_tokens,
            window_tokens=self.casting.context.max_tokens,
            pressure=self.pressure,
            window_start=self.history.window_start,
            messages=len(self.history.messages),
            total_tokens=spend.tokens,
            cost_usd=spend.cost_usd,
            hallucinations=self.hallucinations,
        )

    def _request(self, purpose: str, tools: ToolSpecs, reserve: int = 0) -> Request:
        context, history = self.casting.context, self.history
        fixed = self.system.tokens + tools.tokens
        history.fit(context, context.max_tokens - fixed - reserve, self._summarize)
        return Request(
            self.id,
            purpose,
            self.system,
            history.view,
            fixed + history.view_tokens + history.counted(history.view_reasoning),
            tools,
            overflow_ends_run=context.policy == "keep_all",
            reasoning_tokens=history.view_reasoning,
            reasoning_share=history.reasoning_share,
        )

    def _take_turn(self, request: Request) -> str:
        reply = self.player.reply(request)
        self.history.reasoning_share = request.reasoning_share
        self.pending.extend(self._add_reply(reply, request))
        return reply["content"] or ""

    def _add_reply(self, reply: Json, request: Request) -> list[Call]:
        window_start, self.context_tokens = self.history.window_start, request.tokens
        message, calls = admit(reply, self.history, self.casting.label)
        self.history.append(message)
        if self.casting.model is None and not self.is_scratch:
            self.runtime.gateway.output_tokens[self.id] += message.tokens
        written = [{"id": call.id, "name": call.tool, "arguments": call.written} for call in calls]
        self._record(
            message.seq,
            "assistant",
            reply["content"],
            message.tokens,
            tool_calls=orjson.dumps(written).decode() if calls else None,
            context_tokens=request.tokens,
            window_start=window_start,
        )
        return calls

    def _answer(self, result: ToolResult) -> None:
        call = self.pending.popleft()
        self._append(Message({"role": "tool", "tool_call_id": call.id, "content": result.text}), tool_call_id=call.id)
        if not self.is_scratch:
            outcome = {"arguments": call.written, "result": result.text, "error": result.error}
            self.runtime.journal.row("tool_calls", agent_id=self.id, seq=call.turn, tool=call.tool, **outcome)
        while self._held_notices and not self.pending:
            self.tell(self._held_notices.pop(0))

    def _append(self, message: Message, **columns: object) -> int:
        self.history.append(message)
        self._record(message.seq, message.data["role"], message.data["content"], message.tokens, **columns)
        return message.seq

    def _record(self, seq: int, role: str, content: str | None, tokens: int, **columns: object) -> None:
        if not self.is_scratch:
            self.runtime.journal.row(
                "messages", agent_id=self.id, seq=seq, role=role, content=content, tokens=tokens, **columns
            )

    def _summarize(self, dropped: Sequence[Message], room: int) -> Message:
        system = Message.of("system", prompt("summarize", words=room // 2))
        transcript = prompt("transcript", messages=[message.data for message in dropped])
        past = Message.of("user", clip(transcript, self.casting.context.max_tokens - system.tokens - 10))
        reply = self.player.reply(Request(self.id, "summary", system, [past], system.tokens + past.tokens))
        recap = Message.of("user", clip(prompt("trimmed", summary=(reply["content"] or "").strip()), room - 5))
        self._record(self.history.take_seq(), "summary", recap.content, recap.tokens)
        return recap
