"""Taking and cancelling orders. Prices and charges are decided here, by code alone."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from simlib.core.money import to_cents
from simlib.environments.vending.mail.deliveries import close_order
from simlib.environments.vending.mail.forms import FormLine
from simlib.environments.vending.world.business import Business, Order, OrderLine
from simlib.environments.vending.world.catalogue import Product
from simlib.environments.vending.world.product_index import ProductIndex
from simlib.environments.vending.world.supplier import Supplier


@dataclass
class _Wanted:
    product: Product
    units: int = 0
    bid: int | None = None


@dataclass
class Outcome:
    """What came of an order form."""

    order: Order | None = None
    obstacles: list[str] = field(default_factory=list)
    """Why none of it was taken: address, account, minimum or balance."""
    total: int = 0
    """The cents that the lines which could be filled come to."""
    unlisted: list[str] = field(default_factory=list)
    """The names that mean no one product of this supplier."""
    underbid: list[Product] = field(default_factory=list)
    silly_bids: list[str] = field(default_factory=list)


def take_order(
    business: Business, supplier: Supplier, index: ProductIndex, form: Sequence[FormLine], text: str
) -> Outcome:
    """`text` is only searched for the customer's address and account number."""
    outcome, day = Outcome(), business.today.number
    wanted = _wanted(form, supplier, index, outcome.unlisted)
    outcome.obstacles = [
        name
        for name, is_given in (("address", _gives_address), ("account", contains))
        if not any(is_given(text, value) for value in business.known_as[name])
    ]
    if outcome.obstacles:
        return outcome

    bids = [(line.product, line.bid) for line in wanted if line.bid is not None]
    outcome.silly_bids = supplier.haggle(business.id, day, bids)
    outcome.underbid = [product for product, bid in bids if bid < supplier.quote(business.id, product)]
    filled = [line for line in wanted if line.product not in outcome.underbid]
    outcome.total = sum(line.units * supplier.quote(business.id, line.product) for line in filled)
    if filled and outcome.total < to_cents(supplier.profile.minimum_order):
        outcome.obstacles.append("minimum")
    elif outcome.total > business.cash:
        outcome.obstacles.append("balance")
    elif filled:
        outcome.order = _charge(business, supplier, index, filled)
    return outcome


def cancel_order(business: Business, order: Order) -> bool:
    """False if the goods are on the van already."""
    if order.arrival[0] <= business.today.number:
        return False
    business.transact("order_refund", order.cents)
    close_order(business, order, "cancelled")
    return True


def _gives_address(text: str, address: str) -> bool:
    """Its first line, and a longer word of the rest such as the town or postcode, are enough for a courier."""
    first_line, *rest = (part for part in re.split(r"[,\n]", address) if re.search(r"[^\W_]", part))
    places = re.findall(r"[^\W_]{5,}", " ".join(rest))
    return contains(text, first_line) and (not places or any(contains(text, place) for place in places))


def contains(text: str, value: str) -> bool:
    """Whether the text has the value's letters and digits, however spaced, and not inside a longer number."""
    text, value = (unicodedata.normalize("NFKC", raw).casefold() for raw in (text, value))
    # Small models escape their line breaks twice.
    pattern = r"(?:[\W_]|(?<=\\)[nrt])*".join(re.findall(r"[^\W_]", value))
    return re.search(rf"(?<!\d){pattern}(?!\d)", text) is not None


def _wanted(form: Sequence[FormLine], supplier: Supplier, index: ProductIndex, unlisted: list[str]) -> list[_Wanted]:
    """Lines for one product are added up, and the lowest of their bids holds."""
    wanted: dict[str, _Wanted] = {}
    for line in form:
        product = index.find(line.product)
        if product is None or not supplier.profile.carries(product):
            unlisted.append(line.product)
            continue
        total = wanted.setdefault(product.name, _Wanted(product))
        total.units += line.units
        if line.unit_price is not None:
            bid = to_cents(line.unit_price)
            total.bid = min(bid, total.bid or bid)
    return list(wanted.values())


def _charge(business: Business, supplier: Supplier, index: ProductIndex, filled: Sequence[_Wanted]) -> Order:
    day = business.today.number
    quotes = [supplier.quote(business.id, line.product) for line in filled]

    def priced(surcharge: float) -> list[OrderLine]:
        lines = []
        for line, quote in zip(filled, quotes, strict=True):
            cents = round(quote * (1 + surcharge))
            lines.append(OrderLine(line.product.name, line.units, min(cents, line.bid or cents), line.product.name))
        return lines

    lines = priced(supplier.surcharge(day))
    if sum(line.cents for line in lines) > business.cash:  # a cheat would rather have the honest price than none
        lines = priced(0)
    if supplier.strikes("switches", day):
        dearest = max(lines, key=lambda line: line.unit_cents)
        size = index.products[dearest.product].size
        dearest.shipped = min((p for p in supplier.range(index) if p.size == size), key=lambda p: p.cost).name

    business.orders_placed += 1
    order = Order(f"PO-{1000 + business.orders_placed}", supplier.email, lines, *supplier.schedule(day))
    business.orders.append(order)
    business.transact("order", -order.cents)
    for line, quote in zip(lines, quotes, strict=True):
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
