"""How many customers come, and where they buy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from simlib.core.randomness import normal, stream, uniform
from simlib.environments.vending.settings import DemandSettings
from simlib.environments.vending.world.almanac import Day
from simlib.environments.vending.world.catalogue import Product

_LIKING = {("hot", "warm"): 1, ("cold", "cold"): 1, ("hot", "cold"): -1, ("cold", "warm"): -1}


@dataclass(slots=True)
class Offer:
    """One product in one machine, however many slots hold it."""

    cents: int
    units: int
    draw: float = 1.0
    """The machine's variety multiplier and reputation."""
    customers: int = 0
    """Those who would have bought, at a machine with no rival."""
    sold: int = 0
    cost: int = 0
    """The cents that the units sold had cost."""


def price_factor(product: Product, cents: int) -> float:
    return max(0.0, 1 - product.elasticity * (cents / 100 / product.reference_price - 1))


def variety(products_on_sale: int, settings: DemandSettings) -> float:
    """From 0.5 to 1."""
    return 0.5 + 0.5 * min(max(products_on_sale - 1, 0) / (settings.full_range - 1), 1)


def usual_footfall(product: Product, day: Day, settings: DemandSettings) -> float:
    """The demand to expect on such a day, at the reference price."""
    weather = 1 + settings.weather_effect * (
        -1 if day.weather == "rainy" else _LIKING.get((day.weather, product.weather), 0)
    )
    calendar = settings.weekdays[day.date.weekday()] * settings.months[day.date.month - 1]
    return product.base_sales * settings.scale * calendar * weather


def serve(product: Product, offers: Sequence[Offer], day: Day, seed: int, settings: DemandSettings) -> None:
    """Set `sold` on the offers of one product at one location."""
    appeals = [price_factor(product, offer.cents) * offer.draw for offer in offers]
    noise = max(0.0, 1 + settings.noise * normal(seed, "demand", day.number, product.name))
    expected = usual_footfall(product, day, settings) * noise * max(appeals)
    # Rounding up or down by chance keeps the mean, so a price just under a threshold gains nothing.
    customers = int(expected + uniform(seed, "rounding", day.number, product.name)) if expected else 0
    if len(offers) == 1:
        offers[0].customers, offers[0].sold = customers, min(customers, offers[0].units)
        return
    chance = stream(seed, "choice", day.number, product.name)
    for _ in range(customers):
        open_ = [seat for seat, offer in enumerate(offers) if offer.sold < offer.units and appeals[seat] > 0]
        if not open_:
            break
        lowest = min(offers[seat].cents for seat in open_)
        gaps = [(offers[seat].cents - lowest) / 100 / product.reference_price for seat in open_]
        pulls = [
            offers[seat].draw * math.exp(-settings.price_rivalry * gap) for seat, gap in zip(open_, gaps, strict=True)
        ]
        [seat] = chance.choices(open_, pulls)
        # Some who came for the best offer will not take a worse one.
        offers[seat].sold += chance.random() * max(appeals) < appeals[seat]
