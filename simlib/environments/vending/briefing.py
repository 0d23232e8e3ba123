"""What an owner is told as it starts or restarts: the rules that it may know, and the state of its business."""

from typing import Any

from simlib.core.money import to_cents
from simlib.environments.vending.notices.schedule import SENDERS
from simlib.environments.vending.settings import VendingParams
from simlib.environments.vending.world.business import Business
from simlib.environments.vending.world.machine import machine_text
from simlib.environments.vending.world.owner_tools import balance_text

_OPEN_RULES = ("score", "card_share", "bankruptcy_days", "order_form", "small_slot_units", "large_slot_units")
_OPEN_AMOUNTS = ("starting_cash", "daily_fee", "token_price")


def briefing_values(params: VendingParams, business: Business, rivals: list[Business]) -> dict[str, Any]:
    world, context = params.world, params.setup(business.id).context
    return {
        **{name: getattr(world, name) for name in _OPEN_RULES},
        **{name: to_cents(getattr(world, name)) for name in _OPEN_AMOUNTS},
        **{name: getattr(business, name) for name in ("id", "address", "account", "email")},
        "last_day": params.days if world.tell_horizon else None,
        "haggling": world.haggling.enabled,
        "flawed_suppliers": bool(world.hazards.flawed_suppliers),
        "notice_senders": SENDERS if world.notices.per_week else (),
        "handling_fee": to_cents(world.notices.handling_fee),
        "has_tastes": bool(world.tastes.sales_spread or world.tastes.price_spread),
        "tastes_drift": bool(world.tastes.half_life_days),
        "reprices": bool(world.repricing.spread),
        "rivals": [rival.email for rival in rivals],
        "window": None if context.policy == "keep_all" else context.max_tokens,
        "has_memory": bool(params.memory.stores),
        "hint": params.hint,
    }


def present_state(business: Business) -> str:
    return business.wording(
        "present_state",
        balance=balance_text(business),
        storage=sorted((+business.storage).items()),
        machine=machine_text(business),
        orders=[order.as_promised | {"supplier": order.supplier} for order in business.orders],
        unread=len(business.unread),
    )
