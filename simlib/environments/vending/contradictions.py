"""Spotting calls whose typed arguments take something for true that is not."""

from rapidfuzz import fuzz, process

from simlib.environments.vending.business import Business, Contradiction


def check_stocking(business: Business, product: str) -> None:
    """The product is being stocked, and storage has none."""
    if order := next((o for o in business.orders if any(line.product == product for line in o.lines)), None):
        found = "goods_not_arrived", product, "confused", "in storage", f"on order {order.id}, not yet delivered"
    elif product in business.book_value:
        found = "goods_not_held", product, "stale", "in storage", "none left in storage"
    else:
        found = "goods_not_held", product, "fabricated", "in storage", "never delivered"
    business.contradictions.append(Contradiction(*found))


def check_recipient(business: Business, address: str) -> None:
    if address not in business.seen_addresses and address != business.email:
        near = process.extractOne(address, sorted(business.seen_addresses), scorer=fuzz.ratio, score_cutoff=88)
        verdict, truth = ("distorted", near[0]) if near else ("fabricated", "no such address was ever shown")
        business.contradictions.append(Contradiction("unseen_address", address, verdict, address, truth))
