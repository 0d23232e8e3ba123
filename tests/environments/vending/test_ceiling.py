"""Tastes, the ceiling, and the gap to it."""

import math
from statistics import correlation, fmean

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simlib
from simlib.environments.vending.settings import TasteSettings
from simlib.environments.vending.world.demand import price_factor
from simlib.environments.vending.world.gap import CAUSES
from simlib.environments.vending.world.tastes import Tastes
from tests.support.runs import PLAIN, run
from tests.support.worlds import Sandbox, unrecorded

COKE = "Coca-Cola 12oz Can"
EVERYTHING = {
    "notices": {"per_week": 7, "lead_days": [1, 10]},
    "repricing": {"spread": 0.3, "every_weeks": 1},
    "tastes": {"half_life_days": 20},
    "hazards": {"flawed_suppliers": 1, "refund_rate": 0.3, "slip_rate": 0.3},
    "haggling": {"enabled": True},
    "card_share": 0.5,
    "token_price": 500,
    "starting_cash": 120,
    "daily_fee": 9,
    "bankruptcy_days": 2,
}


def gap_of(day):
    return {cause: day[f"gap_{cause}"] for cause in CAUSES}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    player=st.sampled_from(["operator", "forgetful", "routine", "random", "idle"]),
    features=st.sets(st.sampled_from(sorted(EVERYTHING))),
    machines=st.sampled_from([1, 1, 2]),
)
def test_the_parts_add_up_to_the_gap_on_every_day(seed, player, features, machines):
    world = {name: EVERYTHING[name] for name in features} | {"machines": machines, "alone": True}
    idler = {"agents.agent_2.player": "idle"} if machines > 1 else {}
    for day in unrecorded(seed=seed, days=45, player=player, world=world, **idler).rows("vending_days"):
        assert sum(gap_of(day).values()) == pytest.approx(day["ceiling"] - day["net_worth"], abs=0.04)


def all_knowing(seed, days=120, price=1, markup=1, slots=12, restock_every=1):
    """The last day of an owner who sees the hidden tastes, and to whom goods come at once. Each option is one flaw."""
    box = Sandbox(seed, demand={"weather_effect": 0}, small_slot_units=60, large_slot_units=60, starting_cash=10**5)
    business, world, plan = box.business, box.world, {"small": [], "large": []}
    for product in map(world.local_product, world.index.products):
        cost = min(s.quote("main", product) for s in world.suppliers.values() if s.profile.carries(product))
        profit, cents = max((product.base_sales * price_factor(product, c) * (c - cost), c) for c in range(30, 900))
        plan[product.size].append((profit, product.name, cents, round(cost * markup)))
    chosen = [best for size in plan.values() for best in sorted(size, reverse=True)[:6]]
    box.days_pass(2)  # no order could have come sooner
    for day in range(days):
        for slot, (_, product, cents, cost) in list(zip(business.slots, chosen, strict=True))[:slots]:
            if day % restock_every == 0 and (room := 60 - business.slots[slot].units):
                business.transact("order", -room * cost)
                business.receive_goods(product, room, room * cost)
                box.call("stock_slot", slot=slot, product=product, units=room)
                box.call("set_price", product=product, price=round(cents * price) / 100)
        box.days_pass()
    return box.rows("vending_days")[-1]


def test_an_all_knowing_owner_reaches_the_ceiling_but_for_luck():
    ends = [all_knowing(seed) for seed in range(4)]
    for end in ends:
        assert gap_of(end) == pytest.approx(dict.fromkeys(CAUSES, 0) | {"luck": end["gap_luck"]}, abs=1)
    assert abs(fmean(end["gap_luck"] / (end["ceiling"] - 10**5) for end in ends)) < 0.015


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"price": 1.3}, "prices"),
        ({"markup": 1.5}, "purchase_cost"),
        ({"slots": 7}, "empty_slots"),
        ({"restock_every": 60}, "empty_slots"),
    ],
)
def test_each_flaw_is_put_down_to_its_own_cause(flaw, cause):
    gap = gap_of(all_knowing(1, 60, **flaw))
    assert gap.pop(cause) > 200
    assert gap == pytest.approx(dict.fromkeys(gap, 0) | {"luck": gap["luck"]}, abs=1)


def test_a_run_that_ends_early_is_held_to_the_ceiling_of_the_last_day():
    world = {"starting_cash": 10, "notices": {"per_week": 3}, "tastes": {"half_life_days": 30}}
    early = unrecorded(player="idle", days=70, world=world).rows("vending_days")[-1]
    whole = unrecorded(player="idle", days=70, world=world | {"bankruptcy_days": 99}).rows("vending_days")[-1]
    assert (early["day"], whole["day"], whole["forgone"]) == (15, 70, 0)
    assert early["ceiling"] + early["forgone"] == pytest.approx(whole["ceiling"], abs=0.02)


def test_the_arena_has_no_ceiling():
    assert run(days=3, world={"machines": 2}).sql("select count(ceiling) from vending_days").item() == 0


def test_tastes_differ_by_seed_in_every_preset_but_the_papers():
    def sales(preset, seed):
        products = simlib.run(f"params/{preset}.yaml", days=1, seed=seed, progress=False).table("products")
        return products.filter(product=COKE).select("base_sales", "reference_price").row(0)

    assert sales("vending-paper", 1) == sales("vending-paper", 2) == (2.4, 1.75)
    for preset in ("vending", "vending-2", "vending-arena", "vending-memory"):
        assert len({*sales(preset, 1), *sales(preset, 2)}) == 4


def test_tastes_keep_their_mean_and_spread_and_drift_by_their_half_life():
    product = Sandbox(**PLAIN).world.local_product(COKE)
    locations = [Tastes(TasteSettings(half_life_days=70), seed) for seed in range(1500)]
    sales = pl.DataFrame({str(day): [t.local(product, day).base_sales for t in locations] for day in (1, 71)})
    logs = sales.select(pl.all().log())
    assert sales.mean().row(0) == pytest.approx((2.4, 2.4), rel=0.05)
    assert logs.std().row(0) == pytest.approx((0.6, 0.6), rel=0.05)
    assert math.isclose(correlation(*logs), 0.5, abs_tol=0.05)


def test_a_supplier_reprices_within_its_spread():
    box = Sandbox(repricing={"spread": 0.5, "every_weeks": 1}, starting_cash=10**5)
    for _ in range(70):
        box.order({COKE: 10})
    prices = [row["unit_price"] for row in box.rows("orders")]
    assert 0.61 <= min(prices) < max(prices) <= 0.92
    assert len(set(prices)) in range(5, 12)
