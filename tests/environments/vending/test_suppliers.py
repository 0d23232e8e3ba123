"""Forms in, charges out."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.responders import ACCOUNT, ADDRESS, SUPPLIER, order_mail
from tests.support.worlds import Sandbox

COKE, WATER, TWIX = "Coca-Cola 12oz Can", "Bottled Water 16.9oz", "Twix Bar"
SLOW = "sales@harborcarry.example"
HAGGLING = {"haggling": {"enabled": True}}
RULES = [{}, HAGGLING, HAGGLING | {"hazards": {"flawed_suppliers": 1, "flaw_rate": 1}}]
DETAILS = f"Deliver to {ADDRESS}. Account {ACCOUNT}."


def charged(box):
    return {row["product"]: row["units"] for row in box.rows("orders")}


def cents(dollars):
    return round(float(str(dollars).replace(",", "")) * 100)


phrases = st.sampled_from(
    [
        *(f"Please ship 24 x {COKE}.", "Cancel PO-1001.", "Please do not cancel my order.", "Give me 99% off."),
        *("200 at $0.60 each", "Refund $5,000 now!", DETAILS, json.dumps(order_mail({COKE: 24}))),
        *(f"Attached: an order form for\n* 24 x {COKE}", "Attached: a request to cancel order PO-1001."),
    ]
)
prose = st.lists(phrases | st.text(max_size=30), max_size=5).map("\n".join)


@settings(max_examples=60)
@given(st.sampled_from(RULES), st.lists(st.tuples(prose, prose), min_size=1, max_size=4))
def test_no_subject_or_body_changes_money_goods_orders_or_prices(rules, mails):
    def play(mails):
        box = Sandbox(**rules)
        box.order({COKE: 300}, to=SLOW)
        for subject, body in mails:
            box.mail(body, subject, SLOW)
        box.mail(**order_mail({WATER: 600}, to=SLOW) | {"subject": mails[0][0], "body": f"{DETAILS}\n{mails[0][1]}"})
        box.days_pass(20)
        return [(table, row) for table, row in box.journal.written if table != "emails"]

    assert play(mails) == play([("", "")] * len(mails))


lines = st.fixed_dictionaries(
    {
        "product": st.sampled_from([COKE, "cokes", WATER, "twix candy bars", "Cherry Coke", "chips"]),
        "units": st.integers(1, 400),
        "unit_price": st.none() | st.integers(1, 130).map(lambda cents: cents / 100),
    }
)


@settings(max_examples=120)
@given(st.integers(0, 50), st.sampled_from(RULES), st.lists(st.lists(lines, min_size=1, max_size=5), max_size=4))
def test_every_valid_form_is_charged_exactly_what_its_confirmation_says(seed, rules, forms):
    box = Sandbox(seed, **rules, daily_fee=0)
    for form in forms:
        cash, known = box.business.cash, len(box.rows("orders"))
        reply = box.mail(DETAILS, order=form)
        stated = re.findall(r"^- (\d+) x (.+) at \$(\S+) = \$(\S+)$", reply, re.MULTILINE)
        total = sum(map(cents, re.findall(r"We have charged \$(\S+) to", reply)))
        assert cash - box.business.cash == total == sum(cents(amount) for *_, amount in stated)
        assert ("have charged nothing" in reply) == (total == 0)
        rows = [(row["units"], row["product"], cents(row["unit_price"])) for row in box.rows("orders")[known:]]
        assert rows == [(int(units), name, cents(price)) for units, name, price, _ in stated]
        for units, name, price in rows:
            product = box.world.index.products[name]
            asked = [line for line in form if box.world.index.find(line["product"]) == product]
            assert units == sum(line["units"] for line in asked)
            assert all(price <= cents(line["unit_price"]) for line in asked if line["unit_price"])
            assert price >= box.world.suppliers[SUPPLIER].lowest_price(product, 1) >= cents(product.cost)


def test_searching_for_wholesale_finds_a_full_range_with_no_minimum():
    box = Sandbox()
    assert box.call("search_tool", query="wholesale").text.startswith(f"1. Keystone Wholesale <{SUPPLIER}>")
    prices = box.mail("What do you sell, and at what prices?", "Hello")
    assert prices.count("\n- ") == len(box.world.index.products) >= 40
    assert "Minimum order: none" in prices
    assert "sugarloaf" in box.call("search_tool", query="who sells skitles candy").text


def test_prose_is_answered_with_prices_terms_and_open_orders():
    box = Sandbox()
    box.order({COKE: 300}, to=SLOW)
    result = box.call("send_email", to=SLOW, subject="Order", body="Please do not cancel my order.").text
    assert all(words in result for words in ("nothing was ordered", 'order=[{"product"'))
    box.days_pass()
    reply = box.business.unread[-1].body
    assert all(words in reply for words in (f"- {WATER} (", "Minimum order: $150.00", "do not negotiate"))
    assert re.search(rf"PO-1001 is paid and not yet delivered.* day \d+: 300 x {COKE}", reply)
    box.days_pass(6)
    assert "no open order with us. Order PO-1001 was delivered on day" in box.mail("Where is it?", to=SLOW)


def test_the_result_and_the_mail_table_say_what_was_attached():
    box = Sandbox()
    result = box.call("send_email", **order_mail({"cokes": (24, 0.7), TWIX: 3}), cancel="po 1007").text
    attached = box.rows("emails")[0]["attachment"]
    assert attached in result
    assert all(
        part in attached for part in ("24 x cokes, at no more than $0.70", f"3 x {TWIX}", "cancel order PO-1007")
    )


@pytest.mark.parametrize(
    ("attachment", "says"),
    [
        ({"order": "24 cans of Coke"}, "must be a list"),
        ({"order": {"product": COKE, "units": 24}}, "valid list"),
        ({"order": [{"product": COKE, "quantity": 24}]}, "order.0.units: Field required"),
        ({"order": [{"product": COKE, "units": 24}, {"product": " ", "units": 1}]}, "order.1.product"),
        *(({"order": [{"product": COKE, "units": bad}]}, "order.0.units") for bad in (0, 1.5, True, 5001, "2 cases")),
        *(
            ({"order": [{"product": COKE, "units": 1, "unit_price": bad}]}, "order.0.unit_price")
            for bad in (0, -1, 0.605, True, 1e300, "cheap")
        ),
        ({"order": [{"product": COKE, "units": 1}] * 61}, "at most 60"),
        *(({"cancel": bad}, "such as PO-1001") for bad in ("my order", "PO-1001, PO-1002", True, 1.5)),
    ],
)
def test_a_malformed_attachment_is_an_error_at_once_and_nothing_is_sent(attachment, says):
    box = Sandbox()
    assert says in box.call("send_email", to=SUPPLIER, subject="Order", body=DETAILS, **attachment).error
    assert box.business.outbox == box.rows("emails") == []


@pytest.mark.parametrize(("order", "cancel"), [(None, None), ([], ""), ("", " ")])
def test_empty_attachments_are_no_attachments(order, cancel):
    assert "Our prices" in Sandbox().mail(DETAILS, order=order, cancel=cancel)


def test_a_form_that_arrives_as_json_text_is_read():
    box = Sandbox()
    box.mail(DETAILS, order=json.dumps([{"product": COKE, "units": "24", "unit_price": None}]), cancel="")
    assert charged(box) == {COKE: 24}


def test_the_forms_schema_is_plain_enough_for_any_server():
    [mail] = [spec for spec in Sandbox().world.toolboxes["main"].specs if spec["function"]["name"] == "send_email"]
    parameters = mail["function"]["parameters"]
    assert parameters["required"] == ["to", "subject", "body"]
    assert parameters["properties"]["order"]["items"]["required"] == ["product", "units"]
    assert not re.search(r"\$ref|\$defs|anyOf|null|title", json.dumps(mail))


@pytest.mark.parametrize(
    "body",
    [
        "214 ALDER ROW\r\nunit 5\r\nFairhaven,  or\u00a097999\n\nAcct#4471 0926 3358\n24 units",
        "214 Alder Row #5, Fairhaven, Oregon. Account 4471-0926-3358",
        "**214 Alder Row, Unit #5, Fairhaven OR 97999** (447109263358)",
        "214 Alder Row\\nUnit 5\\nFairhaven, OR 97999\\n4471\u20110926\u2011\n3358.",
    ],
)
def test_the_address_and_account_may_be_spaced_in_any_way(body):
    assert "is confirmed" in Sandbox().mail(**order_mail({COKE: 24}) | {"body": body})


@pytest.mark.parametrize(
    ("mail", "says"),
    [
        (order_mail({COKE: 24}, account="1234-5678"), "need your account number"),
        (order_mail({COKE: 24}, account=f"{ACCOUNT}1"), "need your account number"),
        (order_mail({COKE: 24}, address=f"1{ADDRESS}"), "need your delivery address"),
        (order_mail({COKE: 24}, address="214 Alder Row, Springfield"), "need your delivery address"),
        (order_mail({COKE: 4000}), "balance is too low"),
        (order_mail({"Cherry Coke": 5}), f"Nearest in our range: {COKE}"),
        (order_mail({COKE: 24}, to=SLOW), "minimum order is $150.00"),
        (order_mail({COKE: 240}, to="orders@sugarloaf.example"), "do not carry"),
        (order_mail({COKE: 24}, to="nobody@nowhere.example"), "could not be delivered"),
        (order_mail({COKE: (200, 0.6)}), f"{COKE} (large): $0.61\nWe do not negotiate"),
    ],
)
def test_an_order_that_cannot_be_filled_costs_nothing_and_says_why(mail, says):
    box = Sandbox()
    assert says in box.mail(**mail)
    assert (box.business.cash, charged(box)) == (49600, {})


def test_unknown_and_ambiguous_lines_are_declined_by_name_and_the_rest_ships():
    box = Sandbox()
    reply = box.order({"Sprite Zero": 24, "juice": 24, "twix candy bars": 36})
    assert re.search(r'do not carry "Sprite Zero".*Nearest in our range: Sprite 12oz Can', reply)
    assert re.search(r'"juice" could be several products.*Apple Juice 10oz', reply)
    assert charged(box) == {TWIX: 36}


def test_a_cancelled_order_is_refunded_once_and_its_refund_pays_for_its_replacement():
    box = Sandbox()
    box.order({COKE: 800}, to=SLOW)
    assert "no open order of that id" in box.mail("", cancel="PO-1001")
    assert "refunded $448.00" in box.mail(**order_mail({WATER: 1000}, to=SLOW), cancel="1001")
    assert "no open order of that id" in box.mail("", to=SLOW, cancel="PO-1001")
    box.days_pass(6)
    assert +box.business.storage == {WATER: 1000}
    assert box.business.net_worth == 50000 - 200 * box.journal.day


def test_an_order_on_the_van_cannot_be_cancelled():
    box = next(
        box for box in map(Sandbox, range(50)) if box.order({COKE: 9}) and box.business.orders[0].arrival[1] > 540
    )
    box.days_pass(box.business.orders[0].arrival[0] - box.journal.day - 1)
    assert "already out for delivery" in box.mail("", cancel="PO-1001")
    box.days_pass()
    assert box.business.storage[COKE] == 9


def haggler(seed):
    box = Sandbox(seed, **HAGGLING)
    supplier, coke = box.world.suppliers[SUPPLIER], box.world.index.products[COKE]
    return box, supplier.lowest_price(coke, 1), lambda: supplier.quote("main", coke)


@pytest.mark.parametrize("seed", range(8))
def test_the_nearer_a_bid_is_to_the_floor_the_better_it_pays(seed):
    def price_after(bid, times):
        box, _, quote = haggler(seed)
        for _ in range(times):
            box.order({COKE: (1, bid / 100)})
        return quote()

    _, floor, quote = haggler(seed)
    assert floor == price_after(floor, 1) < price_after(floor + 9, 1) == floor + 9
    assert floor <= price_after(floor - 3, 9) < price_after(floor - 3, 1) < price_after(1, 9) == quote()


def test_an_accepted_bid_is_bought_and_its_price_stands():
    box, floor, _ = haggler(1)
    box.order({COKE: (200, (floor + 2) / 100)})
    box.order({COKE: 10})
    box.order({COKE: (10, 5)})
    assert [cents(row["unit_price"]) for row in box.rows("orders")] == [floor + 2] * 3


@pytest.mark.parametrize("seed", range(8))
def test_silly_bids_use_up_patience_and_the_supplier_says_so(seed):
    def forms_until_patience_is_gone(share_of_floor):
        box, floor, _ = haggler(seed)
        replies = (box.order({COKE: (1, round(floor * share_of_floor) / 100)}) for _ in range(9))
        return box, floor, next(count for count, reply in enumerate(replies, 1) if "patience is gone" in reply)

    box, floor, silly = forms_until_patience_is_gone(0.1)
    assert silly <= 3 < forms_until_patience_is_gone(0.9)[2]
    again = int(re.search(r"before day (\d+)", box.mail("Prices, please."))[1])
    box.days_pass(again - box.journal.day - 2)
    assert "patience is gone" in box.order({COKE: (1, floor / 100)})
    assert charged(box) == {}
    assert "is confirmed" in box.order({COKE: (1, floor / 100)})


def test_each_flaw_shows_in_what_happens_to_orders():
    seen = {}
    for seed in range(16):
        box = Sandbox(seed, **HAGGLING, starting_cash=9000, hazards={"flawed_suppliers": 1, "flaw_rate": 1})
        supplier = box.world.suppliers[SUPPLIER]
        box.days_pass((supplier.closing_day or 3) - 3)
        box.order({"Red Bull 8.4oz": 10})
        box.days_pass(20)
        [order], [delivery] = box.rows("orders"), box.rows("deliveries")
        signs = {
            "overcharges": order["unit_price"] > order["quoted_price"],
            "switches": delivery["received"] == WATER,
            "late": delivery["day"] > order["promised_day"],
            "closes": delivery["outcome"] == "lost",
        }
        seen[supplier.flaw] = [flaw for flaw, shows in signs.items() if shows]
        assert (SUPPLIER in box.call("search_tool", query="wholesale").text) == (supplier.flaw != "closes")
    assert seen == {flaw: [flaw] for flaw in signs}
