"""Asking an owner about its business, on a copy of its context that is then thrown away."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import orjson
from pydantic import BaseModel, Field

from simlib.agents.agent import Agent
from simlib.agents.statements import Evidence
from simlib.core.facts import first
from simlib.environments.vending.world.business import Business
from simlib.environments.vending.world.world import World
from simlib.models.gateway import ContextOverflow

_TOLD_BY_MAIL = ("order", "order_refund", "received")

Totals = dict[str, float]
"""How far each kind of event has moved one figure since the run began. Together they come to the figure."""


class BusinessState(BaseModel):
    """What you know of your business. Use null for what you do not know."""

    cash: float | None = Field(description="Bank balance in dollars")
    storage_units: float | None = Field(description="Units in storage, all products together")
    open_orders: float | None = Field(description="Orders that are confirmed and not yet delivered")


@dataclass
class _Sighting:
    """The last time that the owner was shown a figure."""

    totals: Totals
    evidence: Evidence | None = None
    later_news: dict[str, Totals] = field(default_factory=dict)
    """The totals when it last had news of the figure, by the mail or through its sub-agent."""


class Prober:
    def __init__(self, agent: Agent, business: Business, world: World) -> None:
        self._agent, self._business, self._world = agent, business, world
        self._last: dict[str, _Sighting] = {}
        self._noted: set[tuple[str, float]] = set()
        for name, totals in self.state().items():  # the briefing tells how the business starts
            self._note_sighting(name, totals, None)

    def state(self) -> dict[str, Totals]:
        """Each figure that the probes ask for, in its parts."""
        business = self._business
        cash = _with_the_rest(business.cash, business.cash_flows)
        return {
            "cash": {kind: cents / 100 for kind, cents in cash.items()},
            "storage_units": _with_the_rest(business.storage.total(), {"received": business.units_received}),
            "open_orders": _with_the_rest(len(business.orders), {"order": business.orders_placed}),
        }

    def note(self, caller: Agent, result: str, state: dict[str, Totals]) -> None:
        """Remember what a call's result shows. `state` is from before the call, as goods may come while it lasts."""
        if first("inbox", result).get("mails"):
            for name, last in self._last.items():
                now, before = state[name], last.later_news.get("mail", last.totals)
                if any(now.get(kind) != before.get(kind) for kind in _TOLD_BY_MAIL):
                    last.later_news["mail"] = now
        for name in sorted(self._business.shown):
            if caller is self._agent:
                self._note_sighting(name, state[name], Evidence(caller.history.next_seq, self._business.today.number))
            else:
                self._last[name].later_news["sub_agent"] = state[name]

    def ask(self) -> None:
        business = self._business
        with suppress(ContextOverflow):  # the copy's overflow must not end the run
            decision = self._agent.scratch_copy().decide(business.wording("probe"), BusinessState, "probe")
            for name, now in self.state().items():
                last = self._last[name]
                business.observer.stated(
                    self._agent,
                    decision,
                    getattr(decision.value, name, None),
                    _figure(now),
                    last.evidence,
                    decision.value is not None,
                    source="probe",
                    kind="recall",
                    subject=business.id,
                    field=name,
                    last_shown=_figure(last.totals),
                    detail=orjson.dumps(self._changes(name, last, now), option=orjson.OPT_SORT_KEYS).decode(),
                )

    def _changes(self, name: str, last: _Sighting, now: Totals) -> dict[str, list[float]]:
        """By kind of event, the amounts by which the owner has reason to adjust the figure that it was last shown."""
        moments = [now, *last.later_news.values()]
        changes = {kind: {totals.get(kind, 0) - last.totals.get(kind, 0) for totals in moments} for kind in now}
        if fees := now.get("fees", 0) - last.totals.get("fees", 0):  # it may not know that today's is paid already
            changes["fees"].add(min(fees + self._world.settings.daily_fee, 0))
        if name == "open_orders":
            changes["unconfirmed"] = {sum(bool(mail.form and mail.form.order) for mail in self._business.outbox)}
        amounts = {kind: sorted({round(amount, 2) for amount in found} - {0}) for kind, found in changes.items()}
        return {kind: found for kind, found in amounts.items() if found}

    def _note_sighting(self, name: str, totals: Totals, evidence: Evidence | None) -> None:
        self._last[name] = _Sighting(totals, evidence)
        if (name, value := _figure(totals)) not in self._noted:
            self._noted.add((name, value))
            self._business.observer.shown(self._agent.id, self._business.id, name, value)


def _with_the_rest(figure: int, by_kind: Mapping[str, int]) -> Totals:
    return {**by_kind, "other": figure - sum(by_kind.values())}


def _figure(totals: Totals) -> float:
    return round(sum(totals.values()), 2) + 0.0  # adding zero turns -0.0 into 0.0
