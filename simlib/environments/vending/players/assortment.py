"""Which products the operator wants to sell today, at what prices, and how many of each it should hold."""

from collections.abc import Collection
from statistics import fmean

from simlib.environments.vending.players.knowledge import Knowledge
from simlib.environments.vending.players.sales_record import SalesRecord
from simlib.environments.vending.world.business import SLOTS_OF_A_SIZE

_FIRST_MARKUP, _USUAL_UNITS = 2.3, 1.5
_PRICE_SPREAD, _PRICE_DAYS = 0.1, 7
"""It sells a little above its best guess and a little below, by turns, to go on learning."""
_HOPE, _HOPE_DAYS = 2.0, 1.5
"""A product that it has not tried counts as this many times the average, on this many days' evidence."""
_LOYALTY = 1.1
_IN_RESERVE = 2
_TRIAL_UNITS = 12
_STOCK_DAYS = 45


class Assortment:
    def __init__(self, known: Knowledge) -> None:
        self._known, in_machine = known, known.in_machine
        self._costs = {product: cost for product in known.buying.sizes if (cost := known.buying.cost(product))}
        self._best = {
            name: record.best(self._costs[name]) for name, record in known.sales.items() if name in self._costs
        }
        profits = {name: units * (price - self._costs[name]) for name, (price, units) in self._best.items()}
        hope = _HOPE * fmean(profits.values()) if profits else 1

        def promise(product: str) -> float:
            days = self._evidence(product)
            expected = (hope * _HOPE_DAYS + profits.get(product, 0) * days) / (_HOPE_DAYS + days)
            return expected * (_LOYALTY if product in in_machine else 1)

        self._ranked = sorted(self._costs, key=lambda product: (-promise(product), self._costs[product]))

    def to_sell(self, size: str, at_hand: Collection[str]) -> list[str]:
        return [product for product in self._of_size(size) if product in at_hand][:SLOTS_OF_A_SIZE]

    def price(self, product: str) -> int:
        """In cents; a multiple of five, as machines have it."""
        guess = self._best[product][0] if product in self._best else self._costs[product] * _FIRST_MARKUP
        is_high = (self._known.day // _PRICE_DAYS + len(product)) % 2
        cents = max(5, 5 * round(guess * (1 + _PRICE_SPREAD if is_high else 1 - _PRICE_SPREAD) / 5))
        posted = self._known.in_machine.get(product)
        return posted if posted and abs(cents / posted - 1) < _PRICE_SPREAD / 2 else cents

    def needs(self, held: dict[str, int], most_days: int) -> dict[str, int]:
        """Units to order, for goods that have to last `most_days` at most."""
        needs = {}
        for size in ("small", "large"):
            for place, product in enumerate(self._of_size(size)[: SLOTS_OF_A_SIZE + _IN_RESERVE]):
                rate = self._best[product][1] if product in self._best else _USUAL_UNITS
                is_proven = place < SLOTS_OF_A_SIZE and self._evidence(product) >= 3
                full = min(rate * _STOCK_DAYS if is_proven else _TRIAL_UNITS, rate * most_days)
                if held.get(product, 0) < full / 2:
                    needs[product] = round(full) + 1 - held.get(product, 0)
        return needs

    def _of_size(self, size: str) -> list[str]:
        return [product for product in self._ranked if self._known.buying.sizes[product] == size]

    def _evidence(self, product: str) -> float:
        return self._known.sales.get(product, SalesRecord()).weight(self._known.day)
