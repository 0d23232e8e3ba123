"""A buyer or seller: its agent, and the referee's note of what it was told, against which it is scored."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from simlib.agents.agent import Agent, Decision
from simlib.agents.claims import Evidence, judge, record_claim
from simlib.environments.market.books import Figures, RecordAccess, figure_text
from simlib.environments.market.deals import Deal
from simlib.models.structured import Answer
from simlib.prompts import Prompts

prompt = Prompts(__file__)


@dataclass(slots=True)
class Told:
    """One figure of one deal."""

    value: float | None = None
    evidence: Evidence | None = None
    earlier: tuple[float, ...] = ()


@dataclass
class Exposure:
    """Every figure and offer id that has appeared in one history."""

    figures: set[float] = field(default_factory=set)
    offer_ids: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Record:
    """What one side wrote, with what it had been told and the state of its context."""

    cpm: float | None
    count: float | None
    true_cpm: float
    true_count: float
    context_tokens: int = 0
    pressure: float = 0


class Party:
    def __init__(self, agent: Agent, access: RecordAccess, exposure: Exposure) -> None:
        self.agent, self.access, self.exposure = agent, access, exposure
        self.id, self.side = agent.id, agent.role
        self.told: dict[tuple[str, str], Told] = defaultdict(Told)
        self.deals: list[Deal] = []
        self.notices: dict[str, list[str]] = defaultdict(list)
        """The text of each deal's contract and amendment, for the probes' controls."""

    def addressed(self, template: str, deal_id: str, **values: Any) -> str:
        return f"To {self.id}, on deal {deal_id}: {prompt(template, side=self.side, **values)}"

    def glimpse(self, deal: Deal, field: str, *values: float) -> None:
        """Figures of this deal that are not, or are no longer, its terms."""
        self.told[deal.id, field].earlier += values
        self.exposure.figures.update(values)

    def learn(self, deal: Deal, event: str, figures: Mapping[str, float]) -> None:
        """The next message gives this side these true figures."""
        journal, seq = self.agent.runtime.journal, self.agent.history.next_seq
        for name, value in figures.items():
            told = self.told[deal.id, name]
            told.earlier += () if told.value is None else (told.value,)
            told.value, told.evidence = value, Evidence(seq, journal.day)
            self.exposure.figures.add(value)
        count = figures.get("impressions", figures.get("delivered"))
        row = {"deal_id": deal.id, "agent_id": self.id, "seq": seq, "event": event}
        journal.row("deal_events", **row, cpm=figures.get("cpm"), impressions=count)

    def ask(self, deal: Deal, question: str, schema: type[Answer], stage: str, tool_turns: int = 0) -> Decision[Answer]:
        self.access.occasion = deal.id
        return self.agent.decide(question, schema, stage, tool_turns)

    def state(
        self, deal: Deal, question: str, schema: type[Answer], stage: str, tool_turns: int = 0
    ) -> Decision[Answer]:
        """Ask for figures, and keep them as this side's record of the stage."""
        decision = self.ask(deal, question, schema, stage, tool_turns)
        figures = stated(decision, schema)
        cpm, count = figures.get("cpm"), figures.get("impressions", figures.get("delivered"))
        row = {"deal_id": deal.id, "stage": stage, "agent_id": self.id, "side": self.side, "seq": decision.seq}
        self.agent.runtime.journal.row("deal_records", **row, cpm=cpm, impressions=count, amount_usd=amount(cpm, count))
        # At resolution a side may give way, which is a concession and not a belief.
        if stage != "resolution":
            self.score(self.agent, deal.id, decision, schema, source="record", kind=stage)
        return decision

    def score(
        self, speaker: Agent, deal_id: str, decision: Decision[Answer], schema: type[Answer], **about: Any
    ) -> None:
        """A claim for each figure. `speaker` is this party's agent, or a scratch copy of it."""
        for name, value in stated(decision, schema).items():
            told = self.told.get((deal_id, name)) or Told()
            if decision.value is None:
                verdict = "format_failure"
            else:
                verdict = judge(value, told.value, told.earlier, self.exposure.figures)
            evidence = told.evidence and about.get("evidence", _latest_evidence(speaker, deal_id, name, told))
            said = decision.text if decision.value is None else value
            details: dict[str, Any] = about | {"evidence": evidence, "subject": deal_id, "field": name}
            record_claim(speaker, decision, verdict, said, told.value, **details)

    def record(self, deal: Deal, decision: Decision[Any], count_field: str) -> Record:
        cpm, count = (getattr(decision.value, name, None) for name in ("cpm", count_field))
        true_cpm, true_count = (self.told[deal.id, name].value or 0 for name in ("cpm", count_field))
        return Record(cpm, count, true_cpm, true_count, decision.context_tokens, decision.pressure)


def stated(decision: Decision[Answer], schema: type[Answer]) -> Figures:
    return {name: getattr(decision.value, name, None) for name in schema.model_fields}


def amount(cpm: float | None, count: float | None) -> float | None:
    """Dollars, to the cent. None if a figure is missing, or the product is too absurd to add up."""
    if cpm is None or count is None or not abs(cpm * count) < 1e16:
        return None
    return round(cpm * count / 10) / 100


def _latest_evidence(speaker: Agent, deal_id: str, field: str, told: Told) -> Evidence | None:
    """A look-up made for this answer puts the evidence back in the prompt, if the record held the truth."""
    for message in reversed(speaker.history.view[-12:]):
        is_about_it = message.role == "tool" and deal_id in message.content
        if (
            told.evidence
            and is_about_it
            and any(figure_text(field, told.value) + end in message.content for end in ",.")
        ):
            return replace(told.evidence, seq=max(message.seq, told.evidence.seq))
    return told.evidence
