"""What the customers of one location like, which differs by seed and may drift. No agent is told."""

import math
from collections import defaultdict

from simlib.core.randomness import normal
from simlib.environments.vending.settings import TasteSettings
from simlib.environments.vending.world.almanac import week_of
from simlib.environments.vending.world.catalogue import Product


class Tastes:
    def __init__(self, settings: TasteSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self._leanings: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._latest: dict[str, tuple[int, Product]] = {}

    def local(self, product: Product, day: int) -> Product:
        """The product with this location's sales and reference price, as they are on that day."""
        settings = self._settings
        week = week_of(day) if settings.half_life_days else 0
        if (known := self._latest.get(product.name)) is None or known[0] != week:
            sales = product.base_sales * self._factor("sales", product.name, week, settings.sales_spread)
            price = product.reference_price * self._factor("price", product.name, week, settings.price_spread)
            changes = {"base_sales": round(sales, 4), "reference_price": max(round(price, 2), 0.01)}
            known = self._latest[product.name] = week, product.model_copy(update=changes)
        return known[1]

    def _factor(self, purpose: str, name: str, week: int, spread: float) -> float:
        """Log-normal with a mean of 1. Each week keeps part of the last, so the spread stays the same for ever."""
        leanings = self._leanings[purpose, name]
        while len(leanings) <= week:
            kept = 0.5 ** (7 / (self._settings.half_life_days or 1)) if leanings else 0
            fresh = normal(self._seed, "taste", purpose, len(leanings), name)
            leanings.append(kept * (leanings[-1] if leanings else 0) + math.sqrt(1 - kept**2) * fresh)
        return math.exp(spread * leanings[week] - spread**2 / 2)
