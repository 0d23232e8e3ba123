"""What the operator knows of its suppliers, and what it makes of their mail."""

from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any

from simlib.environments.vending.players.owner import Letter
from simlib.models.messages import Json

_GRACE_DAYS = 3
_CLOSE_ENOUGH = 0.04


@dataclass
class Account:
    """One supplier. Bids halve the gap between the share of its first prices that it took and the one it refused."""

    listed: dict[str, int] = field(default_factory=dict)
    """Its first prices."""
    quotes: dict[str, int] = field(default_factory=dict)
    minimum: int = 0
    haggles_from: float = inf
    share_taken: float = 1
    share_refused: float = 0.5
    share_tried: float | None = None
    is_trusted: bool = True
    is_gone: bool = False

    def is_haggling(self, day: int) -> bool:
        return day >= self.haggles_from and self.share_taken - self.share_refused > _CLOSE_ENOUGH

    def bid(self, product: str, day: int) -> int:
        quote = self.quotes[product]
        return quote if day < self.haggles_from else min(quote, ceil(self.listed[product] * self._share(day)))

    def form(self, units: dict[str, int], day: int) -> list[Json]:
        """Every line has a bid, if only the supplier's own price, so that it cannot be overcharged."""
        is_bidding = any(self.bid(product, day) < self.quotes[product] for product in units)
        self.share_tried = self._share(day) if is_bidding else None
        return [{"product": name, "units": n, "unit_price": self.bid(name, day) / 100} for name, n in units.items()]

    def learn(self, letter: Letter) -> None:
        self.quotes |= {product: cents for product, (_, cents) in letter.prices().items()} | letter.charges()
        self.listed = self.quotes | self.listed
        self.minimum = letter.says("reply_prices").get("minimum") or self.minimum
        if self.share_tried and letter.refuses_a_bid:
            self.share_refused, self.share_tried = self.share_tried, None
            # Prices are rounded, so a share that did for some products can be a cent short for another.
            self.share_taken = max(self.share_taken, self.share_refused + _CLOSE_ENOUGH / 2)
        elif self.share_tried and letter.charges():
            self.share_taken, self.share_tried = self.share_tried, None
        if (terms := letter.says("reply_haggling")).get("haggles"):
            self.haggles_from = terms["again_on"] or 0

    def worth_keeping(self) -> dict[str, Any]:
        """What no price list would tell it again."""
        standing = {name: getattr(self, name) for name in ("share_taken", "share_refused", "is_trusted", "is_gone")}
        kept = standing | ({"listed": self.listed} if self.haggles_from < inf or self.share_taken < 1 else {})
        return {name: value for name, value in kept.items() if value != getattr(Account(), name)}

    def _share(self, day: int) -> float:
        return (self.share_taken + self.share_refused) / 2 if self.is_haggling(day) else self.share_taken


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

    def is_haggling(self, day: int) -> bool:
        return any(account.is_haggling(day) for account in self.accounts.values())

    def learn(self, letter: Letter) -> None:
        if (bounced := letter.says("bounce").get("recipient")) in self.accounts:
            self.accounts[bounced].is_gone = True
        if letter.sender not in self.accounts and not (letter.prices() or letter.charges()):
            return
        account = self.accounts.setdefault(letter.sender, Account())
        account.learn(letter)
        self.sizes |= {product: size for product, (size, _) in letter.prices().items()}
        if order := letter.says("reply_confirmed").get("order"):
            self._awaited[order["id"]] = _Awaited(letter.sender, order["promised_day"], set(letter.charges()))
        if delivery := letter.says("delivered"):
            self._awaited.pop(delivery["id"], None)
            account.is_trusted &= all(ordered == shipped for _, ordered, shipped in delivery["lines"])
        if closure := letter.says("closed"):
            self._awaited.pop(closure["id"], None)
            account.is_gone = True

    def chase(self, day: int) -> None:
        for order in self._awaited.values():
            self.accounts[order.supplier].is_trusted &= day <= order.promised_day + _GRACE_DAYS

    def split(self, needs: dict[str, int], budget: int, day: int) -> dict[str, dict[str, int]]:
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
            short = [email for email, lines in orders.items() if self._is_under_minimum(email, lines, day)]
            if not short:
                return orders
            too_small.add(short[0])

    def _is_under_minimum(self, supplier: str, lines: dict[str, int], day: int) -> bool:
        account = self.accounts[supplier]
        return sum(units * account.bid(product, day) for product, units in lines.items()) < account.minimum
