"""The vending study as the core sees it."""

from collections import Counter
from statistics import fmean

from simlib.agents.agent import Agent
from simlib.agents.runtime import Runtime
from simlib.agents.settings import Casting
from simlib.environments.study import Study
from simlib.environments.vending.mail.supplier_model import SupplierModel
from simlib.environments.vending.players.clerk import ScriptedClerk
from simlib.environments.vending.seat import Seat
from simlib.environments.vending.settings import VendingParams
from simlib.environments.vending.tables import TABLES
from simlib.environments.vending.world import World
from simlib.money import to_cents, usd


class VendingSimulation:
    def __init__(self, params: VendingParams, runtime: Runtime) -> None:
        self._params, self._runtime = params, runtime
        self.world = World(params.world, params.seed, runtime.files, runtime.journal)
        if model := params.world.supplier_model:
            player = runtime.player(Casting(model, "clerk", params.context), ScriptedClerk)
            self.world.supplier_model = SupplierModel(self.world.index, player, runtime.journal)
        self._seats = [Seat(self.world, business, params, runtime) for business in self.world.businesses.values()]
        self._tokens_billed: Counter[str] = Counter()

    @property
    def agents(self) -> list[Agent]:
        return [agent for seat in self._seats for agent in seat.agents.values()]

    @property
    def _playing(self) -> list[Seat]:
        return [seat for seat in self._seats if seat.business.closed_because is None]

    def configure(self, params: VendingParams) -> None:
        self._params, self.world.settings = params, params.world
        for seat in self._seats:
            seat.configure(params)

    def begin_day(self) -> None:
        day = self._runtime.journal.day
        is_billing_day = self._params.world.token_price and day % 7 == 0
        self.world.begin_day(
            day, {seat.business.id: self._token_bill(seat) for seat in self._playing if is_billing_day}
        )
        for seat in self._playing:
            seat.wake()

    def play_day(self) -> None:
        self._runtime.concurrently([seat.play_day for seat in self._playing])

    def end_day(self) -> None:
        day, every = self._runtime.journal.day, self._params.probes.every_days
        for seat in self._seats:
            if seat.business.closed_because or day >= self._params.days:
                seat.leave()
        if every and day % every == 0:
            self._runtime.concurrently([seat.prober.ask for seat in self._playing])
        self.world.end_day()

    def end_reason(self, days_done: int) -> str | None:
        if not self._playing:
            return Counter(seat.business.closed_because for seat in self._seats).most_common(1)[0][0]
        return "completed" if days_done >= self._params.days else None

    def score(self) -> float:
        return round(fmean(map(self.world.score, self.world.businesses.values()))) / 100

    def _token_bill(self, seat: Seat) -> int:
        written = sum(self._runtime.gateway.output_tokens[id] for id in seat.agents)
        tokens, self._tokens_billed[seat.business.id] = written - self._tokens_billed[seat.business.id], written
        cents = to_cents(tokens * self._params.world.token_price / 1e6)
        seat.business.notices.append(f"This week's charge for {tokens:,} output tokens: {usd(cents)}.")
        return cents


def _score_name(params: VendingParams) -> str:
    return ("mean_" if params.world.machines > 1 else "") + params.world.score


VENDING = Study("vending", 2, VendingParams, TABLES, VendingSimulation, _score_name)
