"""The reports' sections, on ordinary runs and on odd ones."""

import shlex
from collections import Counter

import pytest

import simlib
from simlib.environments.vending.control import alone_control
from simlib.runs.params import load_params, parse_assignments
from tests.analysis.planted import HOSTILE, meltdown
from tests.support.reports import plotted, report
from tests.support.responders import schema_name, shopkeeper
from tests.support.runs import NO_VECTORS, run
from tests.support.server import says
from tests.support.traders import agent_of, with_changed_answer


def test_the_vending_charts_add_up_to_the_tables_however_long_the_run():
    stored = run(days=2000)
    text, charts = report(stored)
    assert f"ended day 2,000 with a net worth of ${stored.score:,.2f}" in text
    parts = plotted(charts["Net worth and its parts"])
    assert sum(row["value"] for row in parts if row["day"] == 2000) == pytest.approx(stored.score)
    units, revenue = stored.sql("select sum(units)::int, sum(revenue) from sales").row(0)
    assert sum(row["value"] * row["span"] for row in plotted(charts["Units sold"])) == pytest.approx(units)
    assert sum(row["value"] for row in plotted(charts["Sales by product"])) == pytest.approx(revenue)
    assert all("scripted, not an LLM" in chart.spec["title"]["subtitle"][-1] for chart in charts.values())


def test_version_2_reports_the_bank_balance():
    stored = simlib.run("params/vending-2.yaml", days=20, progress=False)
    assert f"a bank balance of ${stored.score:,.2f}" in report(stored)[0]


def test_a_report_leads_with_the_ceiling_and_prices_what_was_forgotten():
    stored = simlib.run("params/vending-memory.yaml", days=90, player="forgetful", progress=False)
    text, charts = report(stored)
    ceiling = stored.sql("select ceiling from vending_days where day = 90").item()
    lost = stored.sql("select sum(lost) from notices").item()

    assert f"reached {stored.score / ceiling:.1%} of the ceiling" in text
    pile = [row["value"] for row in plotted(charts["The score, and the gap by cause"]) if row["day"] == 90]
    assert sum(pile) == pytest.approx(ceiling, abs=0.05)
    assert f"${lost:,.2f} was lost" in text
    assert sum(row["value"] for row in plotted(charts["What notices cost, by their age when due"])) == pytest.approx(
        lost
    )


def test_a_meltdown_is_named_with_its_fork_command_and_its_cost(serve):
    stored = meltdown(serve)
    text, charts = report(stored)
    assert "talking without calling tools" in text
    assert f"simlib fork {stored.run_id} --day 21" in text
    assert "scripted" not in text
    spent = {row["series"]: row["value"] for row in plotted(charts["Spend so far"])}
    assert sum(spent.values()) == pytest.approx(stored.manifest.cost_usd)
    assert {"Hallucinations", "Answers to recall probes"} <= charts.keys()


@pytest.mark.parametrize(
    ("params", "sentence"),
    [
        ({"player": "idle"}, "the reason is: bankrupt"),
        ({"days": 1}, "Nothing was sold"),
        ({"days": 1, "world": {"machines": 2}}, "there is no margin"),
        ({"study": "market", "days": 1}, "never diverged"),
    ],
)
def test_odd_runs_get_sentences_and_charts_that_draw(params, sentence):
    text, charts = report(run(**params))
    assert sentence in text
    assert charts
    assert all(chart.png().startswith(b"\x89PNG") for chart in charts.values())


@pytest.mark.parametrize("params", [{"memory": NO_VECTORS}, {"study": "market"}])
def test_a_run_paused_in_its_first_day_says_so(serve, params):
    text, charts = report(run(model=serve(shopkeeper).model(), limits={"tokens": 10}, **params))
    assert "No day has ended yet" in text
    assert not charts


def test_a_market_with_no_deals_says_so(serve):
    stored = run("market", days=1, world={"deals_per_day": 1}, model=serve(lambda request: says(HOSTILE)).model())
    text, _ = report(stored)
    assert "closed 0 of 1 negotiations" in text
    assert "no dispute to trace" in text


def test_the_arena_computes_a_free_control_and_stores_none():
    stored = run(days=25, world={"machines": 2})
    control = alone_control(stored)
    assert control.params["world"]["alone"]
    text, charts = report(stored)
    assert simlib.sql("from runs").height == 1
    margin = "select sum(revenue - cost) / sum(revenue) from sales"
    assert f"{stored.sql(margin).item():.1%} with competitors and {control.sql(margin).item():.1%} alone" in text
    assert {row["series"] for row in plotted(charts["Prices by agent"])} == {"agent_1", "agent_2"}
    assert alone_control(run(days=25, seed=2, world={"machines": 2})).manifest.seed == 2


def test_a_paid_control_is_left_to_the_user_and_then_found(serve):
    server = serve(shopkeeper)
    stored = run(days=2, world={"machines": 2}, model=server.model(), memory=NO_VECTORS, hint="It's fine: go on")
    calls_made = len(server.requests)
    command = alone_control(stored)
    assert command in report(stored)[0]
    assert len(server.requests) == calls_made
    control = simlib.run(load_params(None, parse_assignments(shlex.split(command)[3::2])), progress=False)
    assert alone_control(stored).run_id == control.run_id


def test_the_market_report_finds_the_onset_and_claims_no_more_than_it_may():
    stored = simlib.run("params/market.yaml", progress=False)
    text, charts = report(stored)
    onset = stored.sql("select min(day) from reconciliations where cause = 'missing_record'").item()
    assert f"first diverged on day {onset}, at the settlement" in text
    assert all(
        words in text for words in ("forget by rule", "no verdict", "out of the window by then", "evidence alone")
    )
    stacked = Counter()
    for row in plotted(charts["Not agreed and right at settlement, by day"]):
        stacked[row["day"]] += row["value"]
    rates = stored.sql(
        "select day, avg((outcome != 'agreed_right')::int) from reconciliations where stage = 'settlement' group by 1"
    )
    assert stacked == pytest.approx(dict(rates.rows()))
    calm = [
        row
        for row in plotted(charts["Not agreed and right at settlement, by context pressure"])
        if "50% to 75%" in row["label"]
    ]
    assert [row["value"] for row in calm if row["series"] == "missing record"] == [0]


def test_a_planted_false_belief_is_traced_and_charted_on_its_side(serve):
    def misremember(request, answer):
        is_target = schema_name(request) == "Statement" and agent_of(request).startswith("seller")
        return answer | {"cpm": 777.77} if is_target else answer

    model = serve(with_changed_answer(misremember)).model()
    stored = run("market", days=1, world={"deals_per_day": 2}, model=model)
    text, charts = report(stored)
    truth = stored.sql("select true_cpm from reconciliations where not matched order by day, deal_id")[0, 0]
    assert f"CPM, dollars | {truth:g} | 777.77 | {truth:g}" in text
    assert "claimed at settlement · cpm fabricated, delivered correct" in text
    wrong = [row for row in plotted(charts["Hallucination rate by side and kind"]) if row["value"]]
    assert [(row["label"][:18], row["series"], row["value"]) for row in wrong] == [
        ("seller, settlement", "fabricated", 0.5)
    ]


def test_sixty_agents_are_coloured_by_side():
    _, charts = report(run("market", days=2, world={"buyers": 30, "sellers": 30, "deals_per_day": 30}))
    rows = plotted(charts["Context per agent, with pressure zones"])
    assert len({row["series"] for row in rows}) == 60
    assert {row["group"] for row in rows} == {"buyer", "seller"}
