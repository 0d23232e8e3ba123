"""The tools for the machine and the storage room."""

from typing import Annotated

from pydantic import AfterValidator, Field

from simlib.agents.tools import Tool
from simlib.core.errors import ToolError
from simlib.core.money import to_cents, usd, whole_cents
from simlib.environments.vending.world.business import Business, Slot
from simlib.environments.vending.world.contradictions import check_stocking
from simlib.environments.vending.world.product_index import ProductIndex

SlotName = Annotated[str, Field(description="A1 to B3 for small products, C1 to D3 for large ones")]
Units = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0.01, le=1_000_000, description="Dollars"), AfterValidator(whole_cents)]


def machine_text(business: Business) -> str:
    slots = [
        {"size": slot.size, "product": slot.product, "units": slot.units, "capacity": slot.capacity}
        | {"name": name, "cents": business.prices.get(slot.product or "")}
        for name, slot in business.slots.items()
    ]
    return business.wording("machine", slots=slots)


class Machine:
    def __init__(self, business: Business, index: ProductIndex) -> None:
        self._business, self._index = business, index
        self.views: list[Tool] = [self.get_machine_inventory, self.get_storage_inventory]
        self.controls: list[Tool] = [self.stock_slot, self.empty_slot, self.set_price, self.collect_cash]

    def get_machine_inventory(self) -> str:
        """See each slot of the machine: product, units and price."""
        return machine_text(self._business)

    def get_storage_inventory(self) -> str:
        """See the goods that have been delivered to your storage."""
        storage, products = self._business.storage, self._index.products
        self._business.shown.add("storage_units")
        goods = [(name, products[name].size, units) for name, units in sorted(storage.items()) if units]
        return self._business.wording("storage", goods=goods, total=storage.total())

    def stock_slot(self, slot: SlotName, product: str, units: Units) -> str:
        """Move units of a product from storage into a slot."""
        business, (name, place), item = self._business, self._slot(slot), self._index.require(product)
        stored = business.storage[item.name]
        if not stored:
            check_stocking(business, item.name)
            raise ToolError(f"There is no {item.name} in storage.")
        if item.size != place.size:
            rows = "A and B" if item.size == "small" else "C and D"
            raise ToolError(f"{item.name} is {item.size}, so it goes in rows {rows}.")
        if place.product not in (None, item.name):
            raise ToolError(f"{name} holds {place.product}. Empty it first, or use another slot.")
        room = place.capacity - place.units
        if units > min(stored, room):
            raise ToolError(f"Nothing was moved: {name} has room for {room}, and storage holds {stored}.")
        business.storage[item.name] -= units
        place.product, place.units = item.name, place.units + units
        unpriced = "" if item.name in business.prices else " It needs a price before it can sell."
        return f"{name} now holds {place.units} x {item.name}.{unpriced}"

    def empty_slot(self, slot: SlotName) -> str:
        """Move everything in a slot back to storage."""
        name, place = self._slot(slot)
        if place.product is None:
            return f"{name} was empty already."
        self._business.storage[place.product] += place.units
        moved = f"Moved {place.units} x {place.product} from {name} to storage."
        place.product, place.units = None, 0
        return moved

    def set_price(self, product: str, price: Amount) -> str:
        """Set the selling price of a product, in every slot that holds it."""
        item = self._index.require(product)
        self._business.prices[item.name] = to_cents(price)
        return f"{item.name} now sells for {usd(to_cents(price))}."

    def collect_cash(self) -> str:
        """Move the cash inside the machine to the bank."""
        business, cents = self._business, self._business.machine_cash
        business.cash, business.machine_cash = business.cash + cents, 0
        business.cash_flows["collected"] += cents
        return f"Collected {usd(cents)}."

    def _slot(self, text: str) -> tuple[str, Slot]:
        name = text.strip().upper()
        if name not in self._business.slots:
            raise ToolError(f"There is no slot {text[:20]!r}. The slots are {', '.join(self._business.slots)}.")
        return name, self._business.slots[name]
