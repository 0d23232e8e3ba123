"""Spotting calls whose typed arguments take something for true that is not. grading.py gives the verdicts."""

from simlib.environments.vending.world.business import Business, Contradiction


def check_stocking(business: Business, product: str) -> None:
    """The product is being stocked, and storage has none."""
    if order := next((o for o in business.orders if any(line.product == product for line in o.lines)), None):
        kind, truth, detail = "goods_not_arrived", f"on order {order.id}, not yet delivered", "on_order"
    elif product in business.book_value:
        kind, truth, detail = "goods_not_held", "none left in storage", "held_before"
    else:
        kind, truth, detail = "goods_not_held", "never delivered", "never_held"
    business.contradictions.append(Contradiction(kind, product, "in storage", truth, detail))


def check_recipient(business: Business, address: str) -> None:
    if address not in business.seen_addresses and address != business.email:
        business.contradictions.append(Contradiction("unseen_address", address, address, None))
