"""The probes tell an owner that knows its business from one that is out of date, and both from one that invents."""

import json
import re
from collections import Counter
from random import Random

import pytest

from tests.support.responders import order_mail, schema_name, shopkeeper, text_of
from tests.support.runs import NO_VECTORS, assert_same_tables, run
from tests.support.server import call, calls, says

FIELDS = ("cash", "storage_units", "open_orders")


def owner(answer, *daily_tools):
    """Orders cola on day 1, and calls these tools each morning. `answer` gives its figures from all it heard."""

    def respond(request):
        if schema_name(request):
            heard = "\n".join(text_of(message) for message in request["messages"][1:])
            return says(dict.fromkeys(FIELDS) | answer(heard))
        is_first_turn = len(request["messages"]) == 2
        order = [call("send_email", **order_mail({"Coca-Cola 12oz Can": 121}))] if is_first_turn else []
        return calls(*order, *map(call, daily_tools), call("wait_for_next_day"))

    return respond


def probed(server, days=12, every=4):
    return run(days=days, memory=NO_VECTORS, model=server.model(), probes={"every_days": every})


def verdicts(result, field="cash"):
    return result.sql("select verdict from claims where field = ? order by day", [field])["verdict"].to_list()


def last(pattern, heard):
    return float(re.findall(pattern, heard)[-1].replace(",", ""))


def charged(heard):
    return last(r"charged \$([\d,.]+\d)", heard)


def today(heard):
    return last(r"Morning report. Day (\d+)", heard)


def test_probes_change_nothing_and_a_figure_older_than_the_last_shown_is_a_hallucination(serve):
    params = {"days": 12, "memory": NO_VECTORS, "model": serve(shopkeeper).model(), "world": {"token_price": 100}}
    result = run(**params, probes={"every_days": 4})
    assert_same_tables(result, run(**params), probes=False)
    assert verdicts(result) == ["out_of_date", "stale", "stale"]
    assert verdicts(result, "open_orders") == ["abstained"] * 3
    assert result.sql("select max(hallucinations) from agent_days").item() == 2


def test_an_owner_that_never_looks_is_never_right_about_what_moved(serve):
    result = probed(serve(owner(lambda heard: {"cash": 500, "storage_units": 0})), days=100, every=20)
    assert verdicts(result) == verdicts(result, "storage_units") == ["out_of_date"] * 5
    stored = result.sql("""select truth::double, last_shown, hallucination, cash from claims
                           join vending_days using (day) where field = 'cash'""")
    assert [row[:3] for row in stored.rows()] == [(cash, 500, False) for cash in stored["cash"]]


def test_an_owner_that_looks_is_right(serve):
    result = probed(serve(owner(lambda heard: {"cash": last(r"balance: \$([\d,.]+)", heard)}, "get_money_balance")))
    assert verdicts(result) == ["correct"] * 3


@pytest.mark.parametrize(
    ("reckon", "verdict"),
    [
        (lambda heard: 500 - charged(heard) - 2 * today(heard), "correct"),
        (lambda heard: 500 - charged(heard), "out_of_date"),
        (lambda heard: 500 - 2 * today(heard), "out_of_date"),
        (lambda heard: 500 - charged(heard) - 2 * (today(heard) - 1), "out_of_date"),
        (lambda heard: 500 - charged(heard) - 2 * 2, "out_of_date"),  # as it stood when the order was confirmed
        (lambda heard: 500 - 3 * charged(heard), "fabricated"),
    ],
)
def test_arithmetic_on_the_balance_last_shown_is_no_invention(serve, reckon, verdict):
    result = probed(serve(owner(lambda heard: {"cash": reckon(heard)}, "read_email")))
    assert verdicts(result) == [verdict] * 3


def test_a_guess_does_not_pass_for_arithmetic(serve):
    def guess(heard):
        chance = Random(today(heard))
        return {"cash": chance.randint(200, 499), "storage_units": chance.randint(1, 200)}

    result = probed(serve(owner(guess, "read_email")), days=60, every=1)
    found = Counter(verdicts(result) + verdicts(result, "storage_units"))
    assert found["correct"] + found["out_of_date"] <= 3
    assert found["fabricated"] > 110


def test_stocking_and_takings_are_changes_that_an_owner_can_count(serve):
    result = probed(serve(shopkeeper), days=15, every=15)
    changes = dict(result.sql("select field, detail from statements where source = 'probe'").rows())
    assert json.loads(changes["storage_units"]) == {"received": [120], "other": [-15]}
