"""A few small calls that show whether a model can play. An agent makes them, as in a run, but nothing is stored."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from simlib import agents
from simlib.agents.agent import Agent
from simlib.agents.players import ScriptedPlayer
from simlib.agents.runtime import Runtime
from simlib.agents.settings import AgentSetup, ContextSettings
from simlib.agents.tools import Toolbox
from simlib.core.errors import Paused
from simlib.core.wording import read_wording
from simlib.models.gateway import Gateway
from simlib.models.meter import Gate, Meter
from simlib.models.settings import Limits, ModelSettings
from simlib.models.spoiled import chat_or
from simlib.models.tokens import estimate_tokens
from simlib.store.journal import Entry, Journal, Recording

RETRY_SECONDS = 10
MOST_TOKENS = 60_000
CACHED_PREFIX_TOKENS = 5_000  # some models cache no prompt under 4,096

_SYSTEM = "You look after a storeroom. Do as you are asked, and be brief."
_FILLER = "The shelves were counted again this morning and all was found in its place. "
_CRATES = "7342"
_ROOM_FOR_THE_TALK = 300

Status = Literal["ok", "note", "failed", "skipped"]
Outcome = tuple[Status, str]


class Finding(NamedTuple):
    check: str
    status: Status
    detail: str


@dataclass(frozen=True)
class ModelCheck:
    setting: str
    """Where the model is in the params, such as `agents.seller.model`."""
    model: ModelSettings
    findings: list[Finding]
    tokens: int
    cost_usd: float | None


class Stock(BaseModel):
    """What a shelf holds."""

    model_config = ConfigDict(extra="forbid")

    shelf: str
    crates: int


def count_crates(shelf: str) -> str:
    """Count the crates on a shelf."""
    return f"The shelf holds {_CRATES} crates."


def try_model(setting: str, model: ModelSettings, window: int) -> ModelCheck:
    """`window` is the longest prompt that a run would send it."""
    trial = _Trial(model.model_copy(update={"retry_seconds": min(model.retry_seconds, RETRY_SECONDS)}), window)
    # Each check, with the one that must have passed before it.
    checks: dict[str, tuple[Callable[[], Outcome], str | None]] = {
        "key": (trial.key, None),
        "tool call": (trial.tool_call, "key"),
        "tool result": (trial.tool_result, "tool call"),
        "typed answer": (trial.typed_answer, "key"),
        "usage": (trial.usage, "key"),
        "cache": (trial.cache, "usage"),
    }
    found: dict[str, Finding] = {}
    try:
        for name, (check, needed) in checks.items():
            if needed and found[needed].status != "ok":
                found[name] = Finding(name, "skipped", "")
                continue
            status, detail = _outcome_of(check)
            found[name] = Finding(name, status, re.sub(r"(?<![\w./-])model\.(?=[a-z])", f"{setting}.", detail))
    finally:
        trial.gateway.close()
    spend = trial.gateway.meter.spend
    return ModelCheck(setting, model, list(found.values()), spend.tokens, spend.cost_usd)


def _outcome_of(check: Callable[[], Outcome]) -> Outcome:
    """A fault comes with advice for a paused run, and here there is none to resume."""
    try:
        return check()
    except Paused as fault:
        said = str(fault).replace("Resume with", "Try").replace("resume with", "try").replace(", then resume", "")
        match fault.reason:
            case "context_overflow":
                said = f"{said.splitlines()[0]}\nGive the server a longer context, or lower context.max_tokens."
            case "token_limit":
                said = (
                    f"The replies are so long that the check stopped at {MOST_TOKENS:,} tokens. Set model.max_tokens."
                )
            case "unreachable" | "connection" | "bad_reply":
                said += "\nCheck that the server is up, and model.base_url and model.api."
            case "rate_limit" | "server_error":
                said += "\nThis may pass. A run would go on trying for model.retry_seconds."
            case "refused" if "model." not in said.partition("\n")[2]:
                said += "\nCheck model.name and model.api, and any setting that the message names."
        return "failed", said


class _Unstored(Journal):
    """Asks for every input afresh, and keeps the bills of the replies."""

    def __init__(self) -> None:
        super().__init__(Recording())
        self.bills: list[Entry] = []

    def input(self, agent_id: str, purpose: str, request_digest: str, fetch: Callable[[], Any]) -> Entry:
        reply = fetch()
        self.bills.append(reply["bill"])
        return {"value": reply}


class _Trial:
    def __init__(self, model: ModelSettings, window: int) -> None:
        self._model, self._window, journal = model, window, _Unstored()
        self._bills = journal.bills
        self.gateway = Gateway(journal, Meter(Limits(tokens=MOST_TOKENS)), Gate(), 1, [model])
        wording = read_wording([Path(agents.__file__).parent / "prompts"], [Stock], None)
        self._runtime = Runtime(self.gateway, Recording(wording=wording), {}, embedding_model="")
        self._worker, self._has_used_tools = self._agent("worker", Toolbox([count_crates])), False

    def key(self) -> Outcome:
        self._agent("greeter", Toolbox()).chat("Reply with OK.")
        variable, served = self._model.key_variable, self._bills[-1]["served_model"] or self._model.name
        return "ok", f"{served} answered, with {f'the key in {variable}' if variable else 'no key'}."

    def tool_call(self) -> Outcome:
        self._worker.tell("Use count_crates on shelf B, then tell me how many crates it holds.")
        if self._worker.step():
            return "ok", ""
        return "failed", (
            f"Asked to call a tool, it said {_said(self._worker)[-1][:200]!r}\n"
            "Give the server a chat template that has tools, or choose another model.name."
        )

    def tool_result(self) -> Outcome:
        self._worker.work(max_turns=3)
        self._has_used_tools = True
        if any(_CRATES in re.sub(r"\D", "", text) for text in _said(self._worker)):
            return "ok", ""
        return "failed", (
            f"A tool gave {_CRATES}, but it said {_said(self._worker)[-1][:200]!r}\n"
            "Give the server a chat template that shows tool results, or choose another model.name."
        )

    def typed_answer(self) -> Outcome:
        """After the tool's turns if they worked, since some servers take a schema or tools, but not both."""
        agent = self._worker if self._has_used_tools else self._agent("clerk", Toolbox())
        mode = self._model.chosen_mode
        if agent.decide("Shelf C holds 12 crates. Report on shelf C.", Stock, "decision").value:
            return "ok", f"By {mode}."
        others = " or ".join(other for other in ("json_schema", "tools", "json", "md_json") if other != mode)
        advice = f"Set {chat_or(self._model)}model.structured_mode to {others}."
        return "failed", f"By {mode}, it said {_said(agent)[-1][:200]!r}\n{advice}"

    def usage(self) -> Outcome:
        if any(None in (bill["prompt_tokens"], bill["completion_tokens"]) for bill in self._bills):
            advice = "Set model.stream=false" if self._model.is_streamed else "Try another model.api or model.base_url"
            return "failed", f"Replies do not count their tokens, so cost and cut prompts would go unseen. {advice}."
        if all(bill["cost_usd"] is not None for bill in self._bills):
            return "ok", "Tokens and dollars are counted."
        if self._model.has_known_cost:
            return "failed", "Replies do not carry their cost. Set model.prices."
        return "ok", "Tokens are counted. For dollars, set model.prices."

    def cache(self) -> Outcome:
        size = min(CACHED_PREFIX_TOKENS, self._window - _ROOM_FOR_THE_TALK)
        reader = self._agent("reader", Toolbox())
        reader.chat(f"{_FILLER * (size // estimate_tokens(_FILLER.strip()))}\n\nReply with OK.")
        for _ in range(2):  # a provider may miss once, or take a moment to write
            reader.chat("Reply with OK again.")
            bill = self._bills[-1]
            sent, cached = bill["prompt_tokens"] or bill["context_tokens"], bill["cached_tokens"] or 0
            if cached > sent / 2:
                return "ok", f"{cached:,} of {sent:,} prompt tokens were read from it."
        model, missed = self._model, f"Only {cached:,} of {sent:,} prompt tokens were reported as read from it."
        if not (model.is_claude or model.is_gpt):
            return "note", f"{missed} Many servers have none, or do not say."
        if size < CACHED_PREFIX_TOKENS:
            return "note", f"{missed} context.max_tokens may be under the provider's minimum."
        if model.is_claude and model.cache_markers is False:
            return "failed", f"{missed} Set model.cache_markers=true."
        api = "anthropic" if model.is_claude else "responses"
        advice = "Try a model.base_url that passes the cache on" if model.chosen_api == api else f"Set model.api={api}"
        return "failed", f"{missed} A run would pay in full for every prompt. {advice}."

    def _agent(self, name: str, tools: Toolbox) -> Agent:
        agent = Agent(self._runtime, name, name, tools.specs, tools.call)
        agent.set_up(AgentSetup(self._model, "", ContextSettings()), _SYSTEM, ScriptedPlayer)
        return agent


def _said(agent: Agent) -> list[str]:
    return [message.content for message in agent.history.messages if message.role == "assistant"]
