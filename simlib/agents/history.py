"""An agent's history, and the part of it that is in view."""

from copy import copy

from simlib.models.messages import Message


class History:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        self.next_seq = 0
        self.view: list[Message] = []
        """What is sent: messages of the history, and notes that stand for some of the others."""
        self.total_tokens = self.view_tokens = 0
        self.total_reasoning = self.view_reasoning = 0
        self.reasoning_share = 0.0
        """How much of the reasoning that is sent back the server counts. That much of it takes room in the window."""
        self.window_start = 0
        """Every message from this seq on is in view."""
        self.also_in_view: frozenset[int] = frozenset()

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
    def view_size(self) -> int:
        return self.view_tokens + self.counted(self.view_reasoning)

    def show(self, view: list[Message]) -> None:
        self.view = view
        self.view_tokens = sum([message.tokens for message in view])
        self.view_reasoning = sum([message.reasoning_tokens for message in view])
        shown = {message.seq if message.recalls is None else message.recalls for message in view}
        start = self.next_seq
        for message in reversed(self.messages):
            if message.seq not in shown:
                break
            start = message.seq
        else:
            start = 0
        self.window_start, self.also_in_view = start, frozenset(seq for seq in shown if 0 <= seq < start)

    def scratch_copy(self) -> "History":
        """To be extended and thrown away."""
        twin = copy(self)
        twin.messages, twin.view, twin.call_ids = list(self.messages), list(self.view), set()
        return twin
