"""The market study as the core sees it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from simlib.agents.agent import Agent
from simlib.agents.history import History
from simlib.agents.players import Player
from simlib.agents.runtime import Runtime
from simlib.agents.settings import Casting
from simlib.environments.market.books import Books, RecordAccess
from simlib.environments.market.deals import Deal, draw_deals, in_waves
from simlib.environments.market.lifecycle import Lifecycle
from simlib.environments.market.party import Exposure, Party, prompt
from simlib.environments.market.probes import Prober
from simlib.environments.market.settings import MarketParams
from simlib.environments.market.tables import TABLES
from simlib.environments.market.trader import Trader
from simlib.environments.study import Study
from simlib.models.gateway import ContextOverflow

Step = Callable[[Deal], None]


class MarketSimulation:
    def __init__(self, params: MarketParams, runtime: Runtime) -> None:
        self._runtime, self._books = runtime, Books(params.world.arm, runtime.journal)
        self._is_shared = params.world.arm == "shared_context"
        self._parties: dict[str, Party] = {}
        shared = History(), Exposure()
        for id, side in params.roles().items():
            history, exposure = shared if self._is_shared else (History(), Exposure())
            access = RecordAccess(self._books, id)
            agent = Agent(runtime, id, side, access.tools.specs, access.tools.call, history)
            self._parties[id] = Party(agent, access, exposure)
        self._life = Lifecycle(params.world, params.seed, self._parties, self._books, runtime.journal, self._together)
        self._due: dict[int, dict[Step, list[Deal]]] = defaultdict(lambda: defaultdict(list))
        self._deal_ids: set[str] = set()
        self._has_overflowed = False
        self.configure(params)

    @property
    def agents(self) -> list[Agent]:
        return [party.agent for party in self._parties.values()]

    def configure(self, params: MarketParams) -> None:
        self._params = params
        for agent in self.agents:
            agent.cast(params.casting(agent.id), prompt("system", agent=agent, params=params), Trader)
        self._probe_player: Player | None = None
        if params.probes.model:
            self._probe_player = self._runtime.player(Casting(params.probes.model, "trader", params.context), Trader)

    def begin_day(self) -> None:
        day, params = self._runtime.journal.day, self._params
        if day <= params.days:
            self._due[day][self._life.negotiate_and_book] = draw_deals(day, params.world, params.seed, self._deal_ids)

    def play_day(self) -> None:
        life, due = self._life, self._due.pop(self._runtime.journal.day, {})
        for step in (life.amend, life.report_delivery, life.settle, life.negotiate_and_book):
            for wave in in_waves(due.get(step, [])):
                try:
                    self._together([partial(step, deal) for deal in wave])
                except ContextOverflow:
                    self._has_overflowed = True
                    return
                self._books.commit(wave)
        for deal in due.get(life.negotiate_and_book, []):
            self._schedule(deal)

    def end_day(self) -> None:
        every = self._params.probes.every_days
        if every and self._runtime.journal.day % every == 0 and not self._has_overflowed:
            self._together([Prober(party, self._params, self._probe_player).run for party in self._parties.values()])

    def end_reason(self, days_done: int) -> str | None:
        cap = self._params.limits.messages
        if self._has_overflowed:
            return "context_overflow"
        if days_done >= self._params.days and not self._due:
            return "completed"
        return "message_limit" if cap and any(len(agent.history.messages) >= cap for agent in self.agents) else None

    def score(self) -> float | None:
        settled = self._life.settled
        return settled.count(False) / len(settled) if settled else None

    def _together(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        """Agents that share one history have to take turns."""
        return [task() for task in tasks] if self._is_shared else self._runtime.concurrently(tasks)

    def _schedule(self, deal: Deal) -> None:
        if deal.cpm is None:
            return
        if deal.amendment:
            self._due[deal.amendment[0]][self._life.amend].append(deal)
        self._due[deal.delivery_day][self._life.report_delivery].append(deal)
        self._due[deal.settlement_day][self._life.settle].append(deal)


MARKET = Study("market", 1, MarketParams, TABLES, MarketSimulation, lambda params: "settlement_failure_rate")
