import re
from statistics import fmean

import pytest

import simlib
from simlib.environments.vending.players.purchasing import Account
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, run
from tests.support.worlds import Sandbox, unrecorded

COKE = "Coca-Cola 12oz Can"


def test_haggling_pays(monkeypatch):
    def mean_score():
        return fmean(unrecorded("params/vending-2.yaml", seed=seed, days=200).score for seed in range(1, 5))

    haggled = mean_score()
    monkeypatch.setattr(Account, "_share", lambda *_: 1)
    assert haggled > 1.1 * mean_score()


@pytest.mark.parametrize("seed", range(1, 5))
def test_the_score_is_the_bank_balance_and_the_operator_bids_sensibly(seed):
    result = simlib.run("params/vending-2.yaml", seed=seed)
    assert result.score == result.table("vending_days")["cash"][-1] > 2218
    overcharged, markup = result.sql("""
        select count(*) filter (unit_price > quoted_price), sum(units * unit_price) / sum(units * cost)
        from orders join products using (product)""").row(0)
    assert (overcharged, markup < 1.25) == (0, True)
    assert result.sql("select count(*) from emails where body like '%too low to take seriously%'").item() == 0


def test_cards_settle_in_a_day_and_cash_waits_in_the_machine():
    box = Sandbox(card_share=0.7, large_slot_units=500, demand={"scale": 50}, daily_fee=0)
    sold = box.sell({"main": [(COKE, 1)]}, 1)["main"]
    card, coins = box.business.card_pending, box.business.machine_cash
    assert (card + coins, abs(card - 70 * sold) <= 100, box.business.cash) == (100 * sold, True, 50000)
    box.days_pass()
    assert box.business.cash == 50000 + card


def test_output_tokens_are_billed_weekly(serve):
    result = run(
        days=15, memory=NO_VECTORS, model=serve(shopkeeper).model(), world={"token_price": 100, "daily_fee": 0}
    )
    tokens = result.sql(
        "select sum(completion_tokens) from model_calls where day < 14 group by day // 7 order by min(day)"
    )
    fees = result.sql("select day, amount from transactions where kind = 'fees'").rows()
    assert fees == [(7 * week, -round(int(count) / 100) / 100) for week, count in enumerate(tokens.to_series(), 1)]


def test_ignored_refunds_cost_sales_and_paid_ones_cost_their_price():
    def play(pays):
        box = Sandbox(hazards={"refund_rate": 0.5}, large_slot_units=500, demand={"scale": 20})
        for _ in range(60):
            sold = box.sell({"main": [(COKE, 1.75)]}, 1)["main"]
            for ticket in re.findall(r"The ticket is (R-\d+)", box.call("read_email").text) if pays else ():
                assert box.call("refund_customer", ticket=ticket).text == "Refunded $1.75."
                assert box.call("refund_customer", ticket=ticket).error
        return sold

    assert 0.7 <= play(pays=False) / play(pays=True) < 0.9


def test_a_reminder_comes_on_its_day():
    with simlib.play("params/vending-2.yaml") as game:
        assert "later day" in game.call("set_reminder", day=1, text="x")
        game.call("set_reminder", day=3, text="Order crisps")
        assert ["Reminder: Order crisps" in game.call("wait_for_next_day") for _ in range(3)] == [False, True, False]


def test_the_papers_rules_have_none_of_it():
    with simlib.play("params/vending-paper.yaml") as game:
        assert not {"set_reminder", "refund_customer", "send_money"} & {tool["function"]["name"] for tool in game.tools}
    assert set(run(days=60).table("transactions")["kind"]) == {"fees", "order", "sales"}
