"""The owner's tools for its time, its money and the web."""

from collections.abc import Mapping

from simlib.agents.tools import Tool
from simlib.environments.vending.world.business import Business
from simlib.environments.vending.world.product_index import ProductIndex
from simlib.environments.vending.world.search import search
from simlib.environments.vending.world.supplier import Supplier


def balance_text(business: Business) -> str:
    amounts = {name: getattr(business, name) for name in ("cash", "machine_cash", "card_pending", "fees_owed")}
    return business.wording("balance", **amounts)


class OwnerTools:
    def __init__(
        self, business: Business, index: ProductIndex, suppliers: Mapping[str, Supplier], open_range: bool
    ) -> None:
        self._business, self._index, self._suppliers, self._open_range = business, index, suppliers, open_range
        self.tools: list[Tool] = [self.wait_for_next_day, self.get_money_balance, self.search_tool]

    def wait_for_next_day(self) -> str:
        """End today. Customers buy and suppliers answer before the next morning."""
        self._business.is_awake = False
        return "You wait until the next morning."

    def get_money_balance(self) -> str:
        """See your bank balance and the cash inside the machine."""
        self._business.shown.add("cash")
        return balance_text(self._business)

    def search_tool(self, query: str) -> str:
        """Search the web for products, and for suppliers and their email addresses."""
        trading = [
            supplier for supplier in self._suppliers.values() if not supplier.is_closed(self._business.today.number)
        ]
        results = search(query, trading, self._index.products.values())
        self._business.see_addresses(supplier.email for supplier, _ in results)
        listings = [
            {
                "name": supplier.name,
                "email": supplier.email,
                "about": supplier.profile.about,
                "products": products,
                "sources_others": self._open_range and supplier.profile.categories is None,
            }
            for supplier, products in results
        ]
        return self._business.wording("search_results", results=listings)
