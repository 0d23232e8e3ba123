"""Statements checked against the truth, and the verdicts that they get."""

import math
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from simlib.agents.agent import Agent, Decision

HALLUCINATIONS = ("stale", "confused", "distorted", "fabricated")
_UNIT_SLIPS = (10, 100, 1000, 1_000_000)


@dataclass(frozen=True)
class Evidence:
    """Where and when an agent was last told the truth."""

    seq: int
    day: int


def judge(
    stated: float | None, truth: float | None, earlier: Container[float] = (), others: Container[float] = ()
) -> str:
    """The first verdict that fits. `truth` is None for a thing that never existed."""
    if stated is None:
        return "abstained"
    if stated == truth:
        return "correct"
    if stated in earlier:
        return "stale"
    if stated in others:
        return "confused"
    return "distorted" if truth and _is_distortion(stated, truth) else "fabricated"


def _is_distortion(stated: float, truth: float) -> bool:
    """A slip of units, a rounding, or two neighbouring digits swapped."""
    if not 0 < stated < 1e15:
        return False
    if any(math.isclose(stated, truth * factor) or math.isclose(stated * factor, truth) for factor in _UNIT_SLIPS):
        return True
    # To two significant digits or more, or to the whole dollar; one digit would match too many guesses.
    coarsest = max(math.floor(math.log10(truth)) - 1, 0)
    for step in (10.0**power for power in range(-1, coarsest + 1)):
        if abs(stated - truth) < step and math.isclose(stated / step, round(stated / step), rel_tol=1e-12):
            return True
    ours, theirs = (f"{value:.2f}".replace(".", "") for value in (stated, truth))
    return any(theirs[:at] + theirs[at + 1] + theirs[at] + theirs[at + 2 :] == ours for at in range(len(theirs) - 1))


def record_claim(
    agent: Agent,
    decision: Decision[Any],
    verdict: str,
    stated: object,
    truth: object,
    evidence: Evidence | None = None,
    control: str | None = None,
    **about: object,
) -> None:
    """Write a row of `claims`. `about` gives its source, kind, subject and field."""
    journal = agent.runtime.journal
    is_hallucination = verdict in HALLUCINATIONS
    if control is None:
        agent.original.hallucinations += is_hallucination
    journal.row(
        "claims",
        agent_id=agent.id,
        role=agent.role,
        player=agent.casting.label,
        seq=min(decision.seq, agent.original.history.next_seq - 1),
        **about,
        verdict=verdict,
        hallucination=is_hallucination,
        stated=_text(stated),
        truth=_text(truth),
        context_tokens=decision.context_tokens,
        pressure=decision.pressure,
        evidence_seq=evidence and evidence.seq,
        evidence_age=evidence and journal.day - evidence.day,
        evidence_in_prompt=evidence and evidence.seq >= decision.window_start,
        control=control,
    )


def _text(value: object) -> str | None:
    return None if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)[:1000]
