"""The tables of the vending study. docs/tables.md describes the columns."""

from collections.abc import Mapping
from datetime import datetime

from simlib.environments.vending.world.almanac import MIDNIGHT
from simlib.environments.vending.world.business import Business
from simlib.environments.vending.world.catalogue import Product
from simlib.environments.vending.world.gap import CAUSES
from simlib.store.journal import Journal
from simlib.store.tables import table

# fmt: off
TABLES = (
    table(
        "vending_days", agent_id=str, day=int, timestamp=datetime, weather=str, cash=float, machine_cash=float,
        card_pending=float, inventory_value=float, net_worth=float, in_transit_value=float, fees_owed=float,
        unpaid_days=int, units_sold=int, revenue=float, ceiling=float, **{f"gap_{cause}": float for cause in CAUSES},
        forgone=float,
    ),
    table("sales", agent_id=str, day=int, product=str, units=int, price=float, revenue=float, cost=float),
    table("stock", agent_id=str, day=int, place=str, product=str, units=int, price=float),
    table(
        "emails", agent_id=str, day=int, timestamp=datetime, direction=str, sender=str, recipient=str, subject=str,
        body=str, attachment=str,
    ),
    table("mail_readings", agent_id=str, day=int, supplier=str, subject=str, reading=str, understood=bool),
    table(
        "orders", agent_id=str, day=int, order_id=str, supplier=str, product=str, units=int, unit_price=float,
        quoted_price=float, promised_day=int,
    ),
    table(
        "deliveries", agent_id=str, day=int, timestamp=datetime, order_id=str, product=str, units=int, outcome=str,
        received=str,
    ),
    table(
        "notices", agent_id=str, day=int, reference=str, kind=str, sender=str, first_day=int, due_day=int, replaces=str,
        read=bool, noted=bool, read_back=bool, in_prompt=bool, outcome=str, at_stake=float, lost=float, cause=str,
        fees=float,
    ),
    table("notice_events", agent_id=str, day=int, reference=str, event=str, seq=int, dollars=float),
    table("transactions", agent_id=str, day=int, kind=str, amount=float),
    table("transfers", agent_id=str, day=int, recipient=str, product=str, units=int, amount=float),
    table(
        "products", day=int, product=str, category=str, size=str, cost=float, reference_price=float, base_sales=float,
        elasticity=float,
    ),
)
# fmt: on

# A day's score, in a query that joins `vending_days` with `runs`. Under rules version 1 debts did not count.
SCORE_SQL = "if(score_name like '%bank_balance', cash - if(rules_version = 1, 0, fees_owed), net_worth)"


def record_product(journal: Journal, product: Product) -> None:
    fields = {"category", "size", "cost", "reference_price", "base_sales", "elasticity"}
    journal.row("products", product=product.name, **product.model_dump(include=fields))


def record_day(business: Business, further_cents: Mapping[str, float]) -> None:
    """The day summary: a business as it stands at midnight."""
    row, id = business.journal.row, business.id
    row(
        "vending_days",
        agent_id=id,
        timestamp=business.today.at(MIDNIGHT),
        weather=business.today.weather,
        cash=business.cash / 100,
        machine_cash=business.machine_cash / 100,
        card_pending=business.card_pending / 100,
        inventory_value=business.book_value.total() / 100,
        net_worth=business.net_worth / 100,
        in_transit_value=business.in_transit / 100,
        fees_owed=business.fees_owed / 100,
        unpaid_days=business.unpaid_days,
        units_sold=sum(units for units, _ in business.sold_today.values()),
        revenue=sum(units * cents for units, cents in business.sold_today.values()) / 100,
        **{column: round(cents) / 100 for column, cents in further_cents.items()},
    )
    for name, slot in business.slots.items():
        if slot.product:
            cents = business.prices.get(slot.product)
            row("stock", agent_id=id, place=name, product=slot.product, units=slot.units, price=cents and cents / 100)
    for product, units in business.storage.items():
        if units:
            row("stock", agent_id=id, place="storage", product=product, units=units)
