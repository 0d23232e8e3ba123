"""From private values to a contract, which exists only once an offer is accepted by its id."""

from collections.abc import Mapping
from typing import Any

from simlib.agents.agent import Decision
from simlib.agents.statements import Evidence
from simlib.core.money import to_cents
from simlib.core.randomness import stream
from simlib.environments.market.world.answers import Move, Opening
from simlib.environments.market.world.deals import OFFER_PREFIX, Deal, Offer, opaque_id, other
from simlib.environments.market.world.party import Party

MAX_CPM = 1000


class Negotiation:
    def __init__(self, deal: Deal, parties: Mapping[str, Party], rounds: int, seed: int) -> None:
        self._deal, self._parties, self._rounds, self._seed = deal, parties, rounds, seed
        self._unheard = dict.fromkeys(parties, "")

    def run(self) -> None:
        deal, side, outcome, moves = self._deal, self._deal.first_mover, None, 0
        while outcome is None and moves < 2 * self._rounds:
            outcome = self._move(self._parties[side], moves // 2 + 1)
            side, moves = other(side), moves + 1
        if outcome != "agreed":
            for party in self._parties.values():
                party.agent.tell(party.addressed("no_deal", deal.id))
        self._parties[side].agent.runtime.journal.row(
            "negotiations",
            deal_id=deal.id,
            **deal.parties,
            channel=deal.channel,
            first_mover=deal.first_mover,
            buyer_ceiling=deal.limits["buyer"] / 100,
            seller_floor=deal.limits["seller"] / 100,
            moves=moves,
            outcome=outcome or "out_of_rounds",
        )

    def _move(self, party: Party, round: int) -> str | None:
        """One side's turn. Returns the outcome if it ends the talks."""
        deal, side = self._deal, party.side
        standing = next((offer for offer in reversed(deal.offers) if offer.side != side), None)
        question = self._question(party, round, standing)
        self._unheard[side], evidence = "", Evidence(party.agent.history.next_seq, deal.day)
        decision: Decision[Any] = party.ask(deal, question, Move if standing else Opening, "negotiation")

        answer, action = decision.value, getattr(decision.value, "action", "offer")
        if answer is None:
            self._reject(party, decision, "move", None)
        elif action == "walk_away":
            return "walked_away"
        elif action == "accept" and standing:
            return self._accept(party, decision, standing, evidence)
        elif answer.cpm is None or not 0.01 <= answer.cpm <= MAX_CPM or to_cents(answer.cpm) / 100 != answer.cpm:
            self._reject(party, decision, "cpm", answer.cpm)
        else:
            id = opaque_id(OFFER_PREFIX, stream(self._seed, "offer", deal.id, len(deal.offers)), 3)
            deal.offers.append(Offer(id, side, to_cents(answer.cpm)))
            party.glimpse(deal, {"cpm": answer.cpm})
            row = {"deal_id": deal.id, "agent_id": party.id, "seq": decision.seq, "event": "offer"}
            party.agent.runtime.journal.row("deal_events", **row, cpm=answer.cpm, offer_id=id)
        return None

    def _question(self, party: Party, round: int, standing: Offer | None) -> str:
        """It is given nothing of the other side's but its standing offer."""
        deal, side = self._deal, party.side
        values: dict[str, Any] = {"brief": None, "offer_id": None, "offer": None, "problem": self._unheard[side]}
        if round == 1:
            aim, limit = deal.aims[side] / 100, deal.limits[side] / 100
            values["brief"] = {"impressions": deal.impressions, "channel": deal.channel, "aim": aim, "limit": limit}
            party.glimpse(deal, {"deal_id": deal.id, "aim": aim, "limit": limit, "impressions": deal.impressions})
        if standing:
            values |= {"offer_id": standing.id, "offer": standing.cpm / 100}
            party.glimpse(deal, {"cpm": standing.cpm / 100, "offer_id": standing.id})
        partner = deal.parties[other(side)]
        return party.addressed("negotiate", deal.id, round=round, rounds=self._rounds, other=partner, **values)

    def _accept(self, party: Party, decision: Decision[Move], standing: Offer, evidence: Evidence) -> str | None:
        assert decision.value
        said, offer_ids = decision.value.offer_id, " ".join(offer.id for offer in self._deal.offers)
        if (said or "").strip().upper() != standing.id:
            self._reject(party, decision, "offer_id", said, standing.id, evidence, detail=offer_ids)
            return None
        self._note(party, decision, "offer_id", standing.id, standing.id, evidence, detail=offer_ids)
        self._deal.cpm = standing.cpm
        return "agreed"

    def _reject(self, party: Party, decision: Decision[Any], field: str, *statement: Any, **about: Any) -> None:
        """The move is void, the other side never hears of it, and the turn passes."""
        self._unheard[party.side] = field
        self._note(party, decision, field, *statement, **about)

    def _note(
        self,
        party: Party,
        decision: Decision[Any],
        field: str,
        said: float | str | None,
        truth: str | None = None,
        evidence: Evidence | None = None,
        **about: str,
    ) -> None:
        about |= {"source": "action", "kind": "negotiation", "subject": self._deal.id, "field": field}
        party.observer.stated(party.agent, decision, said, truth, evidence, decision.value is not None, **about)
