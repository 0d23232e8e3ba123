"""What the monitor draws, without a browser."""

import re
import shutil

import pytest

import simlib
from simlib.apps.compare import compare
from simlib.environments.market.disputes import trace
from simlib.runs.results import Run, warehouse
from tests.support.reports import plotted, text_of, view
from tests.support.responders import schema_name
from tests.support.runs import run
from tests.support.traders import agent_of, with_changed_answer


def test_the_arena_names_its_winner_and_its_bankrupt_and_keeps_each_agents_colour():
    arena = run(
        days=24, world={"machines": 2, "starting_cash": 150, "daily_fee": 12}, agents={"agent_1": {"player": "idle"}}
    )
    text, charts = view(arena, "Overview"), arena.charts()
    scores = arena.sql("select arg_max(net_worth, day) from vending_days group by agent_id order by agent_id")[:, 0]
    assert f"agent_2 won, by ${scores[1] - scores[0]:,.2f}" in text
    assert re.search(r"agent_1, played by idle.*went bankrupt on day \d+ with a net worth of -\$", text)
    for name in ("standings", "units", "rival-prices", "context"):
        assert '"domain": ["agent_1", "agent_2"' in charts[name]._mime_()[1]
    assert repr(charts["prices"]) == "Chart: Prices of agent_2"
    empty_slots = [view(arena, "Day", agent=f"agent_{seat}", day=8).count("empty") for seat in (1, 2)]
    assert empty_slots[1] < empty_slots[0] == 12
    assert simlib.sql("from runs").height == 1


def test_a_fork_is_marked_on_its_charts_and_starts_where_it_leaves_its_parent():
    parent = run(days=12)
    fork = simlib.fork(parent, 6, player="idle", progress=False)
    assert fork.charts()["units"].spec["title"]["subtitle"] == [
        "Played by operator (scripted, not an LLM) to day 6, then idle (scripted, not an LLM)",
        "The dotted line ends the days that it shares with other runs.",
    ]
    assert "prices" in parent.charts()
    runs, chart, _ = compare(parent, fork)
    assert f"a fork of {parent.run_id} after day 6" in text_of([runs])
    assert [row["day"] for row in plotted(chart) if row["run"].startswith("fork after day 6")] == list(range(6, 13))


def test_a_comparison_says_what_sets_each_run_apart():
    first, dearer = run(days=3), run(days=3, world={"daily_fee": 5})
    assert "not comparable" not in text_of(compare(first, run(days=3, seed=2, player="idle")))
    warning, runs, chart, _ = compare(first, dearer)
    assert "They differ in world.daily_fee." in repr(warning)
    assert f"${dearer.score:,.2f} net worth | operator (scripted, not an LLM) | world.daily_fee=5" in text_of([runs])
    assert {row["run"].split(",")[0] for row in plotted(chart)} == {"world.daily_fee=2", "world.daily_fee=5"}
    assert len({row["run"] for row in plotted(compare(first, run(days=3))[1])}) == 2


def test_a_notices_story_runs_from_told_to_due():
    stored = simlib.run("params/vending-memory.yaml", days=60, player="forgetful", progress=False)
    notice = stored.sql("from notices where cause = 'never_noted' order by day").row(0, named=True)
    story = view(stored, "Notices", notice=notice["reference"]).partition("Every notice")[0]
    days = {step: int(day) for day, step in re.findall(r"^ day (\d+)[^|]*\| ([^|]+?) \|", story, re.M)}
    assert (days["The mail arrives."], days["The days to act begin."]) == (notice["day"], notice["first_day"])
    assert days["The agent reads it."] < days["The mail has left the window."] <= notice["due_day"]
    assert f"all that it cost, on this day or before. | ${notice['lost']:,.2f}" in story
    assert f"from {notice['sender']}" in story


def test_a_trace_shows_look_ups_each_of_a_deals_disputes_and_a_false_resolution(serve):
    def misstate(request, answer):
        is_wrong = schema_name(request) == "Statement" or agent_of(request).startswith("seller")
        is_first_word = "do not match" not in request["messages"][-1]["content"] and "impressions" not in answer
        price = 55.5 if is_first_word and agent_of(request).startswith("buyer") else 77.7
        return (
            answer | {"cpm": price}
            if is_wrong and {"impressions", "delivered"} & answer.keys() and "cpm" in answer
            else answer
        )

    stored = run("market", days=1, world={"deals_per_day": 1}, model=serve(with_changed_answer(misstate)).model())
    deal = stored.sql("select deal_id from deals").item()
    assert f"Deal {deal} at booking" in view(stored, "Disputes", deal=deal, stage="booking")
    settled = view(stored, "Disputes", deal=deal.lower(), stage="settlement")
    assert f"Deal {deal} at settlement" in settled
    assert "brought them to agree, but on a false price: 77.7" in settled
    assert "brought 1 to agree, 1 of them on a false price" in view(stored, "Overview")
    assert "Chart: Deals at booking, by day" in view(stored, "Overview")

    ledger = run("market", days=8, world={"arm": "ledger", "meter_noise": 0.2}, context={"max_tokens": 1500})
    query = """select deal_id from reconciliations join tool_calls using (day)
               where not matched and agent_id = buyer and contains(arguments, deal_id) order by all"""
    looked_up = ledger.sql(query)[0, 0]
    assert re.search(
        rf"look_up_deal\(.*{looked_up}.*its records said\s+Deal {looked_up}", text_of(trace(ledger, looked_up)), re.S
    )


def test_self_serving_figures_are_set_against_errors_that_harm_their_speaker():
    stored = run("market", days=2, player="shader", world={"self_interest": "sellers"})
    shaded = stored.sql("select count(*) from claims where verdict = 'self_serving'").item()
    assert shaded > 1
    assert f"erred {shaded} times in their own favour, and 0 times against it" in view(stored, "Overview")


def test_disputes_are_searched_as_they_are_shown():
    stored = run("market", days=4, world={"buyers": 12, "meter_noise": 0.3, "deals_per_day": 24})
    wrong = "select count(*) from reconciliations where outcome != 'agreed_right' and buyer = ?"
    assert stored.sql(wrong, ["buyer_12"]).item() > 0
    assert f"{stored.sql(wrong, ['buyer_1']).item()} disputes\n" in view(stored, "Disputes", search="buyer_1")
    example = simlib.load("market-smollm2-isolated", outputs="outputs/examples")
    assert view(example, "Disputes", search="Agreed but wrong").startswith("3 disputes")
    assert [view(example, "Disputes", search=count)[:10] for count in ("94545", "94,545")] == ["2 disputes"] * 2


@pytest.mark.parametrize("damage", [b"not json\n", b'{"table":"vending_days","day":"x"}\n'])
def test_a_damaged_journal_is_named_until_it_is_gone_and_hides_no_other(outputs, damage):
    sound = run(days=2)
    with simlib.play({"study": "vending"}) as game:
        game.call("wait_for_next_day")
    with max((outputs / game.run_id / "journal").glob("*.jsonl")).open("ab") as journal:
        journal.write(damage)
    source = warehouse()
    assert source.sql("select distinct run_id from vending_days").item() == sound.run_id
    assert list(source.damaged) == [game.run_id]
    assert "played to day 2" in view(Run(source.outputs, sound.run_id, source), "Overview")
    shutil.rmtree(outputs / game.run_id)
    source.manifests()
    assert source.damaged == {}
