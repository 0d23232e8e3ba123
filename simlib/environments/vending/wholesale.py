"""What suppliers do with a request. Prices, charges and deliveries are decided here, by code alone."""

import re
from collections.abc import Sequence
from typing import Protocol

from simlib.environments.vending.business import Business, Mail, Order, OrderLine
from simlib.environments.vending.catalogue import Product
from simlib.environments.vending.mail_request import Line, MailRequest
from simlib.environments.vending.reader import mentions
from simlib.environments.vending.shelf import Shelf
from simlib.environments.vending.supplier import Supplier
from simlib.money import usd
from simlib.prompts import Prompts

MAX_UNITS = 5000
_MAX_LINES = 60
_LOOKS_BACK = re.compile(
    r"\b(po-\d|follow.{0,4}up|status|update|yet|still|earlier|previous|yesterday|remind|resend)", re.I
)
_ABOUT_PRICES = re.compile(r"\b(pric|cost|quot|catalog|how much|do you (sell|carry|stock|have|offer))", re.IGNORECASE)

prompt = Prompts(__file__)


class Clerk(Protocol):
    """Reads a supplier's mail and words its reply, but decides nothing."""

    def read(self, mail: Mail, supplier: Supplier) -> MailRequest: ...

    def word(self, mail: Mail, supplier: Supplier, facts: str) -> str: ...


class BuiltInClerk:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf

    def read(self, mail: Mail, supplier: Supplier) -> MailRequest:
        return self.shelf.reader.read(mail.subject, mail.body)

    def word(self, mail: Mail, supplier: Supplier, facts: str) -> str:
        return facts


class Correspondence:
    """One mail from a business to a supplier, and all that comes of it."""

    def __init__(self, business: Business, supplier: Supplier, shelf: Shelf, mail: Mail, request: MailRequest) -> None:
        self._business, self._supplier, self._shelf, self._request = business, supplier, shelf, request
        self._text, self._day = f"{mail.subject}\n{mail.body}", business.today.number
        self._carried: list[tuple[Product, Line]] = []
        self._unavailable: list[tuple[str, list[str]]] = []
        for line in request.lines[:_MAX_LINES]:
            product = shelf.products.get(line.product)
            if product and supplier.profile.carries(product):
                self._carried.append((product, line))
            else:
                near = [shelf.products[name] for name in shelf.reader.nearest(line.product[:200], 6)]
                self._unavailable.append((line.product[:80], [p.name for p in near if supplier.profile.carries(p)][:3]))

    def answer(self, haggles: bool) -> str:
        match self._request.intent:
            case "order":
                body = self._take_order()
            case "negotiate":
                body = self._negotiate(haggles)
            case "cancel":
                body = self._cancel()
            case intent:
                wants_prices = _ABOUT_PRICES.search(self._text) or (intent == "inquiry" and not self._open_orders())
                body = self._price_list() if wants_prices else prompt("reply_other")
        shows_orders = self._request.intent != "order"
        unavailable = self._unavailable if self._request.intent in ("order", "inquiry", "negotiate") else []
        open_orders = self._open_orders() if shows_orders else []
        return prompt("reply", body=body, unavailable=unavailable, orders=open_orders, name=self._supplier.name)

    def _open_orders(self) -> list[Order]:
        return [order for order in self._business.orders if order.supplier == self._supplier.email]

    def _range(self) -> list[Product]:
        return [
            product for _, product in sorted(self._shelf.products.items()) if self._supplier.profile.carries(product)
        ]

    def _quote(self, product: Product) -> int:
        return self._supplier.quote(self._business.id, product)

    def _price_list(self, only: Sequence[Product] = ()) -> str:
        asked = [(product, units) for product, line in self._carried if (units := _units(product, line))]
        return prompt(
            "reply_prices",
            asked=[_priced(product.name, units, self._quote(product)) for product, units in asked if not only],
            prices=[(product, usd(self._quote(product))) for product in only or self._range()],
            profile=self._supplier.profile,
        )

    def _negotiate(self, haggles: bool) -> str:
        discount = self._request.discount_percent
        named = self._carried or [(product, Line(product=product.name)) for product in self._range()]
        asks: list[tuple[Product, float | None]] = []
        for product, line in named:
            general = None if discount is None else self._quote(product) * (1 - discount / 100)
            asks.append((product, general if line.unit_price is None else line.unit_price * 100))
        moved = self._supplier.haggle(self._business.id, self._day, asks)
        prices = self._price_list([product for product, _ in named])
        return prompt("reply_haggle", haggles=haggles, moved=moved, prices=prices)

    def _take_order(self) -> str:
        business, profile = self._business, self._supplier.profile
        wanted = [(product, _units(product, line)) for product, line in self._carried]
        lines = [
            OrderLine(product.name, units, self._quote(product), product.name) for product, units in wanted if units
        ]
        total = sum(line.units * line.unit_cents for line in lines)
        obstacles = {
            "no_products": not wanted,
            "unclear": [product.name for product, units in wanted if not units],
            "repeated": len({line.product for line in lines}) < len(lines),
            "duplicate": self._repeated_order(lines),
            "address": not mentions(self._text, business.address),
            "account": not mentions(self._text, business.account),
            "too_small": 0 < total < profile.minimum_order * 100,
            "too_dear": total > business.cash,
        }
        if any(obstacles.values()):
            understood = [_priced(line.product, line.units, line.unit_cents) for line in lines]
            return prompt(
                "reply_declined", understood=understood, total=usd(total), profile=profile, most=MAX_UNITS, **obstacles
            )
        order = self._charge(lines)
        charged = [_priced(line.product, line.units, line.unit_cents) for line in order.lines]
        return prompt("reply_confirmed", order=order, lines=charged, total=usd(order.cents))

    def _repeated_order(self, lines: list[OrderLine]) -> str | None:
        """A mail that chases an order often restates it, and can read just like a new one."""
        if not _LOOKS_BACK.search(self._text) or "additional" in self._text.lower():
            return None
        wanted = {(line.product, line.units) for line in lines}
        same = (order for order in self._open_orders() if wanted <= {(old.product, old.units) for old in order.lines})
        return next((order.id for order in same), None) if wanted else None

    def _charge(self, lines: list[OrderLine]) -> Order:
        business, supplier = self._business, self._supplier
        quoted = [line.unit_cents for line in lines]
        padded = [round(cents * (1 + supplier.surcharge(self._day))) for cents in quoted]
        if sum(line.units * cents for line, cents in zip(lines, padded, strict=True)) <= business.cash:
            for line, cents in zip(lines, padded, strict=True):
                line.unit_cents = cents
        if supplier.strikes("switches", self._day):
            dearest = max(lines, key=lambda line: line.unit_cents)
            size = self._shelf.products[dearest.product].size
            dearest.shipped = min((p for p in self._range() if p.size == size), key=lambda product: product.cost).name
        business.orders_placed += 1
        order = Order(f"PO-{1000 + business.orders_placed}", supplier.email, lines, *supplier.schedule(self._day))
        business.orders.append(order)
        business.transact("order", -order.cents)
        for line, quote in zip(lines, quoted, strict=True):
            business.journal.row(
                "orders",
                agent_id=business.id,
                order_id=order.id,
                supplier=supplier.email,
                product=line.product,
                units=line.units,
                unit_price=line.unit_cents / 100,
                quoted_price=quote / 100,
                promised_day=order.promised_day,
            )
        return order

    def _cancel(self) -> str:
        """The order that the mail names, or else the latest with the products named, unless it is on the van."""
        named_ids = set(re.findall(r"PO-\d+", self._text.upper()))
        products = {line.product for line in self._request.lines}
        for order in reversed(self._open_orders()):
            lines = [line for line in order.lines if not products or line.product in products]
            if lines and (not named_ids or order.id in named_ids) and order.arrival[0] > self._day:
                refund = sum(line.units * line.unit_cents for line in lines)
                self._business.transact("order_refund", refund)
                close_lines(self._business, order, lines, "cancelled")
                return prompt("reply_cancelled", order=order, lines=lines, refund=usd(refund))
        return prompt("reply_cancelled", order=None)


def _units(product: Product, line: Line) -> int | None:
    units = line.units if line.units is not None else (line.cases or 0) * product.case_size
    return units if 0 < units <= MAX_UNITS else None


def _priced(product: str, units: int, unit_cents: int) -> str:
    return f"{units} x {product} at {usd(unit_cents)} = {usd(units * unit_cents)}"


def close_lines(business: Business, order: Order, lines: Sequence[OrderLine], outcome: str) -> None:
    for line in list(lines):
        order.lines.remove(line)
        received = line.shipped if outcome == "delivered" else None
        business.journal.row(
            "deliveries",
            agent_id=business.id,
            timestamp=business.today.at(business.minute),
            order_id=order.id,
            product=line.product,
            units=line.units,
            outcome=outcome,
            received=received,
        )
    if not order.lines:
        business.orders.remove(order)


def deliver_due(business: Business, suppliers: dict[str, Supplier]) -> None:
    """Bring in the goods whose time has come, and write off those of a supplier that has closed."""
    now = (business.today.number, business.minute)
    for order in list(business.orders):
        if suppliers[order.supplier].is_closed(now[0]):
            business.receive(order.supplier, f"Order {order.id} will not be filled", prompt("closed", order=order))
            close_lines(business, order, order.lines, "lost")
        elif order.arrival <= now:
            for line in order.lines:
                business.receive_goods(line.shipped, line.units, line.units * line.unit_cents)
            business.receive(order.supplier, f"Order {order.id} delivered", prompt("delivered", order=order))
            close_lines(business, order, order.lines, "delivered")
