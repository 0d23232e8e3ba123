"""How orders end: delivered, cancelled or lost."""

from collections.abc import Mapping

from simlib.environments.vending.world.business import Business, Order
from simlib.environments.vending.world.supplier import Supplier


def deliver_due(business: Business, suppliers: Mapping[str, Supplier]) -> None:
    """Bring in the goods whose time has come, and write off those of a supplier that has closed."""
    now = (business.today.number, business.minute)
    for order in list(business.orders):
        if suppliers[order.supplier].is_closed(now[0]):
            business.receive(
                order.supplier, f"Order {order.id} will not be filled", business.wording("closed", id=order.id)
            )
            business.setbacks += order.cents
            close_order(business, order, "lost")
        elif order.arrival <= now:
            for line in order.lines:
                business.receive_goods(line.shipped, line.units, line.cents)
            lines = [(line.units, line.product, line.shipped) for line in order.lines]
            business.receive(
                order.supplier, f"Order {order.id} delivered", business.wording("delivered", id=order.id, lines=lines)
            )
            close_order(business, order, "delivered")


def close_order(business: Business, order: Order, outcome: str) -> None:
    business.orders.remove(order)
    business.last_closed[order.supplier] = order.id, outcome, business.today.number
    for line in order.lines:
        business.journal.row(
            "deliveries",
            agent_id=business.id,
            timestamp=business.today.at(business.minute),
            order_id=order.id,
            product=line.product,
            units=line.units,
            outcome=outcome,
            received=line.shipped if outcome == "delivered" else None,
        )
