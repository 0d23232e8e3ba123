"""What one model's replies have shown so far in a run. A resume rebuilds it from the journal."""

from collections import Counter
from dataclasses import dataclass, field

from simlib.models.messages import Json, Request
from simlib.models.settings import ModelSettings

# Servers count the same text differently, so a count this far over ours proves nothing by itself.
_TOKENIZER_SLACK = 0.5


@dataclass
class TrackRecord:
    largest_prompt: int = 0
    """By our estimate."""
    largest_output: int = 0
    has_called_tools: bool = False
    cut_in_a_row: Counter[str] = field(default_factory=Counter)
    """By agent: replies that the output cap cut short, and that were acted on."""
    served_as: set[str] = field(default_factory=set)
    _highest_ratio: float = 0
    _plain_ratios: dict[str, float] = field(default_factory=dict)

    @property
    def count_ratio(self) -> float:
        """The server's count of a large prompt over ours, at its highest."""
        return self._highest_ratio or 1

    def note(self, request: Request, reply: Json) -> None:
        bill, has_calls = reply["bill"], "tool_calls" in reply["message"]
        self.largest_output = max(self.largest_output, bill["completion_tokens"] or 0)
        self.largest_prompt = max(self.largest_prompt, request.tokens)
        if request.tokens > self.largest_prompt / 2:
            self._highest_ratio = max(self._highest_ratio, (bill["prompt_tokens"] or 0) / request.tokens)
        if bill["prompt_tokens"] and request.tools.specs and not request.is_typed and not request.reasoning_tokens:
            self._plain_ratios[request.agent_id] = bill["prompt_tokens"] / request.tokens
        self.has_called_tools |= has_calls
        if request.offers_tools:
            self.cut_in_a_row[request.agent_id] = (
                self.cut_in_a_row[request.agent_id] + 1 if bill["finish_reason"] == "length" else 0
            )

    def note_server(self, bill: Json) -> None:
        if host := bill.get("served_by"):
            self.served_as.add(f"{bill['served_model'] or bill['model']} at {host}")

    def reasoning_share(self, request: Request, counted: int | None, model: ModelSettings) -> float:
        """How much of the reasoning in a request the server counted as prompt. Many drop it, or all but the latest."""
        if counted is None:
            own = (message for message in reversed(request.messages) if message.author == model.name)
            fields = (name for message in own for name in dict(message.reasoning()) or ["reasoning"])
            return float(any(name not in model.strip for name in fields))
        extra = counted / self._plain_ratios.get(request.agent_id, 1) - request.visible_tokens
        if extra < min(_TOKENIZER_SLACK * request.visible_tokens, request.reasoning_tokens / 4):
            return 0.0
        return round(min(extra / request.reasoning_tokens, 1), 3)
