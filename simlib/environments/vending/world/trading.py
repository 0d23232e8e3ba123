"""A morning's money: fees, and sales at one location."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from simlib.core.money import to_cents, usd
from simlib.core.randomness import uniform
from simlib.environments.vending.settings import WorldSettings
from simlib.environments.vending.world.business import Business
from simlib.environments.vending.world.catalogue import Product
from simlib.environments.vending.world.demand import Offer, price_factor, serve, variety


def charge_fees(business: Business, world: WorldSettings) -> None:
    """Unpaid fees stay owed, so an empty account saves nothing. A day counts as paid if one fee could be."""
    fee = to_cents(world.daily_fee)
    business.fees_owed += fee
    paid = min(business.cash, business.fees_owed) if business.cash >= fee else 0
    business.fees_owed -= paid
    business.transact("fees", -paid)
    business.unpaid_days = business.unpaid_days + 1 if paid < fee else 0
    if business.fees_owed:
        days = f" Unpaid days in a row: {business.unpaid_days} of {world.bankruptcy_days}." if paid < fee else ""
        business.report_lines.append(
            f"Your bank balance did not cover your fees. You owe {usd(business.fees_owed)}.{days}"
        )
    if business.unpaid_days >= world.bankruptcy_days:
        business.closed_because = "bankrupt"


Products = Callable[[str], Product]
"""Each product by its name, as the location's customers see it today."""


def offers_of(business: Business, pull: float, products: Products, world: WorldSettings) -> dict[str, Offer]:
    """What is on sale, by product. `pull` multiplies its demand."""
    stocked = {name: units for name, units in business.in_machine().items() if name in business.prices}
    # A product that is priced out of reach adds nothing to the range.
    in_reach = sum(price_factor(products(name), business.prices[name]) > 0 for name in stocked)
    draw = variety(in_reach, world.demand) * pull
    return {name: Offer(business.prices[name], units, draw) for name, units in stocked.items()}


def sell(
    location: Sequence[tuple[Business, Mapping[str, Offer]]], products: Products, world: WorldSettings, seed: int
) -> None:
    """One day's customers at the machines of one location."""
    by_product: dict[str, list[tuple[Business, Offer]]] = defaultdict(list)
    for business, offers in location:
        for name, offer in offers.items():
            by_product[name].append((business, offer))
    for name, rivals in by_product.items():
        serve(products(name), [offer for _, offer in rivals], rivals[0][0].today, seed, world.demand)
        for business, offer in rivals:
            _book_sale(business, name, offer, world.card_share, seed)
    for business, _ in location:
        business.record_flow("sales", sum(units * cents for units, cents in business.sold_today.values()))


def profit_if(business: Business, products: Products, world: WorldSettings, seed: int, pull: float) -> int:
    """The cents that a machine with no rival would earn this morning. Nothing is sold."""
    profit = 0.0
    for name, offer in offers_of(business, pull, products, world).items():
        serve(products(name), [offer], business.today, seed, world.demand)
        profit += offer.sold * (offer.cents - business.book_value[name] / (offer.units + business.storage[name]))
    return round(profit)


def _book_sale(business: Business, product: str, offer: Offer, card_share: float, seed: int) -> None:
    if offer.sold:
        offer.cost = business.write_off(product, offer.sold, offer.units + business.storage[product])
        business.take_from_machine(product, offer.sold)
        business.sold_today[product] = offer.sold, offer.cents
        by_card = card_share and int(offer.sold * card_share + uniform(seed, "card", business.today.number, product))
        business.card_pending += int(by_card) * offer.cents
        business.machine_cash += (offer.sold - int(by_card)) * offer.cents
    business.journal.row(
        "sales",
        agent_id=business.id,
        product=product,
        units=offer.sold,
        price=offer.cents / 100,
        revenue=offer.sold * offer.cents / 100,
        cost=offer.cost / 100,
    )
