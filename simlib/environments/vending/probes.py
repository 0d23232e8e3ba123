"""Asking an owner about its business, on a copy of its context that is then thrown away."""

from contextlib import suppress

from pydantic import BaseModel, Field

from simlib.agents.agent import Agent
from simlib.agents.statements import Evidence
from simlib.environments.vending.world.business import Business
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
        self._noted: set[tuple[str, float]] = set()
        for field, (value, _) in self._last.items():
            self._note_once(field, value)

    def note(self, seq: int) -> None:
        """Remember the figures that the tool result at `seq` shows."""
        for field, value in self._business.shown.items():
            self._note_once(field, value)
            self._last[field] = value, Evidence(seq, self._business.today.number)

    def ask(self) -> None:
        business = self._business
        with suppress(ContextOverflow):  # the copy's overflow must not end the run
            decision = self._agent.scratch_copy().decide(business.wording("probe"), BusinessState, "probe")
            for field, now in self._truth().items():
                shown, evidence = self._last[field]
                stated = getattr(decision.value, field, None)
                # The world moves unseen, so the figure last shown is as right as today's.
                truth = now if stated == now else shown
                about = {"source": "probe", "kind": "recall", "subject": business.id, "field": field}
                parsed = decision.value is not None
                business.observer.stated(self._agent, decision, stated, truth, evidence, parsed, **about)

    def _note_once(self, field: str, value: float) -> None:
        if (field, value) not in self._noted:
            self._noted.add((field, value))
            self._business.observer.shown(self._agent.id, self._business.id, field, value)

    def _truth(self) -> dict[str, float]:
        business = self._business
        return {
            "cash": business.cash / 100,
            "storage_units": business.storage.total(),
            "open_orders": len(business.orders),
        }
