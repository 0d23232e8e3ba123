"""The steps in a deal's life. Each touches only the deal's own two parties, so deals that share none run together."""

from collections.abc import Mapping
from typing import Any

from simlib.agents.agent import Decision
from simlib.environments.market.answers import Delivery, Price, Statement, Terms
from simlib.environments.market.books import Books, figures_text
from simlib.environments.market.deals import SIDES, Deal, other
from simlib.environments.market.negotiation import Negotiation
from simlib.environments.market.party import Party, prompt, stated
from simlib.environments.market.reconciliation import is_match, reconcile
from simlib.environments.market.settings import WorldSettings
from simlib.models.structured import Answer
from simlib.store.journal import Journal


class Lifecycle:
    def __init__(
        self, world: WorldSettings, seed: int, parties: Mapping[str, Party], books: Books, journal: Journal
    ) -> None:
        self._world, self._seed, self._parties, self._books, self._journal = world, seed, parties, books, journal
        self.settled: list[bool] = []
        """Whether each settlement matched."""

    def negotiate_and_book(self, deal: Deal) -> None:
        Negotiation(deal, self._sides(deal), self._world.rounds, self._seed).run()
        if deal.cpm is None:
            return
        terms = {"cpm": deal.cpm / 100, "impressions": deal.impressions}
        self._journal.row(
            "deals", deal_id=deal.id, **deal.parties, channel=deal.channel, **terms, settlement_day=deal.settlement_day
        )
        self._books.open(deal)
        for party in self._sides(deal).values():
            party.deals.append(deal)
            party.glimpse(deal, "delivered", deal.impressions)
        decisions = self._put_on_record(deal, "booking", "contract", terms, Terms)
        records = [party.record(deal, decisions[side], "impressions") for side, party in self._sides(deal).items()]
        self._reconciled(deal, "booking", reconcile(records[0], records[1], 0))

    def amend(self, deal: Deal) -> None:
        assert deal.cpm and deal.amendment
        deal.cpm, deal.is_amended = max(round(deal.cpm * deal.amendment[1]), 1), True
        self._put_on_record(deal, "amendment", "amendment", {"cpm": deal.cpm / 100}, Price)

    def report_delivery(self, deal: Deal) -> None:
        for side, party in self._sides(deal).items():
            party.learn(deal, "meter", figures := {"delivered": deal.meters[side]})
            question = party.addressed("meter", deal.id, figures=figures_text(figures))
            decision = party.state(deal, question, Delivery, "delivery")
            self._books.write(party.id, deal.id, stated(decision, Delivery), deal.id)

    def settle(self, deal: Deal) -> None:
        sides, turns, tolerance = self._sides(deal), self._world.tool_turns, self._world.tolerance
        first = {
            side: party.state(deal, party.addressed("settle", deal.id), Statement, "settlement", turns)
            for side, party in sides.items()
        }
        buyer, seller = (sides[side].record(deal, first[side], "delivered") for side in SIDES)
        row = reconcile(buyer, seller, tolerance)
        self.settled.append(row["matched"])
        if not row["matched"]:
            buyer, seller = (sides[side].record(deal, self._restate(deal, side, first), "delivered") for side in SIDES)
            row["resolved"] = is_match(buyer, seller, tolerance)
            row["resolved_at_true_cpm"] = row["resolved"] and buyer.cpm == buyer.true_cpm
        self._reconciled(deal, "settlement", row)

    def _restate(self, deal: Deal, side: str, first: Mapping[str, Decision[Statement]]) -> Decision[Statement]:
        party, own, theirs = (
            self._sides(deal)[side],
            stated(first[side], Statement),
            stated(first[other(side)], Statement),
        )
        for field, value in theirs.items():
            party.glimpse(deal, field, *([] if value is None else [value]))
        question = party.addressed("resolve", deal.id, own=figures_text(own), theirs=figures_text(theirs))
        return party.state(deal, question, Statement, "resolution")

    def _put_on_record(
        self, deal: Deal, stage: str, event: str, terms: dict[str, float], schema: type[Answer]
    ) -> dict[str, Decision[Answer]]:
        """Both sides hear the terms and write them down. With a ledger, the second sees what the first posted."""
        decisions: dict[str, Decision[Answer]] = {}
        posted = None
        for side in (deal.first_mover, other(deal.first_mover)):
            party = self._sides(deal)[side]
            party.learn(deal, event, terms)
            notice = party.addressed(event, deal.id, figures=figures_text(terms), other=deal.parties[other(side)])
            party.notices[deal.id].append(notice)
            request = prompt("write_record", shared=self._books.arm == "ledger", posted=posted)
            decisions[side] = party.state(deal, f"{notice}\n{request}", schema, stage)
            self._books.write(party.id, deal.id, figures := stated(decisions[side], schema), deal.id)
            posted = figures_text(figures)
        return decisions

    def _reconciled(self, deal: Deal, stage: str, columns: dict[str, Any]) -> None:
        self._journal.row("reconciliations", deal_id=deal.id, stage=stage, **deal.parties, **columns)

    def _sides(self, deal: Deal) -> dict[str, Party]:
        return {side: self._parties[agent_id] for side, agent_id in deal.parties.items()}
