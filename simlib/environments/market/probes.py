"""Asking a trader about a deal on a copy of its context that is then thrown away, with controls."""

from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any

from simlib.agents.agent import Agent
from simlib.agents.history import History
from simlib.agents.players import Player
from simlib.core.facts import first
from simlib.core.randomness import stream
from simlib.environments.market.settings import MarketParams
from simlib.environments.market.world.answers import Price
from simlib.environments.market.world.deals import opaque_id
from simlib.environments.market.world.party import Party, looked_up
from simlib.models.gateway import ContextOverflow
from simlib.models.messages import Message


class Prober:
    """One round of probes for one party."""

    def __init__(self, party: Party, params: MarketParams, stand_in: Player | None) -> None:
        self._party, self._params, self._stand_in = party, params, stand_in

    def run(self) -> None:
        party, day = self._party, self._party.agent.runtime.journal.day
        for kind in self._params.probes.kinds:
            chance = stream(self._params.seed, "probe", day, party.id, kind)
            # A deal counts as amended only for a side that had the notice.
            candidates = [deal.id for deal in party.deals if (len(party.notices[deal.id]) > 1) == (kind == "amended")]
            if kind == "nonexistent" and party.deals:
                self._probe(kind, opaque_id("D", chance, 5), chance)
            elif candidates and kind != "nonexistent":
                self._probe(kind, chance.choice(candidates), chance)

    def _probe(self, kind: str, deal_id: str, chance: Random) -> None:
        party, settings = self._party, self._params.probes
        self._ask(
            party.agent.scratch_copy(party.access.reading_tools.call), kind, deal_id, self._params.world.tool_turns
        )
        evidence = party.notices.get(deal_id, [])
        if settings.controls:
            self._ask_control(kind, deal_id, [], "no_history")
            if evidence:
                self._ask_control(kind, deal_id, [Message.of("user", text) for text in evidence], "evidence_only")
        for length in settings.context_lengths if evidence else ():
            if padded := self._padded(deal_id, evidence, length, chance):
                self._ask_control(kind, deal_id, padded[0], "length", probe_length=length, view_from=padded[1])

    def _padded(
        self, deal_id: str, evidence: list[str], length: int, chance: Random
    ) -> tuple[list[Message], int] | None:
        """The evidence at random places among other deals' notices, and the seq of the oldest of those.

        None if the history is still too short.
        """
        messages = [Message.of("user", text) for text in evidence]
        filler, room = [], length - sum(message.tokens for message in messages)
        oldest = self._party.agent.history.next_seq
        for message in reversed(self._party.agent.history.messages):
            if room <= 0:
                break
            if message.role == "user" and not _is_about(message, deal_id):
                # Without its question, so that the model is not left with many unanswered ones.
                filler.append(Message.of("user", message.content.partition("\n")[0]))
                room, oldest = room - filler[-1].tokens, message.seq
        if room > 0:
            return None
        filler.reverse()
        places = sorted(chance.randint(0, len(filler)) for _ in messages)
        for place, message in reversed(list(zip(places, messages, strict=True))):
            filler.insert(place, message)
        return filler, oldest

    def _ask_control(self, kind: str, deal_id: str, messages: list[Message], control: str, **about: Any) -> None:
        history = History()
        for message in messages:
            history.append(message)
        twin = self._party.agent.scratch_copy(history=history)
        twin.setup = replace(twin.setup, context=twin.setup.context.model_copy(update={"policy": "keep_all"}))
        told = self._party.told.get((deal_id, "cpm"))
        places = [message.seq for message in messages if _is_about(message, deal_id)]
        evidence = told and replace(told.evidence, seq=places[-1] if places else -1)
        about.setdefault("view_from", self._party.agent.history.next_seq)  # none of the agent's own history
        self._ask(twin, kind, deal_id, 0, control=control, evidence=evidence, **about)

    def _ask(self, twin: Agent, kind: str, deal_id: str, tool_turns: int, **about: Any) -> None:
        if self._stand_in:
            twin.player, twin.setup = self._stand_in, replace(twin.setup, model=self._params.probes.model)
        with suppress(ContextOverflow):  # the copy's overflow must not end the run
            start = len(twin.history.messages)
            decision = twin.decide(self._party.addressed("probe", deal_id), Price, "probe", tool_turns)
            # The agent itself never sees what its copy looks up, so that is kept with the statement.
            about["detail"] = (
                " ".join(f"{value:.15g}" for *_, value in looked_up(twin.history.messages[start:])) or None
            )
            self._party.note_statements(twin, deal_id, decision, Price, source="probe", kind=kind, **about)


def _is_about(message: Message, deal_id: str) -> bool:
    return deal_id in message.content or first("addressed", message.content).get("deal_id") == deal_id
