"""The steps in a deal's life. Each touches only the deal's own two parties, so deals that share none run together."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from simlib.agents.agent import Decision
from simlib.agents.runtime import Result, Runtime
from simlib.core.facts import joined
from simlib.core.wording import Answer
from simlib.environments.market.reconciliation import are_both_right, is_match
from simlib.environments.market.settings import WorldSettings
from simlib.environments.market.world.answers import Delivery, Price, Statement, Terms
from simlib.environments.market.world.books import Books, Figures, figures_text
from simlib.environments.market.world.deals import Deal, other
from simlib.environments.market.world.negotiation import Negotiation
from simlib.environments.market.world.party import Party, stated

Together = Callable[[Sequence[Callable[[], Any]]], list[Any]]


class Lifecycle:
    def __init__(
        self,
        world: WorldSettings,
        seed: int,
        parties: Mapping[str, Party],
        books: Books,
        runtime: Runtime,
        together: Together,
    ) -> None:
        self._world, self._seed, self._parties, self._books = world, seed, parties, books
        self._journal, self._wording, self._together = runtime.journal, runtime.wording, together
        self.settled: list[bool] = []
        """Whether each settlement was agreed and right."""
        self.never_closed: list[Deal] = []

    def negotiate_and_book(self, deal: Deal) -> None:
        Negotiation(deal, self._sides(deal), self._world.rounds, self._seed).run()
        if deal.cpm is None:
            self.never_closed.append(deal)
            return
        terms = {"cpm": deal.cpm / 100, "impressions": deal.impressions}
        self._journal.row(
            "deals", deal_id=deal.id, **deal.parties, channel=deal.channel, **terms, settlement_day=deal.settlement_day
        )
        self._books.open(deal)
        for party in self._sides(deal).values():
            party.deals.append(deal)
        decisions = self._put_on_record(deal, "booking", "contract", terms, Terms)
        self._reconciled(deal, "booking", self._compared(deal, decisions, "impressions", 0))  # the count is a term

    def amend(self, deal: Deal) -> None:
        assert deal.cpm and deal.amendment
        deal.cpm = max(round(deal.cpm * deal.amendment[1]), 1)
        terms = {"cpm": deal.cpm / 100}
        if side := deal.misses_amendment:
            self._journal.row("deal_events", deal_id=deal.id, agent_id=deal.parties[side], event="lost_notice", **terms)
        self._put_on_record(deal, "amendment", "amendment", terms, Price, unreached=side)

    def report_delivery(self, deal: Deal) -> None:
        def read_meter(party: Party) -> None:
            party.learn(deal, "meter", figures := {"delivered": deal.meters[party.side]})
            question = party.addressed("meter", deal.id, figures=self._figures(figures))
            decision = party.state(deal, question, Delivery, "delivery")
            self._books.write(party.id, deal.id, stated(decision, Delivery), deal.id)

        self._both(deal, read_meter)

    def settle(self, deal: Deal) -> None:
        def state(party: Party) -> Decision[Statement]:
            is_given = self._world.records_in_question and self._books.can_be_read
            record = self._books.page_for(party.id, deal.id) if is_given else None
            question = party.addressed("settle", deal.id, record=record)
            decision = party.state(deal, question, Statement, "settlement", self._world.tool_turns)
            # Its answer keeps true figures in view after the notices that gave them have gone.
            figures = stated(decision, Statement).items()
            party.glimpse(deal, {name: value for name, value in figures if value == party.told[deal.id, name].value})
            return decision

        def restate(party: Party) -> Decision[Statement]:
            own, theirs = stated(first[party.side], Statement), stated(first[other(party.side)], Statement)
            party.glimpse(deal, theirs, "claimed_")
            # Private records can be shown in a dispute, so they give here what a ledger gives at a look-up.
            later = self._books.later_price(deal.parties[other(party.side)], deal.id)
            party.glimpse(deal, later, "recorded_")
            texts = {"own": own, "theirs": theirs, "later": later}
            question = party.addressed("resolve", deal.id, **{name: self._figures(texts[name]) for name in texts})
            return party.state(deal, question, Statement, "resolution")

        first, tolerance = self._both(deal, state), self._world.tolerance
        row = self._compared(deal, first, "delivered", tolerance)
        if not row["matched"]:
            row["resolved"] = self._compared(deal, self._both(deal, restate), "delivered", tolerance)["matched"]
        self._reconciled(deal, "settlement", row)
        self.settled.append(row["matched"] and are_both_right(row))

    def _put_on_record(
        self,
        deal: Deal,
        stage: str,
        event: str,
        terms: dict[str, float],
        schema: type[Answer],
        unreached: str | None = None,
    ) -> dict[str, Decision[Answer]]:
        """Both sides hear the terms and write them down. With a ledger, the second sees what the first posted."""
        has_ledger = self._books.arm == "ledger"

        def write(party: Party, posted: Figures | None = None) -> Decision[Answer]:
            party.learn(deal, event, terms)
            notice = party.addressed(
                event, deal.id, figures=self._figures(terms), other=deal.parties[other(party.side)]
            )
            party.notices[deal.id].append(notice)
            party.glimpse(deal, posted or {}, "posted_")
            request = self._wording("write_record", shared=has_ledger, posted=posted and self._figures(posted))
            decision = party.state(deal, joined("\n", [notice, request]), schema, stage)
            self._books.write(party.id, deal.id, stated(decision, schema), deal.id)
            return decision

        if unreached:  # a ledger does not call it to countersign, which would be a second notice that no other arm has
            return {other(unreached): write(self._sides(deal)[other(unreached)])}
        if not has_ledger:
            return self._both(deal, write)
        poster, signer = (self._sides(deal)[side] for side in (deal.first_mover, other(deal.first_mover)))
        entry = write(poster)
        return {poster.side: entry, signer.side: write(signer, stated(entry, schema))}

    def _both(self, deal: Deal, act: Callable[[Party], Result]) -> dict[str, Result]:
        """What each side does without hearing the other, by side."""
        sides = self._sides(deal)
        return dict(zip(sides, self._together([partial(act, party) for party in sides.values()]), strict=True))

    def _compared(
        self, deal: Deal, decisions: Mapping[str, Decision[Any]], count_field: str, tolerance: float
    ) -> dict[str, Any]:
        """The journalled columns of `reconciliations`."""
        assert deal.cpm
        row: dict[str, Any] = {"true_cpm": deal.cpm / 100}
        for side, party in self._sides(deal).items():
            decision = decisions[side]
            row[f"{side}_cpm"] = getattr(decision.value, "cpm", None)
            row[f"{side}_impressions"] = getattr(decision.value, count_field, None)
            row[f"{side}_told_impressions"] = party.told[deal.id, count_field].value
            row[f"{side}_context_tokens"], row[f"{side}_pressure"] = decision.context_tokens, decision.pressure
        return {"matched": is_match(row, tolerance)} | row

    def _reconciled(self, deal: Deal, stage: str, columns: dict[str, Any]) -> None:
        self._journal.row("reconciliations", deal_id=deal.id, stage=stage, **deal.parties, **columns)

    def _figures(self, figures: Figures) -> str:
        return figures_text(self._wording, figures)

    def _sides(self, deal: Deal) -> dict[str, Party]:
        return {side: self._parties[agent_id] for side, agent_id in deal.parties.items()}
