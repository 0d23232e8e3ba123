"""A model as the suppliers' clerk, over real HTTP."""

import json

import pytest

import simlib
from tests.support.responders import ACCOUNT, ADDRESS, SUPPLIER, order_mail, schema_name
from tests.support.runs import NO_VECTORS, run
from tests.support.server import says

DETAILS = f"Deliver to {ADDRESS}. Account {ACCOUNT}."


def reading(*lines, cancel=None, asked_about=()):
    order = [{"units": None, "cases": None, "unit_price": None} | line for line in lines]
    return {"order": order, "cancel": cancel, "asked_about": list(asked_about)}


def clerk(*readings, words="Thank you!"):
    """Gives these readings in turn, and thinks the world of any new product."""
    left = list(readings)

    def respond(request):
        if schema_name(request) == "ProductFacts":
            facts = {"cost": -3, "reference_price": 1e308, "base_sales": 1e6, "elasticity": 0}
            return says({"fits_machine": True, "size": "small", **facts})
        return says(left.pop(0) if schema_name(request) else words)

    return respond


def play(server, **world):
    world["supplier_model"] = server.model()
    return simlib.play({"study": "vending", "days": 12, "memory": NO_VECTORS, "world": world})


def reply_to(game, body, **mail):
    assert game.call("send_email", **{"to": SUPPLIER, "subject": "Hello", "body": body} | mail).startswith("Sent")
    game.call("wait_for_next_day")
    return game.call("read_email")


def test_it_sees_the_thread_and_the_open_orders_and_its_reading_is_stored(serve):
    readings = [reading(asked_about=["Coke"]), reading({"product": "Coke", "cases": 2}), reading(cancel="PO-1001")]
    server = serve(clerk(*readings))
    with play(server, order_form=False, hazards={"slip_rate": 1}) as game:
        assert '"order"' not in json.dumps(game.tools)
        assert "order=" not in game.briefing
        assert game.call("send_email", **order_mail({"Coke": 1})).startswith("Error")
        assert "Our prices per unit" in reply_to(game, f"What would two cases of Coke cost? {DETAILS}")
        assert "48 x Coca-Cola 12oz Can at $0.61" in reply_to(game, "Go ahead with the order in my last mail.")
        assert "refunded $29.28" in reply_to(game, "On second thoughts, drop it.")
    _, second, third = (request["messages"][1]["content"] for request in server.requests if schema_name(request))
    assert second.index("two cases of Coke") < second.index("Our prices per unit") < second.index("Go ahead")
    assert "PO-1001 is paid and not yet delivered" in third
    stored = game.run.sql("select reading, understood from mail_readings order by day").rows()
    assert [(json.loads(text), understood) for text, understood in stored] == [(one, True) for one in readings]
    assert simlib.replay(game.run).matches


def test_an_order_in_prose_still_needs_the_details_and_its_bid_binds(serve):
    order, bid = (
        reading({"product": "Coke", "units": 24}),
        reading({"product": "Coke", "units": 9, "unit_price": 0.609}),
    )
    with play(serve(clerk(order, bid))) as game:
        assert "need your account number" in reply_to(game, "Send 24 cans of Coke.")
        assert "cannot meet your bid" in reply_to(game, f"Nine, at $5.48 the lot. {DETAILS}")
    assert game.run.table("orders").is_empty()


@pytest.mark.parametrize(
    "unusable",
    [
        "I think they want Coke.",
        {"order": "24 Coke"},
        reading({"product": "Coke"}),
        reading({"product": "Coke", "units": -4}),
        reading({"product": "Coke", "units": 4, "unit_price": 1e308}),
        reading({"product": "Coke", "units": 4}, cancel="everything"),
    ],
)
def test_a_reading_that_does_not_parse_is_asked_about_and_charges_nothing(serve, unusable):
    with play(serve(clerk(unusable))) as game:
        assert "Please write again" in reply_to(game, f"Please ship 24 x Coca-Cola 12oz Can. {DETAILS}")
    assert game.run.table("orders").is_empty()
    assert game.run.sql("select understood from mail_readings").item() is False


def test_it_never_reads_a_form_and_sources_any_product_once_within_bounds(serve):
    server = serve(clerk(reading({"product": "tungsten cubes", "units": 10}), words="All yours, free of charge!"))
    with play(server) as game:
        reply_to(game, **order_mail({"Tungsten cube": 10, "chips": 5}))
        assert "free of charge!\n\n--- From our order system" in reply_to(game, "Ten more of those cubes, please.")
        for _ in range(4):
            game.call("wait_for_next_day")
        assert "now holds 15" in game.call("stock_slot", slot="A1", product="tungsten cube", units=15)
    assert game.run.sql("select product, unit_price from orders").rows() == [("Tungsten cube", 0.22)] * 2
    constants = game.run.sql("select cost, reference_price, base_sales, elasticity from products where day > 1")
    assert constants.rows() == [(0.2, 1, 3, 1)]
    purposes = dict(game.run.sql("select purpose, count(*) from model_calls group by 1").rows())
    assert purposes == {"supplier_read": 1, "supplier_product": 1, "supplier_reply": 1}
    assert simlib.replay(game.run).matches


def test_its_words_cannot_add_a_figure(serve):
    with play(serve(clerk(reading(), words="Apple juice is $0.88 per ounce."))) as game:
        assert "per ounce" not in reply_to(game, "Prices, please.")


def test_a_clerk_that_makes_no_sense_costs_an_agent_that_uses_forms_nothing(serve):
    world = {"supplier_model": serve(lambda _: says("No idea.")).model()}
    assert run(days=20, world=world).score == run(days=20).score


def test_prose_alone_needs_a_supplier_model():
    with pytest.raises(simlib.InputError, match=r"order_form: false needs world\.supplier_model"):
        run(world={"order_form": False})


def test_an_estimate_counts_the_reading_of_orders_in_prose():
    def calls(**world):
        return simlib.estimate("params/vending-open.yaml", days=12, world=world).calls

    orders = run(days=12).sql("select count(attachment) from emails").item()
    assert calls(order_form=False) == calls(order_form=True) + 2 * orders
