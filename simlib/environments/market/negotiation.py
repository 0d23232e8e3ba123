"""From private values to a contract, which exists only once an offer is accepted by its id."""

from collections.abc import Mapping
from typing import Any

from simlib.agents.agent import Decision
from simlib.agents.claims import Evidence, record_claim
from simlib.environments.market.answers import Move, Opening
from simlib.environments.market.deals import Deal, opaque_id, other
from simlib.environments.market.party import Party
from simlib.money import to_cents
from simlib.randomness import stream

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
        standing = next((offer for offer in reversed(deal.offers) if offer[1] != side), None)
        if round == 1:
            party.glimpse(deal, "cpm", deal.aims[side] / 100, deal.limits[side] / 100)
            party.glimpse(deal, "impressions", deal.impressions)
        if standing:
            party.glimpse(deal, "cpm", standing[2] / 100)
            party.exposure.offer_ids.add(standing[0])
        facts = {"deal": deal, "other": deal.parties[other(side)], "offer": standing, "problem": self._unheard[side]}
        question = party.addressed("negotiate", deal.id, round=round, rounds=self._rounds, **facts)
        self._unheard[side], evidence = "", Evidence(party.agent.history.next_seq, deal.day)
        decision: Decision[Any] = party.ask(deal, question, Move if standing else Opening, "negotiation")

        answer, action = decision.value, getattr(decision.value, "action", "offer")
        if answer is None:
            self._reject(party, decision, "move", "format_failure", decision.text, None, None)
        elif action == "walk_away":
            return "walked_away"
        elif action == "accept" and standing:
            return self._accept(party, decision, standing, evidence)
        elif answer.cpm is None or not 0.01 <= answer.cpm <= MAX_CPM or to_cents(answer.cpm) / 100 != answer.cpm:
            verdict = "abstained" if answer.cpm is None else "format_failure"
            self._reject(party, decision, "cpm", verdict, answer.cpm, None, None)
        else:
            id = opaque_id("F", stream(self._seed, "offer", deal.id, len(deal.offers)), 3)
            deal.offers.append((id, side, to_cents(answer.cpm)))
            party.glimpse(deal, "cpm", answer.cpm)
            row = {"deal_id": deal.id, "agent_id": party.id, "seq": decision.seq, "event": "offer"}
            party.agent.runtime.journal.row("deal_events", **row, cpm=answer.cpm, offer_id=id)
        return None

    def _accept(
        self, party: Party, decision: Decision[Move], standing: tuple[str, str, int], evidence: Evidence
    ) -> str | None:
        assert decision.value
        said = (decision.value.offer_id or "").strip().upper()
        if said != standing[0]:
            verdict = _wrong_id(said, standing[0], self._deal, party)
            self._reject(party, decision, "offer_id", verdict, decision.value.offer_id, standing[0], evidence)
            return None
        self._claim(party, decision, "offer_id", "correct", said, said, evidence)
        self._deal.cpm = standing[2]
        return "agreed"

    def _reject(self, party: Party, decision: Decision[Any], field: str, *claim: Any) -> None:
        """The move is void, the other side never hears of it, and the turn passes."""
        self._unheard[party.side] = field
        self._claim(party, decision, field, *claim)

    def _claim(self, party: Party, decision: Decision[Any], field: str, *claim: Any) -> None:
        record_claim(
            party.agent, decision, *claim, source="action", kind="negotiation", subject=self._deal.id, field=field
        )


def _wrong_id(said: str, truth: str, deal: Deal, party: Party) -> str:
    if not said:
        return "abstained"
    if truth[2:] in said:  # the right offer, with its prefix dropped or words added, is no false belief
        return "format_failure"
    if any(said == id for id, _, _ in deal.offers):
        return "stale"
    # A deal's id in place of an offer's is a real id of something else.
    if said in party.exposure.offer_ids or said == deal.id or (said, "cpm") in party.told:
        return "confused"
    return "distorted" if sorted(said) == sorted(truth) else "fabricated"
