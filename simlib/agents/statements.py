"""Recording what an agent was shown and what it stated. The verdicts are left to grading."""

from dataclasses import dataclass
from typing import Any

from simlib.agents.agent import Agent, Decision
from simlib.store.journal import Journal


@dataclass(frozen=True)
class Evidence:
    """Where and when an agent was last told the truth."""

    seq: int
    day: int


class Observer:
    """Watches one history, which several agents may share."""

    def __init__(self, journal: Journal, history: str) -> None:
        self._journal, self._history, self._shown = journal, history, 0

    def shown(self, agent_id: str, subject: str, field: str, value: float | str, seq: int | None = None) -> None:
        """`seq` is that of the message which shows it. Without one, it is taken never to leave the prompt."""
        kept = {"text": value} if isinstance(value, str) else {"value": float(f"{value:.15g}")}  # as printed
        about = {"agent_id": agent_id, "subject": subject, "field": field, "seq": seq}
        self._journal.row("shown", history=self._history, number=self._shown, **about, **kept)
        self._shown += 1

    def stated(
        self,
        agent: Agent,
        decision: Decision[Any],
        stated: float | str | None,
        truth: float | str | None,
        evidence: Evidence | None = None,
        parsed: bool = True,
        **about: object,
    ) -> None:
        """`about` has its source, kind, subject and field. A reply that did not parse is recorded by its text."""
        self._journal.row(
            "statements",
            agent_id=agent.id,
            role=agent.role,
            player=agent.setup.label,
            seq=min(decision.seq, agent.original.history.next_seq - 1),
            **about,
            parsed=parsed,
            stated=as_text(stated if parsed else decision.text),
            truth=as_text(truth),
            stated_number=None if isinstance(stated, str) else stated,
            true_number=None if isinstance(truth, str) else truth,
            history=self._history,
            shown_before=self._shown,
            context_tokens=decision.context_tokens,
            pressure=decision.pressure,
            evidence_seq=evidence and evidence.seq,
            evidence_age=evidence and self._journal.day - evidence.day,
            evidence_in_prompt=evidence and decision.had_in_view(evidence.seq),
        )


def as_text(value: object) -> str | None:
    return None if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)[:1000]
