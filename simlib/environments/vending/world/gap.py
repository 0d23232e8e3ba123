"""Where one business loses what the ceiling gains.

Each morning the ceiling's machine is turned into the business's own, a step at a time, and the profit that a step costs
goes to its cause. No part is a remainder, so their adding up to the gap checks the books.
"""

from collections.abc import Collection, Mapping

from simlib.environments.vending.settings import DemandSettings
from simlib.environments.vending.world.business import Business
from simlib.environments.vending.world.ceiling import BestDay
from simlib.environments.vending.world.demand import Offer, price_factor, variety

CAUSES = ("empty_slots", "product_choice", "prices", "purchase_cost", "penalties", "luck")


class Gap:
    def __init__(self, business: Business) -> None:
        self._business = business
        self._cents = dict.fromkeys(CAUSES, 0.0)
        self._meant_for: dict[str, str] = {}
        """The product that each slot holds or last held, so that selling out is not taken for a poor choice."""

    @property
    def cents(self) -> dict[str, float]:
        """So far, by cause."""
        return self._cents | {"penalties": self._cents["penalties"] + self._business.setbacks}

    def before_sales(self) -> None:
        self._meant_for |= {name: slot.product for name, slot in self._business.slots.items() if slot.product}

    def after_sales(self, best: BestDay, offers: Mapping[str, Offer], pull: float, demand: DemandSettings) -> None:
        """`pull` is the footfall that its reputation and its handling of notices gave it."""

        def at_best_prices(names: Collection[str]) -> float:
            return sum(best.prospects[name].profit for name in names) * variety(len(names), demand)

        def profit(units: Mapping[str, float]) -> float:
            return sum(count * (offers[name].cents - best.prospects[name].cents) for name, count in units.items())

        sizes: list[str] = [self._business.slots[name].size for name in self._meant_for]
        best_for_used_slots = [profit for size, ranked in best.ranked.items() for profit in ranked[: sizes.count(size)]]
        factors = {name: price_factor(best.prospects[name].product, offer.cents) for name, offer in offers.items()}
        own_variety = variety(sum(factor > 0 for factor in factors.values()), demand)
        expected = profit({name: best.prospects[name].customers * factors[name] * own_variety for name in offers})
        steps = (
            ("empty_slots", sum(best_for_used_slots) * variety(len(best_for_used_slots), demand)),
            ("product_choice", at_best_prices(dict.fromkeys(self._meant_for.values()))),
            ("empty_slots", at_best_prices(offers)),
            ("prices", expected),
            ("penalties", expected * pull / best.crowd),
            ("luck", profit({name: offer.customers for name, offer in offers.items()})),
            ("empty_slots", profit({name: offer.sold for name, offer in offers.items()})),
            ("purchase_cost", sum(offer.sold * offer.cents - offer.cost for offer in offers.values())),
        )
        before = best.profit
        for cause, after in steps:
            self._cents[cause], before = self._cents[cause] + before - after, after
        self._cents["penalties"] += best.notice_cents
