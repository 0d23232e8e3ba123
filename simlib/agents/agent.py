"""The one agent loop."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

from simlib.agents.calls import Call, admit
from simlib.agents.context import ContextKeeper
from simlib.agents.history import History
from simlib.agents.players import Player, say
from simlib.agents.recorder import Recorder
from simlib.agents.runtime import Runtime
from simlib.agents.settings import AgentSetup
from simlib.agents.tools import ToolResult
from simlib.core.errors import InputError
from simlib.core.wording import Answer
from simlib.models.messages import Json, Message, Request, ToolSpecs
from simlib.models.structured import schema_tokens
from simlib.models.tokens import clip

MIN_HISTORY_TOKENS = 300

Execute = Callable[[str, Json], ToolResult]


@dataclass(slots=True)
class Decision(Generic[Answer]):
    """A typed answer, and the state of the context in which it was given."""

    value: Answer | None
    """None if the reply did not have the right shape."""
    text: str
    seq: int
    context_tokens: int
    pressure: float
    window_start: int
    also_in_view: frozenset[int]

    def had_in_view(self, seq: int) -> bool:
        return seq >= self.window_start or seq in self.also_in_view


class Agent:
    """A history, tools and a player. Call `set_up` before use."""

    setup: AgentSetup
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
        self.tools, self._execute = ToolSpecs([runtime.wording.tool(spec) for spec in specs]), execute
        self.history = history or History()
        self.recorder, self._keeper = Recorder(runtime.journal, id), ContextKeeper(runtime, id, self.history)
        self.context_tokens: int | None = None
        """The size of the last prompt sent."""
        self.original = self
        """For a scratch copy, the agent that it was made from."""
        self.pending: deque[Call] = deque()
        self._held_notices: list[str] = []

    def step(self, purpose: str = "turn") -> bool:
        """Run the next tool call, asking the player for more if none is open. False if it made no call."""
        if not self.pending:
            self._take_turn(self._request(purpose))
            if not self.pending:
                return False
        call = self.pending[0]
        if call.arguments is None:
            self._answer(ToolResult.refusal("The arguments were not a complete JSON object, so nothing was done."))
        else:
            self._answer(self._execute(call.tool, call.arguments))
        return True

    def work(self, max_turns: int, purpose: str = "turn") -> bool:
        """Take turns until one makes no call. False if they ran out first."""
        for _ in range(max_turns):
            if not self.step(purpose):
                return True
            while self.pending:
                self.step()
        return False

    def chat(self, text: str) -> str:
        """A reply in words alone."""
        self.tell(text)
        request = self._request("chat")
        request.options = {"tool_choice": "none"} if self.tools.specs else {}
        reply = self._take_turn(request)
        self.refuse_open_calls("Tools cannot be used while answering a question.")
        return reply

    def decide(self, question: str, schema: type[Answer], purpose: str, tool_turns: int = 0) -> Decision[Answer]:
        """Up to `tool_turns` turns with tools, then one typed answer."""
        self.tell(question)
        if tool_turns:
            self.work(tool_turns, "turn" if self.original is self else "probe")
            self.tell(self.runtime.wording("answer_now", question=question))
        schema = self.runtime.wording.answer(schema)
        request = self._request(purpose, reserve=schema_tokens(schema))
        value, text, request.tokens = self.player.answer(request, schema)
        decision = self._decision(value, text, self.history.next_seq, request.tokens)
        self._add_reply(say(text), request)
        return decision

    def tell(self, text: str) -> None:
        """Add a user message. It waits if calls are open, since their results must come first."""
        if self.pending:
            self._held_notices.append(text)
        else:
            self.history.append(message := Message.of("user", text))
            self.recorder.message(message.seq, "user", text, message.tokens)

    def refuse_open_calls(self, reason: str) -> None:
        while self.pending:
            self._answer(ToolResult.refusal(reason))

    def set_up(self, setup: AgentSetup, system: str, scripted: Callable[[], Player]) -> None:
        """Set or change who plays, the window and the system prompt."""
        before: AgentSetup | None = getattr(self, "setup", None)
        if before is None or (before.model, before.player) != (setup.model, setup.player):
            self.player = self.runtime.player(setup, scripted)
        if before and before.author != setup.author:
            self.history.reasoning_share = 0  # reasoning goes back only to the model that wrote it
        if before and before.context != setup.context and setup.context.policy != "summarize":
            self.history.show(list(self.history.messages))  # a new window is filled from the whole history
        self.setup = setup
        if before is None or system != self.system.content:
            self.recorder.message(self.history.take_seq(), "system", system, Message.of("system", system).tokens)
        self.system = Message.of("system", system)
        needed = self.system.tokens + self.tools.tokens + MIN_HISTORY_TOKENS
        if setup.context.policy != "keep_all" and setup.context.max_tokens < needed:
            raise InputError(
                f"context.max_tokens: {self.id} needs at least {needed:,} tokens for its system prompt, its tools and "
                f"a short history, not {setup.context.max_tokens:,}."
            )

    @property
    def pressure(self) -> float:
        """All that the agent has seen, as a share of its window."""
        history = self.history
        seen = self.system.tokens + self.tools.tokens + history.total_tokens + history.counted(history.total_reasoning)
        return round(seen / self.setup.context.max_tokens, 4)

    def moment(self) -> Decision[Any]:
        """The state of the context at the turn whose calls are being run."""
        return self._decision(None, "", self.pending[0].turn, self.context_tokens or 0)

    def scratch_copy(self, execute: Execute | None = None, history: History | None = None) -> "Agent":
        """A twin for probes. Nothing that it hears or says is recorded, or reaches this agent."""
        refuse = lambda *_: ToolResult.refusal("Tools cannot be used now.")  # noqa: E731
        twin = Agent(self.runtime, self.id, self.role, (), execute or refuse, history or self.history.scratch_copy())
        twin.recorder, twin._keeper = Recorder(None, self.id), self._keeper.for_probe(twin.history)
        # A large trim or a summary made for the probe would change the very context that it measures.
        policy = "window" if self.setup.context.policy == "summarize" else self.setup.context.policy
        twin.setup = replace(
            self.setup, context=self.setup.context.model_copy(update={"policy": policy, "trim_to": 1.0})
        )
        twin.player, twin.system, twin.tools, twin.original = self.player, self.system, self.tools, self
        twin.pending = deque(self.pending)
        twin.refuse_open_calls("Not run yet.")
        return twin

    def _request(self, purpose: str, reserve: int = 0) -> Request:
        """Every request has the same system prompt and tools, so that each can be read from the cache of the last."""
        context, history, tools = self.setup.context, self.history, self.tools
        fixed = self.system.tokens + tools.tokens
        for note in self._keeper.fit(context, context.max_tokens - fixed - reserve, self._ask_aside):
            self.recorder.message(history.take_seq(), "summary", note.content, note.tokens)
        return Request(
            self.id,
            purpose,
            self.system,
            history.view,
            fixed + history.view_size,
            tools,
            overflow_ends_run=context.policy == "keep_all",
            reasoning_tokens=history.view_reasoning,
            reasoning_share=history.reasoning_share,
        )

    def _ask_aside(self, instructions: str, text: str) -> str:
        """For a context policy: one question to the player, outside its history."""
        system = Message.of("system", instructions)
        asked = Message.of("user", clip(text, self.setup.context.max_tokens - system.tokens - 10))
        purpose = "summary" if self.original is self else "probe_summary"
        reply = self.player.reply(Request(self.id, purpose, system, [asked], system.tokens + asked.tokens))
        return str(reply["content"] or "").strip()

    def _take_turn(self, request: Request) -> str:
        reply = self.player.reply(request)
        self.history.reasoning_share = request.reasoning_share
        self.pending.extend(self._add_reply(reply, request))
        return reply["content"] or ""

    def _add_reply(self, reply: Json, request: Request) -> list[Call]:
        self.context_tokens = request.tokens
        message, calls = admit(reply, self.history, self.setup.model.name if self.setup.model else None)
        self.history.append(message)
        self.recorder.reply(message, reply["content"], calls, request, self.history.window_start)
        return calls

    def _answer(self, result: ToolResult) -> None:
        call = self.pending.popleft()
        self.history.append(message := Message({"role": "tool", "tool_call_id": call.id, "content": result.text}))
        self.recorder.result(message, call, result)
        while self._held_notices and not self.pending:
            self.tell(self._held_notices.pop(0))

    def _decision(self, value: Answer | None, text: str, seq: int, tokens: int) -> Decision[Answer]:
        return Decision(value, text, seq, tokens, self.pressure, self.history.window_start, self.history.also_in_view)
