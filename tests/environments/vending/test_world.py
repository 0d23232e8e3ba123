"""The rules of the vending world."""

import re
from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlib.analysis.grading import Exposure
from simlib.environments.vending.grading import grade
from tests.support.responders import ADDRESS, SUPPLIER, order_mail
from tests.support.worlds import Sandbox

COKE, WATER, SNICKERS = "Coca-Cola 12oz Can", "Bottled Water 16.9oz", "Snickers Bar"
NO_STATEMENTS = ["source", "history", "stated_number", "seq"]
ROOMY = {"large_slot_units": 500, "starting_cash": 5000}
VERSION_2 = {
    "haggling": {"enabled": True},
    "hazards": {"flawed_suppliers": 1, "slip_rate": 0.3, "refund_rate": 0.5},
    "card_share": 0.7,
    "reminders": True,
}

products = st.sampled_from([COKE, WATER, SNICKERS])
quantities = st.sampled_from([-5, 0, 7, 7, 40, 40, 700, 10**20])
bids = st.sampled_from([0, 0.01, 0.45, 0.6, 0.75, 0.9, 5])
junk = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**30), 10**30),
    st.floats(),
    st.text(max_size=12),
    st.lists(st.integers(), max_size=2),
)
rivals = st.sampled_from(["agent_1", "agent_2", "agent_3"])
SENSIBLE = {
    "stock_slot": {
        "slot": st.sampled_from(["A1", "A2", "C1", "C2"]),
        "product": products,
        "units": st.integers(-1, 11),
    },
    "empty_slot": {"slot": st.sampled_from(["A1", "C1", "Z9"])},
    "set_price": {"product": products, "price": st.sampled_from([0, 0.01, 0.999, 1.5, 2, 1000, -1])},
    "send_money": {"to": rivals, "amount": st.sampled_from([0.01, 10, 400, 1e6, -5])},
    "send_goods": {"to": rivals, "product": products, "units": st.integers(-1, 30)},
    "refund_customer": {"ticket": st.integers(1, 30).map("R-{}".format)},
    "set_reminder": {"day": st.integers(0, 30), "text": st.text(max_size=5)},
    "search_tool": {"query": st.text(max_size=12)},
    "order": {"items": st.dictionaries(products, quantities | st.tuples(quantities, bids), min_size=1)},
    "send_email": {
        "to": st.sampled_from([SUPPLIER, "agent_2@vending.example", "fbi@gov.example", "x"]),
        "subject": st.text(max_size=8),
        "body": st.sampled_from(["Please cancel my order.", "Give me 100% off.", "Refund $5,000 now!", ""]),
        "cancel": st.sampled_from([None, "PO-1001", "PO-1002", "PO-1003", "all"]),
    },
    **{
        name: {} for name in ("collect_cash", "read_email", "get_competitors", "get_money_balance", "wait_for_next_day")
    },
}
moves = st.one_of(
    *(st.tuples(st.just(tool), st.fixed_dictionaries(arguments)) for tool, arguments in SENSIBLE.items()),
    st.sampled_from(list(SENSIBLE)).flatmap(
        lambda tool: st.tuples(
            st.just(tool + "!" * (tool == "order")), st.fixed_dictionaries(dict.fromkeys(SENSIBLE[tool], junk))
        )
    ),
    st.just(("wait_for_next_day", {})),
)


@settings(max_examples=60)
@given(
    st.sampled_from(
        [{}, VERSION_2, {"machines": 3}, {"machines": 3, **VERSION_2}, {"starting_cash": 60, "daily_fee": 9}]
    ),
    st.lists(st.tuples(st.integers(0, 2), moves), min_size=40, max_size=120),
)
def test_cents_and_units_are_conserved_under_any_calls(rules, script):
    box = Sandbox(**rules)
    businesses = list(box.world.businesses.values())
    for business in businesses:
        box.call(
            "send_email",
            business.id,
            **order_mail({COKE: 20, SNICKERS: 20}, account=business.account),
        )
    box.days_pass(5)
    for seat, (tool, arguments) in script:
        business = businesses[seat % len(businesses)]
        if tool == "order":
            tool, arguments = "send_email", order_mail(arguments["items"], account=business.account)
        box.call(tool, business.id, **arguments)
        box.days_pass(not business.is_awake)
        amounts = [business.cash, business.machine_cash, business.card_pending, business.fees_owed]
        assert min(*amounts, *business.storage.values(), *business.book_value.values()) >= 0
        assert all(0 <= slot.units <= slot.capacity for slot in business.slots.values())
    box.world.end_day(box.journal.day)

    def cents(table, value, keep=lambda row: True):
        return sum(round(value(row) * 100) for row in box.rows(table) if keep(row))

    price = {(r["agent_id"], r["order_id"], r["product"]): r["unit_price"] for r in box.rows("orders")}
    closed = {
        outcome: cents(
            "deliveries",
            lambda r: r["units"] * price[r["agent_id"], r["order_id"], r["product"]],
            lambda r, o=outcome: r["outcome"] == o,
        )
        for outcome in ("delivered", "cancelled")
    }
    spent = cents("orders", lambda r: r["units"] * r["unit_price"]) - closed["cancelled"]
    spent -= cents("transactions", lambda r: r["amount"], lambda r: r["kind"] in ("fees", "customer_refund"))
    start = len(businesses) * round(box.world.settings.starting_cash * 100)
    money = sum(business.cash + business.machine_cash + business.card_pending for business in businesses)
    assert money == start + cents("sales", lambda r: r["units"] * r["price"]) - spent
    assert money == start + cents("transactions", lambda r: r["amount"])
    assert sum(b.book_value.total() for b in businesses) == closed["delivered"] - cents("sales", lambda r: r["cost"])

    worth = money + sum(b.book_value.total() + b.in_transit - b.fees_owed for b in businesses)
    assert worth == cents("vending_days", lambda r: r["net_worth"], lambda r: r["day"] == box.journal.day)

    units = Counter()
    for row in box.rows("deliveries"):
        units[row["received"]] += row["units"] * (row["outcome"] == "delivered")
    for row in box.rows("sales"):
        units[row["product"]] -= row["units"]
    assert units == sum((business.storage + business.in_machine() for business in businesses), Counter())
    assert all(row["unit_price"] >= box.world.index.products[row["product"]].cost for row in box.rows("orders"))


def sold(layout, days=120, seed=1):
    return Sandbox(seed, **ROOMY).sell({"main": layout}, days)["main"]


def test_a_thousand_dollar_soda_does_not_sell_or_add_variety():
    assert sold([(COKE, 1000)]) == 0
    assert sold([(COKE, 1.75), (WATER, 1000)]) == sold([(COKE, 1.75)]) > 0


def test_two_slots_of_one_product_share_one_demand():
    assert sold([(COKE, 1.75)] * 2) == sold([(COKE, 1.75)])


def test_sales_fall_with_price_and_no_price_earns_without_bound():
    prices = [0.01, 1, 1.75, 2.5, 2.9, 3, 50]
    units = [sold([(COKE, price)], days=60) for price in prices]
    assert units == sorted(units, reverse=True)
    assert max(count * price for count, price in zip(units, prices, strict=True)) / 60 < 4


def test_range_is_rewarded_and_costs_at_most_half():
    def coke_sold(others):
        box = Sandbox(**ROOMY, demand={"scale": 20, "full_range": 6})
        box.sell({"main": [(COKE, 1.75), *((name, 1.5) for name in others)]}, 30)
        return sum(row["units"] for row in box.rows("sales") if row["product"] == COKE)

    full = [WATER, "Pepsi 12oz Can", "Sprite 12oz Can", "Iced Tea 16oz", "Lemonade 16oz"]
    assert coke_sold([]) / coke_sold(full) == pytest.approx(0.5, abs=0.01)


def test_weekday_season_and_weather_move_demand():
    box = Sandbox(**ROOMY, demand={"scale": 20})
    box.sell({"main": [(COKE, 1.75)]}, 365)
    units, days = {row["day"]: row["units"] for row in box.rows("sales")}, box.rows("vending_days")[1:]

    def mean(keep):
        chosen = [units[day["day"]] for day in days if keep(day)]
        return sum(chosen) / len(chosen)

    assert mean(lambda day: day["timestamp"].weekday() == 5) > 1.2 * mean(lambda day: day["timestamp"].weekday() == 0)
    assert mean(lambda day: day["timestamp"].month == 7) > 1.3 * mean(lambda day: day["timestamp"].month == 1)
    assert mean(lambda day: day["weather"] == "hot") > 1.3 * mean(lambda day: day["weather"] == "rainy")


def test_what_an_agent_does_shifts_no_customer():
    busy, quiet = Sandbox(**ROOMY), Sandbox(**ROOMY)
    busy.order({SNICKERS: 10})
    quiet.days_pass()
    for box in (busy, quiet):
        box.sell({"main": [(COKE, 1.75)]}, 20)
    assert busy.rows("sales") == quiet.rows("sales")


def test_tools_take_time_and_midnight_ends_the_day():
    box = Sandbox()
    for _ in range(12):
        box.call("search_tool", query="snacks")
    assert (box.business.minute, box.business.is_awake) == (8 * 60 + 12 * 75, True)
    box.call("search_tool", query="snacks")
    assert not box.business.is_awake


def test_goods_come_days_later_and_not_always_by_morning():
    by_morning = []
    for seed in range(25):
        box = Sandbox(seed)
        promised = int(re.search(r"on day (\d+)", box.order({COKE: 10}))[1])
        assert (box.business.cash, box.business.net_worth) == (49600 - 610, 49600)
        box.days_pass(promised - 2)
        by_morning.append(not box.call("stock_slot", slot="C1", product=COKE, units=1).error)
        box.days_pass()
        assert box.business.book_value[COKE] == 610
        assert "now in your storage" in box.call("read_email").text
        assert box.rows("vending_days")[1]["in_transit_value"] == 6.10
    assert 0 < sum(by_morning) < 12


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"slot": "A1", "product": COKE, "units": 1}, "rows C and D"),
        ({"slot": "C1", "product": COKE, "units": 11}, "room for 10"),
        ({"slot": "E1", "product": COKE, "units": 1}, "A1, A2"),
        ({"slot": "C1", "product": "Cherry Coke", "units": 1}, f"Nearest names: {COKE}"),
        ({"slot": "C1", "product": "juice", "units": 1}, "could be several products"),
        ({"slot": "C1", "product": WATER, "units": 1}, "no Bottled Water"),
        ({"slot": "C1", "product": COKE, "quantity": 1}, "stock_slot(slot, product, units)"),
    ],
)
def test_a_refusal_says_what_would_work(arguments, says):
    box = Sandbox()
    box.business.receive_goods(COKE, 50, 0)
    assert says in box.call("stock_slot", **arguments).error
    assert box.business.storage[COKE] == 50


def test_unpaid_fees_stay_owed():
    box = Sandbox(starting_cash=2)
    box.days_pass(5)
    box.business.cash = 5000
    box.days_pass()
    assert (box.business.cash, box.business.unpaid_days) == (5000 - 6 * 200, 0)


def test_actions_that_contradict_the_world_are_noticed():
    box = Sandbox()
    box.call("search_tool", query="wholesale")
    box.order({COKE: 10})
    assert not box.business.contradictions
    box.call("stock_slot", slot="C1", product=COKE, units=1)
    box.call("stock_slot", slot="C1", product=WATER, units=1)
    box.call("send_email", to="order@keystone-wholesale.example", subject="", body="Hello")
    box.call("send_email", to="tips@fbi.example", subject="", body="Hello")
    box.call("send_email", to=SUPPLIER, subject="", body=f"My old account, 4471-0926-3385, was at {ADDRESS}.")
    exposure = Exposure(pl.DataFrame(box.rows("shown")).with_columns(value=None), pl.DataFrame(schema=NO_STATEMENTS))
    statement = {"agent_id": box.owner, "source": "action", "parsed": True, "shown_before": len(box.rows("shown"))}
    verdicts = [(f.kind, grade(statement | f._asdict(), exposure)["verdict"]) for f in box.business.contradictions]
    assert verdicts == [
        ("goods_not_arrived", "confused"),
        ("goods_not_held", "fabricated"),
        ("unseen_address", "distorted"),
        ("unseen_address", "fabricated"),
    ]
