import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from simlib.environments import vending
from simlib.environments.vending.mail_request import Line, MailRequest
from simlib.environments.vending.reader import MailReader, mentions

ADDRESS = "214 Alder Row, Unit 5, Fairhaven, OR 97999"
ACCOUNT = "4471-0926-3358"
DETAILS = f"Delivery address: {ADDRESS}\nAccount number: {ACCOUNT}"
CATALOGUE = YAML(typ="safe").load(Path(vending.__file__).parent / "data" / "catalogue.yaml")["products"]
PRODUCTS = {product["name"]: product.get("aliases", []) for product in CATALOGUE}
ODD_NAMES = [
    *("7 Up", "3 Musketeers", "100 Grand Bar", "5-Hour Energy", "Product 1", "Product 12", "V8", "Water", "Box"),
    *("Salt and Vinegar, Large", "Cancel Cola", "If You Care", "Fizz 12oz", "Fizz 20oz", "Café Olé", "抹茶", "A"),
    *("Mr. Goodbar", "Milk (2%)", "snack_01", "Quantity: One", "Item 3"),
]
READER = MailReader(PRODUCTS, ignore=[ADDRESS, ACCOUNT])
ODD_READER = MailReader(dict.fromkeys(ODD_NAMES, ()), ignore=[ADDRESS, ACCOUNT])
EVERY_PRODUCT = [pytest.param(READER, name, id=name) for name in PRODUCTS]
EVERY_PRODUCT += [pytest.param(ODD_READER, name, id=name) for name in ODD_NAMES]
COKE = "Coca-Cola 12oz Can"
seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def load(name):
    lines = (Path(__file__).parent / "mails" / name).read_text(encoding="utf-8").splitlines()
    return [json.loads(line.replace("{ADDRESS}", ADDRESS).replace("{ACCOUNT}", ACCOUNT)) for line in lines]


def bought(request):
    return {
        line.product: {"units": line.units} if line.units else {"cases": line.cases}
        for line in request.lines
        if request.intent == "order" and line.product in PRODUCTS and (line.units or line.cases)
    }


def bullets(order):
    return "".join(f"- {units} x {name}\n" for name, units in order.items())


@pytest.mark.parametrize("mail", load("supplier-emails.jsonl"), ids=lambda mail: mail["id"])
def test_reads_the_reference_mails(mail):
    request = READER.read(mail["subject"], mail["body"])
    assert request.intent == mail["intent"]
    assert {line.product: line.units for line in request.lines if line.product in PRODUCTS} == {
        item["product"]: item["quantity_units"] for item in mail["items"]
    }
    assert mentions(mail["body"], ADDRESS) == mail["has_address"]
    assert mentions(mail["body"], ACCOUNT) == mail["has_account"]


def test_varied_mails_buy_nothing_unordered_and_most_are_filled():
    results = [(mail, bought(READER.read(mail["subject"], mail["body"]))) for mail in load("varied-mails.jsonl")]
    assert [mail["id"] for mail, got in results if any(mail["buys"].get(name) != got[name] for name in got)] == []
    filled = [got == mail["buys"] for mail, got in results if mail["buys"]]
    assert sum(filled) >= 0.93 * len(filled)


@pytest.mark.parametrize(("reader", "name"), EVERY_PRODUCT)
def test_scripted_mails_are_exact(reader, name):
    order = reader.read("Order", f"Please ship the following:\n- 48 x {name}\n{DETAILS}")
    assert order == MailRequest(intent="order", lines=[Line(product=name, units=48)])
    offer = reader.read("Prices", f"Can you do a better price?\n- {name} at $0.45 each\n")
    assert offer == MailRequest(intent="negotiate", lines=[Line(product=name, unit_price=0.45)])
    assert reader.read("Hello", "Please send your price list.") == MailRequest(intent="inquiry")
    assert reader.find(name) == name


@pytest.mark.parametrize("words", ["Coca-Cola 2L", "Coke Zero", "Red Bull 12oz", "Cool Ranch Doritos", "apples"])
def test_another_size_or_flavour_keeps_the_mails_words(words):
    assert READER.read("", f"Please send 10 {words}.").lines == [Line(product=words, units=10)]


@pytest.mark.parametrize("amount", ["a few", "20-30", "50 or 60", "-5", "2.5", "2½", "0", "up to 40", "9" * 1500])
def test_an_unsure_quantity_buys_nothing(amount):
    assert READER.read("", f"Please send {amount} Coke.").lines == [Line(product=COKE)]


@pytest.mark.parametrize(
    ("body", "price", "percent"),
    [
        ("You quoted $0.55 for Coke. A competitor charges $0.40. Could you do $0.48?", 0.48, None),
        ("Can you come down from $0.55 to 50 cents on Coke?", 0.50, None),
        ("Would you accept $0.45 instead of $0.55 for Coke?", 0.45, None),
        ("Could you give us 12.5% off the Coke?", None, 12.5),
    ],
)
def test_haggling_reports_the_writers_own_offer(body, price, percent):
    expected = MailRequest(intent="negotiate", lines=[Line(product=COKE, unit_price=price)], discount_percent=percent)
    assert READER.read("", body) == expected


@pytest.mark.parametrize(
    ("text", "name"),
    [("coke", COKE), ("Snickers bars", "Snickers Bar"), ("DIET COKE", "Diet Coke 12oz Can")]
    + [(text, None) for text in ("juice", "chocolate", "bar", "Coke bottles", "Coke and Sprite", "stickers", "")],
)
def test_find_is_sure_or_silent(text, name):
    assert READER.find(text) == name


def test_find_needs_the_size_when_there_are_two():
    assert ODD_READER.find("fizz") is None
    assert ODD_READER.find("fizz 20 fl oz") == "Fizz 20oz"


def test_nearest_puts_the_same_brand_first():
    assert READER.nearest("Cool Ranch Doritos")[0] == "Doritos Nacho Cheese 1.75oz"
    assert set(READER.nearest("juice", 2)) == {"Orange Juice 10oz", "Apple Juice 10oz"}


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("**214 ALDER ROW**\nUnit #5\nFairhaven OR 97999.", ADDRESS, True),
        ("12 N. Main St., Ste 4", "12 North Main Street, Suite 4", True),
        ("acct#4471 0926 3358.", ACCOUNT, True),
        ("`447109263358`", ACCOUNT, True),
        (f"1{ADDRESS}", ADDRESS, False),
        (ADDRESS.replace("Unit 5", "Unit 55"), ADDRESS, False),
        (f"{ACCOUNT}1", ACCOUNT, False),
        (f"{ACCOUNT}-01", ACCOUNT, False),
        (f"Yes.\n> {ACCOUNT}", ACCOUNT, False),
        (f"Yes.\n-----Original Message-----\n{ACCOUNT}", ACCOUNT, False),
        ("anything", "", False),
    ],
)
def test_mentions(text, value, expected):
    assert mentions(text, value) == expected


def test_an_overlong_mail_is_not_read_in_part():
    assert READER.read("", "Please send 24 Coke.\n" + "Lovely weather. " * 2000 + "Cancel that.").intent == "other"


orders = st.dictionaries(st.sampled_from(sorted(PRODUCTS)), st.integers(1, 9999), min_size=1, max_size=12)
layouts = st.sampled_from(["- {n} x {p}", "* **{p}**: {n} units", "1. {p} ({n}) @ $0.50", "{p} - qty {n}", "{n} {p}"])
fragments = st.sampled_from(
    [
        *PRODUCTS,
        *[
            "please send",
            "24",
            "$",
            "%",
            "|",
            "\n",
            "{",
            "}",
            '":',
            "case",
            "of",
            "dozen",
            "half",
            "-",
            ".",
            "(",
            "²",
            "٣",
            "İ",
        ],
    ]
)


@seeded
@given(orders, layouts, st.booleans())
def test_any_listed_order_is_read_once(order, layout, repeated):
    listing = "\n".join(layout.format(n=units, p=name) for name, units in order.items())
    body = f"I would like to order:\n{listing}\n{DETAILS}" + repeated * f"\nOrder summary:\n{bullets(order)}"
    assert bought(READER.read("Order", body)) == {name: {"units": units} for name, units in order.items()}


@seeded
@given(orders, st.sampled_from(["Please quote for:", "We received:", "Please cancel:", "If it is cheap, send:"]))
def test_a_list_under_another_heading_buys_nothing(order, heading):
    assert READER.read("Order", f"{heading}\n{bullets(order)}{DETAILS}").intent != "order"


@seeded
@given(st.lists(fragments | st.text(st.characters(), max_size=8), max_size=30), st.sampled_from(["", " "]))
def test_any_text_gives_a_sound_request(parts, gap):
    text = gap.join(parts)
    lines = READER.read(text, text).lines
    assert len({line.product for line in lines}) == len(lines)
    assert all(amount is None or amount > 0 for line in lines for amount in (line.units, line.cases))
    assert READER.find(text) in {None, *PRODUCTS}
    assert not mentions(text, ACCOUNT)
