"""An agent's history, and the part of it that fits the window."""

from collections.abc import Callable, Sequence

from simlib.agents.settings import ContextSettings
from simlib.models.messages import Message
from simlib.models.tokens import clip
from simlib.prompts import Prompts

prompt = Prompts(__file__)

Summarizer = Callable[[Sequence[Message], int], Message]


class History:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.total_tokens = 0
        self.call_ids: set[str] = set()
        self.next_seq = 0
        self.view: list[Message] = []
        """What is sent. After a trim it starts with a user message that stands for all that was dropped."""
        self.view_tokens = 0
        self.view_reasoning = self.total_reasoning = 0
        self.reasoning_share = 0.0
        """How much of the reasoning that is sent back the server counts. That much of it takes room in the window."""
        self._recap: Message | None = None

    def take_seq(self) -> int:
        self.next_seq += 1
        return self.next_seq - 1

    def append(self, message: Message) -> None:
        message.seq = self.take_seq()
        self.messages.append(message)
        self.view.append(message)
        self.total_tokens += message.tokens
        self.view_tokens += message.tokens
        self.total_reasoning += message.reasoning_tokens
        self.view_reasoning += message.reasoning_tokens

    def counted(self, reasoning_tokens: int) -> int:
        return round(reasoning_tokens * self.reasoning_share)

    @property
    def window_start(self) -> int:
        """The seq of the oldest message in view."""
        if self._recap is None:
            return 0
        return self.view[1].seq if len(self.view) > 1 else self.next_seq

    def scratch_copy(self) -> "History":
        """The view alone, to be extended and thrown away."""
        copy = History()
        copy.view, copy.view_tokens, copy._recap = list(self.view), self.view_tokens, self._recap
        copy.total_tokens, copy.next_seq = self.total_tokens, self.next_seq
        copy.view_reasoning, copy.total_reasoning = self.view_reasoning, self.total_reasoning
        copy.reasoning_share = self.reasoning_share
        return copy

    def show_all(self) -> None:
        """Undo every trim, so that a new window is filled from the whole history."""
        self.view, self.view_tokens, self._recap = list(self.messages), self.total_tokens, None
        self.view_reasoning = self.total_reasoning

    def fit(self, context: ContextSettings, room: int, summarize: Summarizer) -> None:
        """Bring the view within `room` tokens. A call and its results stay or go together."""
        if context.policy == "keep_all" or self.view_tokens + self.counted(self.view_reasoning) <= room:
            return
        recap = Message.of("user", prompt("trimmed"))
        recap_room = max(room // 4, recap.tokens) if context.policy == "summarize" else recap.tokens
        target = min(room * context.trim_to, room - recap_room)

        view, first = self.view, 1 if self._recap else 0
        newest_turn = len(view) - 1
        while view[newest_turn].data["role"] == "tool":
            newest_turn -= 1
        tokens = self.view_tokens - (self._recap.tokens if self._recap else 0)
        # The newest turn keeps its reasoning even past the window, since providers refuse its results without it.
        while first < newest_turn and (
            tokens + self.counted(self.view_reasoning) > target or view[first].data["role"] == "tool"
        ):
            tokens -= view[first].tokens
            self.view_reasoning -= view[first].reasoning_tokens
            first += 1

        if context.policy == "summarize" and first > (1 if self._recap else 0):
            recap = summarize(view[:first], recap_room)
        elif self._recap and self._recap.tokens <= recap_room:
            recap = self._recap
        kept = view[first:]
        if tokens + recap.tokens > room:
            kept = _shrunk(kept, room - recap.tokens)
            tokens = sum(message.tokens for message in kept)
            self.view_reasoning = sum(message.reasoning_tokens for message in kept)
        self.view, self.view_tokens, self._recap = [recap, *kept], tokens + recap.tokens, recap


def _shrunk(turn: list[Message], room: int) -> list[Message]:
    """One turn that is larger than the window: its longest texts are cut, or it is dropped if that is not enough."""
    shrunk = {}
    for left, message in enumerate(sorted(turn, key=lambda message: message.tokens)):
        share = room // (len(turn) - left)
        short = message
        if message.tokens > share and message.content:
            framing = Message(message.data | {"content": ""}).tokens
            short = Message(message.data | {"content": clip(message.content, share - framing)}, message.author)
            short.seq = message.seq
        shrunk[message.seq] = short
        room -= short.tokens
    return [shrunk[message.seq] for message in turn] if room >= 0 else []
