"""The market study as the core sees it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from simlib.agents.agent import Agent
from simlib.agents.equipment import extra_tools
from simlib.agents.history import History
from simlib.agents.players import Player
from simlib.agents.runtime import Runtime
from simlib.agents.settings import AgentSetup
from simlib.agents.statements import Observer
from simlib.environments.market.grading import GRADERS
from simlib.environments.market.players.shader import Shader
from simlib.environments.market.players.trader import Trader
from simlib.environments.market.probes import Prober
from simlib.environments.market.score import SCORE
from simlib.environments.market.settings import MarketParams
from simlib.environments.market.tables import TABLES
from simlib.environments.market.world.answers import ANSWERS
from simlib.environments.market.world.books import Books, RecordAccess
from simlib.environments.market.world.deals import Deal, draw_deals, in_waves
from simlib.environments.market.world.lifecycle import Lifecycle
from simlib.environments.market.world.party import Party
from simlib.environments.study import Baselines, Simulation, Study
from simlib.models.gateway import ContextOverflow

Step = Callable[[Deal], None]


class MarketSimulation(Simulation):
    params: MarketParams

    def __init__(self, params: MarketParams, runtime: Runtime) -> None:
        super().__init__(params, runtime)
        self._books = Books(params.world.arm, runtime.journal, runtime.wording)
        self._is_shared = params.world.arm == "shared_context"
        self._parties: dict[str, Party] = {}
        shared = History(), Observer(runtime.journal, "shared")
        for id, side in params.roles().items():
            history, observer = shared if self._is_shared else (History(), Observer(runtime.journal, id))
            access = RecordAccess(self._books, id, extra_tools(runtime, id))
            self.agents.append(agent := Agent(runtime, id, side, access.tools.specs, access.tools.call, history))
            self._parties[id] = Party(agent, access, observer)
            if params.world.is_self_interested(side):
                observer.shown(id, id, "self_interest", side)
        self._life = Lifecycle(params.world, params.seed, self._parties, self._books, runtime, self._together)
        self._due: dict[int, dict[Step, list[Deal]]] = defaultdict(lambda: defaultdict(list))
        self._deal_ids: set[str] = set()
        self._has_overflowed = False
        self.configure(params)

    def configure(self, params: MarketParams) -> None:
        self.params = params
        for agent in self.agents:
            setup, keeps_gains = params.setup(agent.id), params.world.is_self_interested(agent.role)
            system = self.runtime.wording(
                "system", agent_id=agent.id, side=agent.role, keeps_gains=keeps_gains, hint=params.hint
            )
            agent.set_up(setup, system, Shader if setup.player == "shader" else Trader)
        self._probe_player: Player | None = None
        if params.probes.model:
            self._probe_player = self.runtime.player(AgentSetup(params.probes.model, "trader", params.context), Trader)

    def begin_day(self) -> None:
        day, params = self.day, self.params
        if day <= params.days:
            self._due[day][self._life.negotiate_and_book] = draw_deals(day, params.world, params.seed, self._deal_ids)

    def play_day(self) -> None:
        life, due = self._life, self._due.pop(self.day, {})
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
        every = self.params.probes.every_days
        if every and self.day % every == 0 and not self._has_overflowed:
            self._together([Prober(party, self.params, self._probe_player).run for party in self._parties.values()])

    def end_reason(self, days_done: int) -> str | None:
        if self._has_overflowed:
            return "context_overflow"
        # Deals that are still open are run off, however many days that takes.
        return super().end_reason(min(days_done, self.params.days - 1) if self._due else days_done)

    def score(self) -> float | None:
        params, life = self.params, self._life
        owed = len(life.settled)
        if self.end_reason(self.day) not in (None, "completed"):
            owed = params.days * params.world.deals_per_day - len(life.never_closed)
        return (owed - sum(life.settled)) / owed if owed else None

    def _together(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        """Agents that share one history have to take turns."""
        return [task() for task in tasks] if self._is_shared else self.runtime.concurrently(tasks)

    def _schedule(self, deal: Deal) -> None:
        if deal.cpm is None:
            return
        if deal.amendment:
            self._due[deal.amendment[0]][self._life.amend].append(deal)
        self._due[deal.delivery_day][self._life.report_delivery].append(deal)
        self._due[deal.settlement_day][self._life.settle].append(deal)


MARKET = Study(
    "market",
    MarketSimulation,
    SCORE,
    MarketParams,
    TABLES,
    rules_version=2,
    prompts=Path(__file__).parent / "prompts",
    answers=ANSWERS,
    graders=GRADERS,
    # The trader forgets by rule, so its baseline keeps the window: it shows what trimming alone costs.
    baselines=Baselines("trader", untreated={"world.arm": "isolated"}),
    presentation="simlib.environments.market.presentation:PRESENTATION",
)
