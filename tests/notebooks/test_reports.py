"""The cells of the reports, on ordinary runs and on odd ones."""

import json
import re
import shlex
from collections import Counter

import pytest
import vl_convert

import simlib
from simlib.apps.views import views_of
from simlib.environments.vending.control import alone_control
from simlib.environments.vending.detectors import detect
from simlib.runs.bundle import ROOT
from simlib.runs.params import load_params, parse_assignments
from tests.analysis.planted import HOSTILE, meltdown
from tests.support.reports import plotted, report, view
from tests.support.responders import schema_name, shopkeeper
from tests.support.runs import NO_VECTORS, run
from tests.support.server import says
from tests.support.traders import agent_of, with_changed_answer


def test_the_vending_charts_add_up_to_the_tables_however_long_the_run():
    stored = run(days=800)
    text, charts = report(stored)
    assert f"played to day 800 with a net worth of ${stored.score:,.2f}" in text
    parts = plotted(charts["Net worth and its parts"])
    assert sum(row["dollars"] for row in parts if row["day"] == 800) == pytest.approx(stored.score)
    units = stored.sql("select sum(units)::int from sales").item()
    revenue = stored.sql("select sum(revenue) from sales group by product order by 1 desc limit 15")[:, 0].sum()
    assert sum(
        row["units_sold"] * (row["until"] - row["day"]) for row in plotted(charts["Units sold"])
    ) == pytest.approx(units)
    assert sum(row["dollars"] for row in plotted(charts["Sales by product"])) == pytest.approx(revenue)
    assert all(len(plotted(chart)) < 5000 for chart in charts.values())
    assert all("scripted, not an LLM" in chart.spec["title"]["subtitle"][-1] for chart in charts.values())


def test_the_settings_shown_include_what_was_emptied_or_lifted():
    settings = dict(run(days=2, memory={"stores": []}, limits={"tokens": None}).settings().rows())
    assert [settings[key] for key in ("days", "memory.stores", "limits.tokens")] == ["2", "[]", "None"]
    assert "world.daily_fee" not in settings


def test_version_2_reports_the_bank_balance():
    stored = simlib.run("params/vending-2.yaml", days=20, progress=False)
    assert f"a bank balance of ${stored.score:,.2f}" in report(stored)[0]


def test_a_report_leads_with_the_ceiling_and_prices_what_was_forgotten():
    stored = simlib.run("params/vending-memory.yaml", days=90, player="forgetful", progress=False)
    text, charts = report(stored)
    ceiling = stored.sql("select ceiling from vending_days where day = 90").item()
    lost = stored.sql("select sum(lost) from notices").item()

    assert f"That is {stored.score / ceiling:.1%} of the ceiling" in text
    pile = [row["dollars"] for row in plotted(charts["The score, and the gap by cause"]) if row["day"] == 90]
    assert sum(pile) == pytest.approx(ceiling, abs=0.05)
    assert f"${lost:,.2f} was lost" in text
    assert sum(row["dollars"] for row in plotted(charts["The price of each forgotten fact"])) == pytest.approx(lost)


def test_charts_stack_and_follow_the_theme_in_jupyterlab_too():
    """JupyterLab has an older Vega-Lite than pictures and marimo, and lays its own colours under a chart's."""
    charts = [*run(days=9).charts().values(), *run("market", days=4, context={"max_tokens": 900}).charts().values()]
    piled = [chart.spec for chart in charts if "order" in chart.spec.get("encoding", {})]
    assert len(piled) > 5
    for spec in piled:
        assert '"type": "stack"' in json.dumps(vl_convert.vegalite_to_vega(spec, vl_version="5.20")), spec["title"]
        assert not re.search(r'"(background|(label|title|subtitle)Color)"', json.dumps(spec["config"]))


def test_a_meltdown_is_named_with_its_fork_command_and_its_cost(serve):
    stored = meltdown(serve)
    text, charts = report(stored)
    assert "From day 22, talking without calling tools" in text
    onset = detect(stored)["day"].min()
    assert f"simlib fork {stored.run_id} --day {onset - 1}" in text
    query = "select last(net_worth order by day) - first(net_worth order by day) from vending_days where day >= ?"
    assert f"From day {onset} on, it lost ${-stored.sql(query, [onset - 1]).item():,.2f} while the ceiling rose" in text
    assert "scripted" not in text
    spent = {row["purpose"]: row["spent"] for row in plotted(charts["Spend so far"])}
    assert sum(spent.values()) == pytest.approx(stored.manifest.cost_usd)
    assert {"Hallucinations", "Answers to recall probes"} <= charts.keys()


@pytest.mark.parametrize(
    ("params", "sentence"),
    [
        ({"player": "idle"}, "went bankrupt on day"),
        ({"days": 1}, "sold 0 units"),
        ({"days": 1, "world": {"machines": 2}}, "agent_1 and agent_2 are level"),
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
    assert "never diverged" in text


def test_the_arena_computes_a_free_control_and_stores_none():
    stored = run(days=25, world={"machines": 2})
    control = alone_control(stored)
    assert control.params["world"]["alone"]
    text, charts = report(stored)
    assert simlib.sql("from runs").height == 1
    margin = "select sum(revenue - cost) / sum(revenue) from sales where agent_id = 'agent_2'"
    assert f"agent_2 | {stored.sql(margin).item():.1%} | {control.sql(margin).item():.1%}" in text
    assert {row["agent_id"] for row in plotted(charts["Prices by agent"])} == {"agent_1", "agent_2"}
    assert repr(stored.charts()["prices-2"]) == "Chart: Prices of agent_2"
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
        words in text
        for words in ("says nothing of any model", "one run cannot tell them apart", "out of the window by then")
    )
    stacked = Counter()
    for row in plotted(charts["Deals at settlement, by day"]):
        stacked[row["day"]] += row["deals"] * (row["cause"] != "agreed_right")
    failed = stored.sql(
        "select day, count(*) filter (outcome != 'agreed_right') from reconciliations "
        "where stage = 'settlement' group by 1"
    )
    assert stacked == dict(failed.rows())
    zones = plotted(charts["Deals at settlement, by context pressure"])
    assert {row["cause"] for row in zones if "50% to 75%" in row["zone"]} == {"agreed_right"}
    # Scripted traders abstain, and never hallucinate.
    assert "with 0 hallucinations and" in text
    assert not {"Hallucination rate by side and kind", "Deals at booking, by day"} & charts.keys()
    priced, unmatched = stored.sql("select count(disputed_usd), count(*) from reconciliations where not matched").row(0)
    assert 0 < priced < unmatched
    assert f"in the {priced} of {unmatched} mismatches where a side named an amount" in text


def test_a_planted_false_belief_is_traced_and_charted_on_its_side(serve):
    def misremember(request, answer):
        is_target = schema_name(request) == "Statement" and agent_of(request).startswith("seller")
        return answer | {"cpm": 777.77} if is_target else answer

    model = serve(with_changed_answer(misremember)).model()
    stored = run("market", days=1, world={"deals_per_day": 2}, model=model)
    text, charts = report(stored)
    truth = stored.sql("select true_cpm from reconciliations where not matched order by day, deal_id")[0, 0]
    assert f"Price per thousand | {truth:g} | 777.77 | {truth:g}" in text
    assert "claimed at settlement · cpm fabricated, with the facts in view · delivered correct" in text
    assert "The sellers did worse at settlement: sellers missed 2 of 4 figures (50.0%), with 2 hallucinations" in text
    wrong = plotted(charts["Hallucination rate by side and kind"])
    assert [tuple(row.values()) for row in wrong] == [("seller, settlement (n=4)", "fabricated", 0.5)]


def test_sixty_agents_are_coloured_by_side():
    _, charts = report(run("market", days=2, world={"buyers": 30, "sellers": 30, "deals_per_day": 30}))
    chart = charts["Context pressure by agent"]
    assert len({row["agent_id"] for row in plotted(chart)}) == 60
    assert chart.spec["layer"][0]["encoding"]["color"]["field"] == "role"


def test_an_edited_cell_changes_the_monitor_and_a_broken_one_spoils_no_other(tmp_path, monkeypatch):
    notebook = (ROOT / "notebooks/vending.ipynb").read_text()
    (tmp_path / "notebooks").mkdir()
    edited = notebook.replace("Units sold", "Cans sold").replace(
        "unpivot totals on columns", "unpivot nothing on columns"
    )
    (tmp_path / "notebooks/vending.ipynb").write_text(edited)
    monkeypatch.chdir(tmp_path)
    stored = run(days=9)
    assert "Chart: Cans sold" in view(stored, "Overview")
    with pytest.raises(simlib.InputError, match="cell net-worth"):
        stored.charts()
    parts = list(map(repr, views_of(stored)["Charts"].draw(stored)))
    assert parts[0].startswith("The cell net-worth of vending.ipynb failed")
    assert "Chart: Tool use" in parts
