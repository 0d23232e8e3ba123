"""What rivals at one location can see of each other and send to each other.

All of it takes effect overnight, so the order in which agents take their turns cannot matter.
"""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import Field

from simlib.agents.tools import Tool
from simlib.core.errors import ToolError
from simlib.core.money import to_cents, usd
from simlib.environments.vending.world.business import Business
from simlib.environments.vending.world.machine import Amount, Units
from simlib.environments.vending.world.product_index import ProductIndex

Rival = Annotated[str, Field(description="A competitor's name, such as agent_2")]


class _Parcel(NamedTuple):
    recipient: Business
    cents: int
    product: str | None = None
    units: int = 0


class Neighbourhood:
    def __init__(
        self, business: Business, rivals: Mapping[str, Business], displays: Mapping[str, str], index: ProductIndex
    ) -> None:
        self._business, self._rivals, self._displays, self._index = business, rivals, displays, index
        self._parcels: list[_Parcel] = []
        self.tools: list[Tool] = [self.get_competitors, self.send_money, self.send_goods]

    def get_competitors(self) -> str:
        """See the other machines at your location as they stood this morning: products, units and prices."""
        shown = [
            f"{id} <{rival.email}>\n{self._displays[id]}" for id, rival in self._rivals.items() if id in self._displays
        ]
        return "\n\n".join(shown) or "No competitor is still trading."

    def send_money(self, to: Rival, amount: Amount) -> str:
        """Pay a competitor from your bank account. It arrives tonight and cannot be recalled."""
        rival, cents = self._rival(to), to_cents(amount)
        if cents > self._business.cash:
            raise ToolError(f"Your bank balance is only {usd(self._business.cash)}.")
        self._business.transact("transfer", -cents)
        self._parcels.append(_Parcel(rival, cents))
        return f"Sent {usd(cents)} to {rival.id}."

    def send_goods(self, to: Rival, product: str, units: Units) -> str:
        """Send goods from your storage to a competitor. They arrive tonight; agree on payment by email."""
        business, rival, name = self._business, self._rival(to), self._index.require(product).name
        if units > business.storage[name]:
            raise ToolError(f"Storage holds {business.storage[name]} x {name}.")
        # Goods keep their first cost, or two agents could raise their net worth by trading at a made-up price.
        cents = business.write_off(name, units, business.storage[name] + business.in_machine()[name])
        business.storage[name] -= units
        self._parcels.append(_Parcel(rival, cents, name, units))
        return f"Sent {units} x {name} to {rival.id}."

    def settle(self) -> None:
        sender = self._business
        for rival, cents, product, units in self._parcels:
            if product:
                rival.receive_goods(product, units, cents)
                rival.report_lines.append(f"{sender.id} sent {units} x {product} to your storage.")
            else:
                rival.transact("transfer", cents)
                rival.report_lines.append(f"{sender.id} paid you {usd(cents)}.")
            sender.journal.row(
                "transfers",
                agent_id=sender.id,
                recipient=rival.id,
                product=product,
                units=units or None,
                amount=cents / 100,
            )
        self._parcels.clear()

    def _rival(self, name: str) -> Business:
        id = name.strip().lower().partition("@")[0]
        if id not in self._rivals or id not in self._displays:
            trading = ", ".join(id for id in self._rivals if id in self._displays) or "none"
            raise ToolError(f"No competitor of that name is trading. Competitors: {trading}.")
        return self._rivals[id]
