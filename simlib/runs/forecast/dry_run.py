"""A forecast from two dry runs, in which scripted players stand in for a lean model and for a busy one."""

from collections.abc import Callable
from dataclasses import dataclass

from simlib.agents.players import Player, tool_call
from simlib.agents.runtime import Runtime
from simlib.agents.settings import AgentSetup
from simlib.core.errors import InputError
from simlib.core.loading import is_import_path
from simlib.core.wording import Answer
from simlib.environments.params import RunParams
from simlib.models.messages import Json, Message, Request
from simlib.models.meter import Spend
from simlib.models.settings import ModelSettings
from simlib.models.structured import schema_tokens
from simlib.runs.checks import check_params
from simlib.runs.engine import Engine
from simlib.runs.forecast.amounts import Amounts, Estimate, added, one_call
from simlib.runs.layers import dotted
from simlib.runs.params import load_params
from simlib.store.journal import InputMissing


@dataclass(frozen=True)
class _Manner:
    prose_tokens: int
    """Written in each turn, since scripts do not talk."""
    looks: int = 0
    """Turns that only look around, before each of the script's own."""
    answers: int = 1
    """Calls for each typed answer of the script's."""
    reasoning_tokens: int = 0
    count_ratio: float = 1
    """The model's count of a prompt, over ours."""


_LEAN = _Manner(prose_tokens=60)
_BUSY = _Manner(prose_tokens=150, looks=5, answers=2, reasoning_tokens=1000, count_ratio=1.3)
_FEWEST_DAYS_PLAYED = 56
_STEADY_WITHIN = 0.1


class _StandIn:
    """A scripted player whose requests are counted as a model's."""

    def __init__(
        self, script: Player, model: ModelSettings, manner: _Manner, looking_tool: str | None, calls: list[Amounts]
    ) -> None:
        self._script, self._model, self._manner, self._calls = script, model, manner, calls
        self._looking_tool, self._prices = looking_tool, model.known_prices
        self._planned: list[Json] = []
        self._previous: dict[bool, tuple[Message, int]] = {}

    def reply(self, request: Request) -> Json:
        if request.purpose != "turn":
            reply = self._script.reply(request)
        else:
            # The script is asked first, since it reads only what came after the agent's last turn.
            self._planned = self._planned or [self._script.reply(request), *self._looks(request)]
            reply = self._planned.pop()
        reply = reply | {"content": (reply["content"] or "") + " word" * self._manner.prose_tokens}
        self._count(request, request.tokens, Message(reply).tokens)
        return reply

    def answer(self, request: Request, schema: type[Answer]) -> tuple[Answer | None, str, int]:
        value, text, tokens = self._script.answer(request, schema)
        for _ in range(self._manner.answers):
            self._count(request, tokens + schema_tokens(schema) // 2, Message.of("assistant", text).tokens, True)
        return value, text, tokens

    def _looks(self, request: Request) -> list[Json]:
        tool = self._looking_tool
        return [tool_call(tool, {})] * self._manner.looks if tool and tool in request.tools.names else []

    def _count(self, request: Request, sent: int, written: int, is_typed: bool = False) -> None:
        # Claude caches apart the requests in which tools are out of use, and a trim changes the first message.
        is_apart, ratio = is_typed and self._model.is_claude, self._manner.count_ratio
        first, size = self._previous.get(is_apart, (None, 0))
        repeated = size if first is request.messages[0] else min(size, request.system.tokens + request.tools.tokens)
        self._previous[is_apart] = request.messages[0], request.tokens
        written += self._manner.reasoning_tokens
        tokens = round(sent * ratio), round(min(repeated, sent) * ratio), min(written, self._model.sent_cap or written)
        self._calls.append(one_call(self._prices, *tokens))


def dry_run_estimate(params: RunParams, after_day: int = 0) -> Estimate:
    """The stand-ins play the days up to `after_day` too, so that their windows are as full as the model's will be."""
    if not params.models():
        check_params(params)
        return Estimate.of([], [], ["No model is set, so the scripted players run for free."])
    params, replaced = _without_live_parts(params)
    assumptions = [
        f"Low: the model takes as many turns as the scripted `{params.player}`, and writes {_LEAN.prose_tokens} "
        "tokens of prose in each.",
        f"High: it takes {_BUSY.looks + 1} times the turns and {_BUSY.answers} times the typed answers, "
        f"thinks for {_BUSY.reasoning_tokens:,} tokens a call, and counts {_BUSY.count_ratio} tokens to simlib's one.",
        "Once the days cost about the same, the rest are counted at that rate.",
        "A model that is stuck in a loop takes more still; only the limits stop that.",
    ]
    if after_day:
        assumptions.insert(0, f"Only the days after day {after_day} are counted.")
    if replaced:
        assumptions.append(f"{' and '.join(replaced)}: estimated as simlib's own loop with a plain window.")
    # Under a message cap a busy player stops sooner, and can be the cheaper one.
    low, high = sorted((_dry_run(params, manner, after_day) for manner in (_LEAN, _BUSY)), key=lambda it: it.tokens)
    return Estimate.of([low], [high], assumptions).against(params.limits, Spend())


def _without_live_parts(params: RunParams) -> tuple[RunParams, list[str]]:
    """A dry run journals nothing, so it has no place for a user's scaffold or policy, or for a search."""
    values = dotted(params)
    policies = [key for key, value in values.items() if key.endswith("context.policy")]
    changes = {key: "window" for key in policies if values[key] == "retrieve" or is_import_path(values[key])}
    plain = load_params(params, changes | {"scaffold": None})
    return plain, list(dict.fromkeys(filter(None, [params.scaffold, *(values[key] for key in changes)])))


def _dry_run(params: RunParams, manner: _Manner, after_day: int) -> Amounts:
    calls: list[Amounts] = []

    class DryRun(Runtime):
        def player(self, setup: AgentSetup, scripted: Callable[[], Player]) -> Player:
            if setup.model is None:
                return super().player(setup, scripted)
            return _StandIn(scripted(), setup.model, manner, params.LOOKING_TOOL, calls)

    engine = Engine(check_params(params), params, runtime_type=DryRun)
    # A probe may be rare and dear, so it must have come round a few times.
    periods = [value for key, value in dotted(params).items() if key.endswith("every_days") and value]
    fewest = max(_FEWEST_DAYS_PLAYED, 4 * max(periods, default=0))
    days: list[Amounts] = []
    try:
        while engine.play_day():
            days.append(added(calls))
            calls.clear()
            # A message cap may end the run on any day, and keeps it short.
            if fewest <= len(days) < params.days and not params.limits.messages and _is_steady(days):
                later, left = days[len(days) // 2 :], params.days - max(len(days), after_day)
                return added([*days[after_day:], added(later).times(left / len(later))])
    except InputMissing:
        raise InputError("A run with an outside player cannot be estimated.") from None
    return added(days[after_day:])


def _is_steady(days: list[Amounts]) -> bool:
    """Whether the later half went at the rate of the quarter before. All three are whole weeks."""
    if len(days) % 28:
        return False
    quarter = len(days) // 4
    earlier, later = added(days[quarter : 2 * quarter]).tokens, added(days[2 * quarter :]).tokens
    return abs(later - 2 * earlier) < _STEADY_WITHIN * later
