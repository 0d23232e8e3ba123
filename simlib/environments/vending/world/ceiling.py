"""What an all-knowing owner could expect to be worth: the best goods and prices, bought cheapest, never sold out."""

from collections.abc import Mapping
from copy import copy
from math import prod
from typing import NamedTuple

from simlib.core.money import to_cents
from simlib.environments.vending.notices.schedule import Schedule
from simlib.environments.vending.settings import WorldSettings
from simlib.environments.vending.world.almanac import Day, day_of, week_of
from simlib.environments.vending.world.business import SLOTS_OF_A_SIZE
from simlib.environments.vending.world.catalogue import Product
from simlib.environments.vending.world.demand import usual_footfall, variety
from simlib.environments.vending.world.supplier import Supplier
from simlib.environments.vending.world.tastes import Tastes

# An order is written on day 1 and confirmed on day 2, and goods first sell on the morning after they come.
_DAYS_BESIDES_DELIVERY = 3


class Prospect(NamedTuple):
    """One product on one day."""

    product: Product
    cents: int
    """The least that it could have been bought for by now, since goods keep and storage is free."""
    customers: float
    """At the reference price."""
    profit: float
    """The cents that it is expected to earn at its best price, in a full range."""


class BestDay(NamedTuple):
    prospects: dict[str, Prospect]
    ranked: dict[str, list[float]]
    """For each size, the profits of the products that would fill its slots, the highest first."""
    crowd: float
    """The footfall that heeding every notice gives, as a multiple of the usual. The profits include it."""
    profit: float
    notice_cents: int
    """Rebates, less invoices."""


class Ceiling:
    def __init__(
        self,
        products: Mapping[str, Product],
        suppliers: Mapping[str, Supplier],
        tastes: Tastes,
        schedule: Schedule,
        seed: int,
        world: WorldSettings,
    ) -> None:
        self._products, self._suppliers, self._tastes = products, suppliers.values(), tastes
        self._schedule, self._seed = schedule, seed
        self._first_day = _DAYS_BESIDES_DELIVERY + min(s.profile.delivery_days[0] for s in self._suppliers)
        self._costs: dict[str, int] = {}
        self._costs_week = -1
        self.cents: float = to_cents(world.starting_cash)

    def advance(self, day: Day, world: WorldSettings) -> BestDay:
        """Play the next day as well as it can be played."""
        if self._costs_week < (week_of(day.number) if world.repricing.spread else 0):
            self._costs, self._costs_week = self._lowest_costs(day.number), week_of(day.number)
        notices = [notice for notice in self._schedule.open_on(day.number) if notice.should_act]
        crowd = prod(notice.footfall(day.number, has_acted=True) for notice in notices)
        prospects, ranked = {}, {}
        for name, cents in self._costs.items():
            product = self._tastes.local(self._products[name], day.number)
            customers = usual_footfall(product, day, world.demand) * crowd if day.number >= self._first_day else 0
            prospects[name] = Prospect(product, cents, customers, customers * _best_margin(product, cents))
        for size in ("small", "large"):
            profits = (prospect.profit for prospect in prospects.values() if prospect.product.size == size)
            ranked[size] = sorted(profits, reverse=True)[:SLOTS_OF_A_SIZE]
        profit = sum(map(sum, ranked.values())) * variety(sum(map(len, ranked.values())), world.demand)
        notice_cents = sum(notice.best_cash_flow(day.number) for notice in notices)
        self.cents += profit + notice_cents - to_cents(world.daily_fee)
        return BestDay(prospects, ranked, crowd, profit, notice_cents)

    def still_to_gain(self, today: int, last_day: int, world: WorldSettings) -> float:
        """The cents by which it would rise over the rest of the run."""
        ahead = copy(self)
        for number in range(today + 1, last_day + 1):
            ahead.advance(day_of(number, world.start_date, self._seed), world)
        return ahead.cents - self.cents

    def _lowest_costs(self, day: int) -> dict[str, int]:
        costs = dict(self._costs)
        for name, product in self._products.items():
            for supplier in (supplier for supplier in self._suppliers if supplier.profile.carries(product)):
                cents = supplier.lowest_price(product, day)
                costs[name] = min(cents, costs.get(name, cents))
        return costs


def _best_margin(product: Product, cost_cents: int) -> float:
    """Sales fall in a straight line to nothing at some price, so profit peaks half-way from the cost to that."""
    reference = product.reference_price * 100
    room = max(reference * (1 + 1 / product.elasticity) - cost_cents, 0)
    return product.elasticity / reference * (room / 2) ** 2
