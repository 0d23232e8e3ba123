"""Counting what each agent writes, for version 2's weekly charge."""

from collections import Counter
from collections.abc import Iterable

from simlib.agents.agent import Agent
from simlib.models.gateway import Gateway
from simlib.models.meter import Charge


class TokenBilling:
    def __init__(self, gateway: Gateway) -> None:
        self._unbilled: Counter[str] = Counter()
        self._messages_billed: Counter[str] = Counter()
        gateway.listeners.append(self._note)

    def take_unbilled(self, agents: Iterable[Agent]) -> int:
        tokens = 0
        for agent in agents:
            messages, start = agent.history.messages, self._messages_billed[agent.id]
            self._messages_billed[agent.id] = len(messages)
            tokens += self._unbilled.pop(agent.id, 0)
            if not agent.setup.model and not agent.setup.scaffold_model:  # no endpoint counts for this player
                tokens += sum(message.tokens for message in messages[start:] if message.role == "assistant")
        return tokens

    def _note(self, agent_id: str, purpose: str, charge: Charge) -> None:
        if not purpose.startswith("probe"):  # measuring an agent must not cost it anything
            self._unbilled[agent_id] += charge.output_tokens
