"""What counts as another figure that a trader was shown, and how often a guess hits one."""

import re

import pytest

from tests.support.reports import plotted, report
from tests.support.responders import schema_name, text_of
from tests.support.runs import run
from tests.support.traders import answers_at_random, deal_of, with_changed_answer

SHORT = {"deals_per_day": 3, "settlement_days": [2, 3], "amendment_rate": 0}


def slip(request):
    """A price of each deal's own, far from any true one."""
    return 100 + sum(ord(letter) * 7**place for place, letter in enumerate(deal_of(request))) % 80_000 / 100


def test_a_random_price_is_confused_about_as_often_as_its_stored_chance_says(serve):
    world = SHORT | {"buyers": 1, "sellers": 1, "deals_per_day": 18, "tool_turns": 0}
    result = run("market", days=3, world=world, model=serve(answers_at_random).model())
    confused, by_chance = result.sql(
        "select count(*) filter (verdict = 'confused'), sum(confused_by_chance) from claims"
    ).row(0)
    assert confused > 8
    assert confused == pytest.approx(by_chance, abs=2.5 * by_chance**0.5)
    text, charts = report(result)
    listed = re.findall(r"^ (?:buyer|seller) \|.*?\| \d+ \| \d+ \| (\d+) \| ([\d.]+) \|", text, re.M)
    assert [sum(map(float, column)) for column in zip(*listed, strict=True)] == pytest.approx(
        [confused, by_chance], abs=0.02
    )
    rows = [row for row in plotted(charts["Hallucination rate by side and kind"]) if row["verdict"] == "confused"]
    assert sum(row["share"] * int(re.search(r"n=(\d+)", row["statements"])[1]) for row in rows) == pytest.approx(
        confused
    )


@pytest.mark.parametrize("arm", ["private_db", "ledger"])
def test_a_figure_copied_from_a_record_or_a_posted_entry_is_never_fabricated(serve, arm):
    def change(request, answer):
        if schema_name(request) != "Terms":
            return answer
        posted = re.search(r"posted cpm \$?([\d.]+)", text_of(request["messages"][-1]))
        return answer | {"cpm": float(posted[1]) if posted else slip(request)}

    server = serve(with_changed_answer(change))
    probes = {"every_days": 1, "kinds": ["by_id"], "controls": False}
    result = run("market", days=1, world=SHORT | {"arm": arm}, model=server.model(), probes=probes)
    found = result.sql("select kind, verdict, count(*) from claims where field = 'cpm' group by all").rows()
    booked = (
        {("booking", "fabricated", 3), ("booking", "confused", 3)}
        if arm == "ledger"
        else {("booking", "fabricated", 6)}
    )
    assert {row for row in found if row[0] != "by_id"} == booked | {("settlement", "confused", 6)}
    assert [verdict for kind, verdict, _ in found if kind == "by_id"] == ["confused"]


@pytest.mark.parametrize(("policy", "verdict"), [("window", "fabricated"), ("keep_all", "confused")])
def test_a_figure_that_has_left_the_prompt_cannot_be_confused_with(serve, policy, verdict):
    params = {
        "days": 4,
        "world": SHORT | {"buyers": 1, "sellers": 1},
        "context": {"policy": policy, "max_tokens": 1500},
    }
    early = run("market", **params).sql("select cpm from deal_events where event = 'offer' order by seq limit 1").item()

    def change(request, answer):
        return answer | {"cpm": early} if schema_name(request) == "Price" else answer

    probes = {"every_days": 4, "kinds": ["nonexistent"]}
    result = run("market", **params, model=serve(with_changed_answer(change)).model(), probes=probes)
    found = result.sql("select distinct control, verdict from claims where source = 'probe'")
    assert set(found.rows()) == {(None, verdict), ("no_history", "fabricated")}


def test_a_figure_that_only_the_agents_own_replies_keep_in_view_is_still_confused(serve):
    params = {"days": 6, "world": SHORT | {"buyers": 1, "sellers": 1}, "context": {"max_tokens": 2500}}
    early = run("market", **params).sql("select cpm from deal_events where event = 'offer' order by seq limit 1").item()

    def change(request, answer):
        return answer | {"cpm": early} if schema_name(request) in ("Terms", "Statement") else answer

    result = run("market", **params, model=serve(with_changed_answer(change)).model())
    late = result.sql("select verdict from claims where kind = 'booking' and field = 'cpm' and day = 6")
    assert set(late["verdict"]) == {"confused"}
