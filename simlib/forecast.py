"""What a run would spend, from a rehearsal in which scripted players stand in for the models."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from simlib.agents.players import Player
from simlib.agents.runtime import Runtime
from simlib.agents.settings import Casting
from simlib.creation import check_params
from simlib.engine import Engine
from simlib.environments.study import RunParams
from simlib.errors import InputError
from simlib.models.messages import Json, Message, Request
from simlib.models.settings import ModelSettings
from simlib.models.structured import Answer, schema_tokens
from simlib.params import ParamsSource, load_params
from simlib.store.journal import InputMissing

# Scripted players do not talk. A model is assumed to add this much to each call.
_PROSE_TOKENS = 60


@dataclass
class Usage:
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Estimate:
    calls: int
    input_tokens: int
    cached_tokens: int
    """The part of the input that repeats the start of the agent's previous request."""
    output_tokens: int
    cost_usd: float | None
    """With every repeated token read from the provider's cache; None without prices."""
    uncached_cost_usd: float | None
    assumptions: list[str] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __repr__(self) -> str:
        dollars = "unknown: set model.prices (input, cached, output; dollars per million tokens)"
        if self.cost_usd is not None:
            dollars = f"${self.cost_usd:,.2f} with the prompt cache, ${self.uncached_cost_usd:,.2f} without"
        return "\n".join(
            [
                "Estimate (nothing was spent)",
                f"  Calls    {self.calls:,}",
                f"  Tokens   {self.tokens:,}: {self.input_tokens:,} in, of which {self.cached_tokens:,} can be cached, "
                f"and {self.output_tokens:,} out",
                f"  Dollars  {dollars}",
                "Assumptions",
                *(f"  - {line}" for line in self.assumptions),
            ]
        )


class _StandIn:
    """A scripted player whose requests are counted as a model's."""

    def __init__(self, script: Player, usage: Usage) -> None:
        self._script, self._usage = script, usage
        self._previous: dict[bool, tuple[Message, int]] = {}

    def reply(self, request: Request) -> Json:
        reply = self._script.reply(request)
        reply = reply | {"content": (reply["content"] or "") + " word" * _PROSE_TOKENS}
        self._count(request, request.tokens, Message(reply).tokens)
        return reply

    def answer(self, request: Request, schema: type[Answer]) -> tuple[Answer | None, str, int]:
        value, text, tokens = self._script.answer(request, schema)
        self._count(request, tokens + schema_tokens(schema) // 2, Message.of("assistant", text).tokens)
        return value, text, tokens

    def _count(self, request: Request, sent: int, written: int) -> None:
        # Requests with and without tools start differently, and a trim changes the first message.
        has_tools = bool(request.tools.specs)
        first, size = self._previous.get(has_tools, (None, 0))
        repeated = size if first is request.messages[0] else min(size, request.system.tokens + request.tools.tokens)
        self._previous[has_tools] = request.messages[0], request.tokens
        usage = self._usage
        usage.calls, usage.input_tokens = usage.calls + 1, usage.input_tokens + sent
        usage.cached_tokens, usage.output_tokens = (
            usage.cached_tokens + min(repeated, sent),
            usage.output_tokens + written,
        )


def estimate(params: ParamsSource = None, /, **overrides: Any) -> Estimate:
    """Calls, tokens and dollars for a run. It needs no key and calls nothing."""
    checked = load_params(params, overrides)
    models: dict[str, ModelSettings] = {}
    usages: dict[str, Usage] = defaultdict(Usage)

    class Rehearsal(Runtime):
        def player(self, casting: Casting, scripted: Callable[[], Player]) -> Player:
            if casting.model is None:
                return super().player(casting, scripted)
            key = casting.model.model_dump_json()
            models[key] = casting.model
            return _StandIn(scripted(), usages[key])

    engine = Engine(check_params(checked), runtime_type=Rehearsal)
    try:
        while checked.models() and engine.play_day():
            pass
    except InputMissing:
        raise InputError("A run with an outside player cannot be estimated.") from None
    return _totals(checked, models, usages)


def _totals(params: RunParams, models: Mapping[str, ModelSettings], usages: Mapping[str, Usage]) -> Estimate:
    def cost(cache_works: bool) -> float | None:
        dollars = 0.0
        for key, used in usages.items():
            if (prices := models[key].prices) is None:
                return None
            dollars += prices.cost(used.input_tokens, used.cached_tokens * cache_works, used.output_tokens)
        return dollars

    total = Usage(*(sum(getattr(used, name) for used in usages.values()) for name in vars(Usage())))
    assumptions = [
        f"The model takes as many turns as the scripted `{params.player}`; one that wanders can take many times more.",
        f"It writes {_PROSE_TOKENS} tokens of prose a turn. Hidden reasoning is extra.",
        "Tokens are counted by simlib's offline estimate, not by the model's tokenizer.",
    ]
    if params.limits.tokens is not None and total.input_tokens + total.output_tokens > params.limits.tokens:
        assumptions.append(f"The run would pause at limits.tokens ({params.limits.tokens:,}) before its end.")
    return Estimate(
        **vars(total),
        cost_usd=cost(cache_works=True),
        uncached_cost_usd=cost(cache_works=False),
        assumptions=assumptions if usages else ["No model is set, so the scripted players run for free."],
    )
