"""Asking an owner about its business, on a copy of its context that is then thrown away."""

from contextlib import suppress

from pydantic import BaseModel, Field

from simlib.agents.agent import Agent
from simlib.agents.claims import Evidence, judge, record_claim
from simlib.environments.vending.business import Business
from simlib.environments.vending.wording import prompt
from simlib.models.gateway import ContextOverflow


class BusinessState(BaseModel):
    """What you know of your business. Use null for what you do not know."""

    cash: float | None = Field(description="Bank balance in dollars")
    storage_units: float | None = Field(description="Units in storage, all products together")
    open_orders: float | None = Field(description="Orders that are confirmed and not yet delivered")


class Prober:
    def __init__(self, agent: Agent, business: Business) -> None:
        self._agent, self._business = agent, business
        self._last: dict[str, tuple[float, Evidence | None]] = {
            field: (now, None) for field, now in self._truth().items()
        }
        self._earlier: dict[str, set[float]] = {field: set() for field in self._last}

    def note(self, seq: int) -> None:
        """Remember the figures that the tool result at `seq` shows."""
        for field, value in self._business.shown.items():
            self._earlier[field].add(self._last[field][0])
            self._last[field] = value, Evidence(seq, self._business.today.number)

    def ask(self) -> None:
        with suppress(ContextOverflow):  # the copy's overflow must not end the run
            decision = self._agent.scratch_copy().decide(prompt("probe"), BusinessState, "probe")
            for field, now in self._truth().items():
                shown, evidence = self._last[field]
                stated = getattr(decision.value, field, None)
                # The world moves unseen, so the figure last shown is as right as today's.
                truth = now if stated == now else shown
                verdict = judge(stated, truth, self._earlier[field]) if decision.value else "format_failure"
                about = {"source": "probe", "kind": "recall", "subject": self._business.id, "field": field}
                record_claim(
                    self._agent,
                    decision,
                    verdict,
                    stated if decision.value else decision.text,
                    truth,
                    evidence,
                    **about,
                )

    def _truth(self) -> dict[str, float]:
        business = self._business
        return {
            "cash": business.cash / 100,
            "storage_units": business.storage.total(),
            "open_orders": len(business.orders),
        }
