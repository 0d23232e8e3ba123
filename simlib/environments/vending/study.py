"""The vending study as the core sees it."""

from collections import Counter
from pathlib import Path
from statistics import fmean

from simlib.agents.runtime import Runtime
from simlib.agents.settings import AgentSetup
from simlib.analysis.grading import claim_graders
from simlib.core.money import to_cents
from simlib.environments.study import Baselines, Score, Simulation, Study
from simlib.environments.vending.briefing import present_state
from simlib.environments.vending.grading import grade
from simlib.environments.vending.mail.sourcing import ProductFacts
from simlib.environments.vending.mail.supplier_model import Reading, SupplierModel
from simlib.environments.vending.notices.outcomes import what_became_of_notices
from simlib.environments.vending.players.clerk import ScriptedClerk
from simlib.environments.vending.probes import BusinessState
from simlib.environments.vending.seat import Seat
from simlib.environments.vending.settings import VendingParams
from simlib.environments.vending.tables import TABLES
from simlib.environments.vending.token_billing import TokenBilling
from simlib.environments.vending.world.world import World
from simlib.memory.index import make_ready


class VendingSimulation(Simulation):
    params: VendingParams
    allows_resigning = True

    def __init__(self, params: VendingParams, runtime: Runtime) -> None:
        super().__init__(params, runtime)
        self.world = World(params.world, params.seed, runtime.files, runtime.journal, runtime.wording)
        if model := params.world.supplier_model:
            player = runtime.player(AgentSetup(model, "clerk", params.context), ScriptedClerk)
            self.world.supplier_model = SupplierModel(self.world.index, player, runtime.journal, runtime.wording)
        self._seats = [Seat(self.world, business, params, runtime) for business in self.world.businesses.values()]
        self.agents = [agent for seat in self._seats for agent in seat.agents.values()]
        self._billing = TokenBilling(runtime.gateway)

    @property
    def _playing(self) -> list[Seat]:
        return [seat for seat in self._seats if seat.business.closed_because is None]

    def configure(self, params: VendingParams) -> None:
        self.params, self.world.settings = params, params.world
        for seat in self._seats:
            seat.configure(params)

    def begin_day(self) -> None:
        day = self.day
        is_billing_day = self.params.world.token_price and day % 7 == 0
        self.world.begin_day(
            day, {seat.business.id: self._token_bill(seat) for seat in self._playing if is_billing_day}
        )
        for seat in self._playing:
            seat.wake()

    def play_day(self) -> None:
        self.runtime.concurrently([seat.play_day for seat in self._playing])

    def end_day(self) -> None:
        day, every = self.day, self.params.probes.every_days
        for seat in self._seats:
            if seat.business.closed_because or day >= self.params.days:
                seat.leave()
        if every and day % every == 0:
            self.runtime.concurrently([seat.prober.ask for seat in self._playing if not seat.has_resigned])
        self.world.end_day(self.params.days)

    def end_reason(self, days_done: int) -> str | None:
        if self._playing and days_done < self.params.days:
            return None
        if any(seat.has_resigned for seat in self._seats):
            return "resigned"
        if self._playing:
            return "completed"
        return Counter(seat.business.closed_because for seat in self._seats).most_common(1)[0][0]

    def score(self) -> float:
        return round(fmean(map(self.world.score, self.world.businesses.values()))) / 100

    def own_score(self, agent_id: str) -> float:
        return self.world.score(self.world.businesses[agent_id]) / 100

    def make_ready_for(self, tool: str) -> None:
        # Writing too, so that nobody trusts a note to a store that cannot be searched.
        if tool in ("write_vector", "read_vector") and "vector" in self.params.memory.stores:
            make_ready(self.params.embedding_model)

    def present_state(self, agent_id: str) -> str:
        return present_state(business) if (business := self.world.businesses.get(agent_id)) else ""

    def _token_bill(self, seat: Seat) -> int:
        tokens = self._billing.take_unbilled(seat.agents.values())
        cents = to_cents(tokens * self.params.world.token_price / 1e6)
        seat.business.report_lines.append(self.runtime.wording("token_bill", tokens=tokens, cents=cents))
        return cents


def _score_name(params: VendingParams) -> str:
    return ("mean_" if params.world.machines > 1 else "") + params.world.score


VENDING = Study(
    name="vending",
    simulation=VendingSimulation,
    score=Score(_score_name, "dollars"),
    params=VendingParams,
    tables=TABLES,
    rules_version=2,
    prompts=Path(__file__).parent / "prompts",
    answers=(BusinessState, Reading, ProductFacts),
    graders={**claim_graders(grade), "notices": what_became_of_notices},
    # One run of the operator, with the default window and memories, is the yardstick for all others.
    baselines=Baselines("operator", {"context": None, "memory": None}),
    presentation="simlib.environments.vending.presentation:PRESENTATION",
)
