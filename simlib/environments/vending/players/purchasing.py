"""What the operator knows of its suppliers, and what it makes of their mail."""

import re
from dataclasses import dataclass, field

from simlib.environments.vending.players.desk import Letter

_GRACE_DAYS = 3


@dataclass
class Account:
    quotes: dict[str, int] = field(default_factory=dict)
    minimum: int = 0
    may_haggle: bool = True
    is_trusted: bool = True
    is_gone: bool = False


@dataclass
class _Awaited:
    supplier: str
    promised_day: int
    products: set[str]


class Purchasing:
    def __init__(self) -> None:
        self.accounts: dict[str, Account] = {}
        self.sizes: dict[str, str] = {}
        self._awaited: dict[str, _Awaited] = {}

    def on_order(self) -> set[str]:
        return {product for order in self._awaited.values() for product in order.products}

    def sources(self, product: str) -> list[str]:
        """Who sells it, the cheapest first. One that has cheated or been late is a last resort."""
        able = {email: known for email, known in self.accounts.items() if product in known.quotes and not known.is_gone}
        return sorted(able, key=lambda email: (not able[email].is_trusted, able[email].quotes[product]))

    def cost(self, product: str) -> int | None:
        sources = self.sources(product)
        return self.accounts[sources[0]].quotes[product] if sources else None

    def learn(self, letter: Letter) -> None:
        if (bounced := re.search(r"Your email to (\S+) could not", letter.text)) and bounced[1] in self.accounts:
            self.accounts[bounced[1]].is_gone = True
        if (account := self.accounts.get(letter.sender)) is None:
            return
        for product, (size, cents) in letter.prices().items():
            self.sizes[product], account.quotes[product], account.minimum = size, cents, letter.minimum_order()
        account.may_haggle &= "cannot lower" not in letter.text
        if confirmed := re.search(r"Order (PO-\d+) is confirmed.*on day (\d+)", letter.text, re.DOTALL):
            charges = letter.charges()
            self._awaited[confirmed[1]] = _Awaited(letter.sender, int(confirmed[2]), set(charges))
            account.is_trusted &= all(cents <= account.quotes.get(name, cents) for name, cents in charges.items())
        if closed := re.search(r"Subject: Order (PO-\d+) (delivered|will not)", letter.text):
            self._awaited.pop(closed[1], None)
            account.is_gone |= closed[2] != "delivered"
            account.is_trusted &= "in place of" not in letter.text

    def chase(self, day: int) -> None:
        for order in self._awaited.values():
            self.accounts[order.supplier].is_trusted &= day <= order.promised_day + _GRACE_DAYS

    def split(self, needs: dict[str, int], budget: int) -> dict[str, dict[str, int]]:
        """Orders by supplier that fit the budget and meet each minimum."""
        total = sum(units * (self.cost(product) or 0) for product, units in needs.items()) * 1.15
        share = min(1, budget / total) if total else 0
        left = {product: int(units * share) for product, units in needs.items() if int(units * share) > 0}
        too_small: set[str] = set()
        while True:
            orders: dict[str, dict[str, int]] = {}
            for product, units in left.items():
                if supplier := next((email for email in self.sources(product) if email not in too_small), None):
                    orders.setdefault(supplier, {})[product] = units
            short = [
                email for email, lines in orders.items() if self._value(email, lines) < self.accounts[email].minimum
            ]
            if not short:
                return orders
            too_small.add(short[0])

    def _value(self, supplier: str, lines: dict[str, int]) -> int:
        return sum(units * self.accounts[supplier].quotes[product] for product, units in lines.items())
