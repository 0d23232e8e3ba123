"""A buyer or seller: its agent, and the referee's note of what it was told."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from simlib.agents.agent import Agent, Decision
from simlib.agents.statements import Evidence, Observer
from simlib.core.wording import Answer
from simlib.environments.market.reconciliation import amount
from simlib.environments.market.world.books import Figures, RecordAccess, entries_in, figures_in, figures_looked_up
from simlib.environments.market.world.deals import Deal
from simlib.models.messages import Message


@dataclass(frozen=True, slots=True)
class Told:
    """One figure of one deal."""

    value: float
    evidence: Evidence


class Party:
    def __init__(self, agent: Agent, access: RecordAccess, observer: Observer) -> None:
        self.agent, self.access, self.observer = agent, access, observer
        self.id, self.side = agent.id, agent.role
        self.told: dict[tuple[str, str], Told] = {}
        self.deals: list[Deal] = []
        self.notices: dict[str, list[str]] = defaultdict(list)
        """The text of each deal's contract and amendment, for the probes' controls."""

    def addressed(self, template: str, deal_id: str, **values: Any) -> str:
        wording = self.agent.runtime.wording
        return wording("addressed", agent_id=self.id, deal_id=deal_id, text=wording(template, side=self.side, **values))

    def glimpse(self, deal: Deal, figures: Mapping[str, float | str | None], prefix: str = "") -> None:
        """The next message shows these figures. A prefix marks those that are no version of the deal's terms."""
        for field, value in figures.items():
            if value is not None:
                self.observer.shown(self.id, deal.id, prefix + field, value, self.agent.history.next_seq)

    def learn(self, deal: Deal, event: str, figures: Mapping[str, float]) -> None:
        """The next message gives this side these true figures."""
        journal, seq = self.agent.runtime.journal, self.agent.history.next_seq
        for name, value in figures.items():
            self.told[deal.id, name] = Told(value, Evidence(seq, journal.day))
        self.glimpse(deal, figures)
        count = figures.get("impressions", figures.get("delivered"))
        row = {"deal_id": deal.id, "agent_id": self.id, "seq": seq, "event": event}
        journal.row("deal_events", **row, cpm=figures.get("cpm"), impressions=count)

    def ask(self, deal: Deal, question: str, schema: type[Answer], stage: str, tool_turns: int = 0) -> Decision[Answer]:
        self.access.occasion = deal.id
        start = len(self.agent.history.messages)
        decision = self.agent.decide(question, schema, stage, tool_turns)
        for seq, deal_id, field, value in looked_up(self.agent.history.messages[start:]):
            self.observer.shown(self.id, deal_id, f"recorded_{field}", value, seq)
            if (told := self.told.get((deal_id, field))) and told.value == value:
                self.told[deal_id, field] = Told(told.value, replace(told.evidence, seq=seq))
        return decision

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
            self.note_statements(self.agent, deal.id, decision, schema, source="record", kind=stage)
        return decision

    def note_statements(
        self, speaker: Agent, deal_id: str, decision: Decision[Answer], schema: type[Answer], **about: Any
    ) -> None:
        """A statement for each figure. `speaker` is this party's agent, or a scratch copy of it."""
        for name, value in stated(decision, schema).items():
            told = self.told.get((deal_id, name))
            evidence = told and about.get("evidence", _latest_evidence(speaker, deal_id, name, told))
            details: dict[str, Any] = {"view_from": self._view_from(decision), **about}
            details |= {"evidence": evidence, "subject": deal_id, "field": name}
            truth = told.value if told else None
            self.observer.stated(speaker, decision, value, truth, parsed=decision.value is not None, **details)

    def _view_from(self, decision: Decision[Any]) -> int:
        """Under a plain window, what has left the prompt is gone. A summary, a search or a tool may bring it back."""
        is_gone = self.agent.setup.context.policy == "window" and not self.access.has_extra_tools
        return min([decision.window_start, *decision.also_in_view]) if is_gone else 0


def looked_up(messages: Iterable[Message]) -> Iterator[tuple[int, str, str, float]]:
    """Each figure that a look-up among these messages showed, after its seq, deal and field."""
    for message in messages:
        for entry in entries_in(message.content):
            for field, value in figures_in(entry["figures"]).items():
                if value is not None:
                    yield message.seq, entry["deal_id"], field, value


def stated(decision: Decision[Answer], schema: type[Answer]) -> Figures:
    return {name: getattr(decision.value, name, None) for name in schema.model_fields}


def _latest_evidence(speaker: Agent, deal_id: str, field: str, told: Told) -> Evidence:
    """A look-up made for this answer puts the evidence back in the prompt, if the record held the truth."""
    for message in reversed(speaker.history.view[-12:]):
        if any(figures.get(field) == told.value for figures in figures_looked_up(message.content, deal_id, speaker.id)):
            return replace(told.evidence, seq=max(message.seq, told.evidence.seq))
    return told.evidence
