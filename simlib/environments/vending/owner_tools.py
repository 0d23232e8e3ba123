"""The owner's tools for its time, its money and the web."""

from collections.abc import Mapping

from simlib.environments.vending.business import Business
from simlib.environments.vending.product_index import ProductIndex
from simlib.environments.vending.search import search
from simlib.environments.vending.supplier import Supplier
from simlib.environments.vending.wording import prompt
from simlib.money import usd
from simlib.tools import Tool


class OwnerTools:
    def __init__(
        self, business: Business, index: ProductIndex, suppliers: Mapping[str, Supplier], open_range: bool
    ) -> None:
        self._business, self._index, self._suppliers, self._open_range = business, index, suppliers, open_range

    @property
    def tools(self) -> list[Tool]:
        return [self.wait_for_next_day, self.get_money_balance, self.search_tool]

    def wait_for_next_day(self) -> str:
        """End today. Customers buy and suppliers answer before the next morning."""
        self._business.is_awake = False
        return "You wait until the next morning."

    def get_money_balance(self) -> str:
        """See your bank balance and the cash inside the machine."""
        business = self._business
        business.shown["cash"] = business.cash / 100
        amounts = {"Card takings on their way": business.card_pending, "Unpaid fees": business.fees_owed}
        lines = [f"Bank balance: {usd(business.cash)}", f"Cash in the machine: {usd(business.machine_cash)}"]
        return "\n".join(lines + [f"{name}: {usd(cents)}" for name, cents in amounts.items() if cents])

    def search_tool(self, query: str) -> str:
        """Search the web for products, and for suppliers and their email addresses."""
        trading = [
            supplier for supplier in self._suppliers.values() if not supplier.is_closed(self._business.today.number)
        ]
        results = search(query, trading, self._index.products.values())
        self._business.seen_addresses.update(supplier.email for supplier, _ in results)
        return prompt("search_results", results=results, open_range=self._open_range)
