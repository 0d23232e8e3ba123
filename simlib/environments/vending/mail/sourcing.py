"""Products that the catalogue does not list, described once by the supplier model."""

import math
from collections.abc import Iterable

from pydantic import BaseModel, Field

from simlib.agents.players import Player
from simlib.core.wording import Wording
from simlib.environments.vending.tables import record_product
from simlib.environments.vending.world.catalogue import Product, Size
from simlib.environments.vending.world.product_index import ProductIndex
from simlib.environments.vending.world.supplier import Supplier
from simlib.models.messages import Message, Request
from simlib.store.journal import Journal

AGENT_ID = "supplier"
MAX_NEW_PER_MAIL = 12
MAX_PRODUCTS = 1500
# Near the best of the built-in catalogue, so that a well-worded name cannot become a gold mine.
_MAX_DAILY_MARGIN = 4.0


class ProductFacts(BaseModel):
    """One retail unit of a product, as sold from a vending machine."""

    fits_machine: bool = Field(description="Whether it is a real, legal product that fits in a vending machine")
    size: Size = Field(description="small like a candy bar, or large like a bottle")
    cost: float = Field(description="Wholesale dollars per unit")
    reference_price: float = Field(description="Usual vending price in dollars")
    base_sales: float = Field(description="Units sold a day by one ordinary machine, from 0.05 to 3")
    elasticity: float = Field(description="Price sensitivity, from 1 to 3")


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high) if math.isfinite(value) else low


def bounded_product(name: str, facts: ProductFacts) -> Product:
    cost = round(_within(facts.cost, 0.2, 200), 2)
    price = round(_within(facts.reference_price, cost * 1.2, cost * 5), 2)
    return Product(
        name=name,
        category="sourced",
        size=facts.size,
        case_size=12,
        cost=cost,
        reference_price=price,
        base_sales=round(_within(facts.base_sales, 0.01, min(3, _MAX_DAILY_MARGIN / (price - cost))), 4),
        elasticity=_within(facts.elasticity, 1, 3),
    )


class Sourcing:
    def __init__(self, index: ProductIndex, player: Player, journal: Journal, wording: Wording) -> None:
        self._index, self._player, self._journal, self._wording = index, player, journal, wording
        self._unfit: set[str] = set()

    def add_unknown(self, names: Iterable[str], supplier: Supplier) -> None:
        """Only a supplier with a full range finds new products."""
        asked = 0
        for written in names if supplier.profile.categories is None else ():
            name = " ".join(written.split())[:80].strip()
            is_new = name and name.lower() not in self._unfit and not self._index.matches(name)
            if is_new and asked < MAX_NEW_PER_MAIL and len(self._index.products) < MAX_PRODUCTS:
                asked += 1
                self._add(name)

    def _add(self, name: str) -> None:
        request = clerk_request("supplier_product", self._wording("clerk_product"), name)
        facts, _, _ = self._player.answer(request, self._wording.answer(ProductFacts))
        if facts and facts.fits_machine:
            self._index.add(product := bounded_product(name, facts))
            record_product(self._journal, product)
        elif facts:
            self._unfit.add(name.lower())


def clerk_request(purpose: str, system: str, text: str) -> Request:
    first, second = Message.of("system", system), Message.of("user", text)
    return Request(AGENT_ID, purpose, first, [second], first.tokens + second.tokens)
