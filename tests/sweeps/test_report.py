import itertools
import re
import shutil
from pathlib import Path
from statistics import fmean, median

import polars as pl
import pytest

import simlib
from simlib.analysis.theme import show
from simlib.sweeps import load_sweep
from tests.support.responders import shopkeeper, text_of
from tests.support.runs import NO_VECTORS, PLAIN, run
from tests.support.server import call, calls
from tests.support.sweeps import run_sweep, vending
from tests.support.traders import agent_of, faithful_trader, with_changed_answer

PARAMS = Path(__file__).parents[2] / "params"
OPERATOR, IDLE = "operator (scripted, not an LLM)", "idle (scripted, not an LLM)"
SIX = [1, 2, 3, 4, 5, 6]
SMALL_MARKET = {"buyers": 1, "sellers": 1, "deals_per_day": 4, "settlement_days": [2, 3], "amendment_rate": 0}


def row(table, **keys):
    return table.filter(**keys).row(0, named=True) if table.filter(**keys).height == 1 else pytest.fail(str(table))


def scores_of(result, setting):
    return result.runs.filter(setting=setting).sort("seed")["score"].to_list()


def test_the_leaderboard_agrees_with_the_runs(serve):
    server = serve(shopkeeper)
    model = {"prices": {"input": 1, "output": 1}}
    result = run_sweep(vending(server, 12, model, seeds=[1, 2, 3], repeats=2, baselines=True))
    ours, theirs = scores_of(result, "test-model"), scores_of(result, OPERATOR)
    entry = row(result.leaderboard, entry="test-model")

    assert (entry["seeds"], entry["finished"], entry["min"]) == (3, 6, min(ours))
    assert (entry["low"], entry["median"], entry["high"], entry["level"]) == pytest.approx((*sorted(ours[::2]), 0.75))
    assert row(result.tables()["by_seed"], entry=OPERATOR) == {"entry": OPERATOR} | {
        f"seed_{seed}": score for seed, score in enumerate(theirs, 1)
    }
    assert entry["share_of_operator"] == pytest.approx(median(a / b for a, b in zip(ours[::2], theirs, strict=True)))
    assert entry["cost_usd"] == pytest.approx(simlib.sql("select sum(cost_usd) from model_calls").item())
    units = simlib.sql("select sum(units)::double from sales join runs using (run_id) where not scripted").item()
    assert entry["units_mean"] == pytest.approx(units / 6)
    gap = row(result.differences, first="test-model", second=OPERATOR)
    gaps = sorted(a - b for a, b in zip(ours[::2], theirs, strict=True))
    assert (gap["low"], gap["median"], gap["high"], gap["mean"]) == pytest.approx((*gaps, fmean(gaps)))
    assert gap["verdict"] == "none: needs 6 seeds"
    assert "A verdict needs 6 seeds that all agree, or 9 if one does not" in repr(result)
    assert row(result.curves, entry="test-model", day=12)["high"] == pytest.approx(entry["high"])


def test_a_share_and_its_interval_are_all_shown_as_percentages():
    result = run_sweep(vending(days=12, seeds=[1, 2, 3], grid={"player": ["idle"]}))
    shares = result.leaderboard.select("share_of_operator", "share_low", "share_high").drop_nulls().head(1)
    assert repr(result.table(shares)).count("%") == 3


def test_an_entry_that_lacks_a_world_is_not_ranked(serve):
    content = vending(serve(shopkeeper), seeds=[1, 2])
    run_sweep(content)
    assert load_sweep(content, seeds=[1, 2, 3]).leaderboard.select("rank", "seeds").rows() == [(None, 2)]


def test_no_figure_rests_on_the_runs_that_happened_to_finish(serve):
    """A run that thrives makes more calls than one that idles, so it alone meets the limit."""
    idles_today = itertools.cycle([True, False])
    idling = {}

    def respond(request):
        is_new = len(request["messages"]) == 2 and "Day 1" in text_of(request["messages"][1])
        idling["now"] = next(idles_today) if is_new else idling["now"]
        return calls(call("wait_for_next_day")) if idling["now"] else shopkeeper(request)

    content = vending(serve(respond), 8, seeds=[1, 2, 3], repeats=2, baselines=True)
    result = run_sweep(content, workers=1, **{"limits.tokens": 30_000})

    assert result.runs.filter(setting="test-model", status="finished")["seed"].sort().to_list() == [1, 2, 3]
    entry = row(result.leaderboard, entry="test-model")
    assert (entry["rank"], entry["mean"], entry["unfinished"]) == (None, None, 3)
    assert entry["tokens"] > 0
    assert result.differences.is_empty()
    assert set(result.curves["entry"]) == set(result.scores["entry"]) == {OPERATOR}
    assert "No figures for test-model" in repr(result)


def test_the_share_is_of_the_operators_final_score_under_the_same_rules():
    content = vending(days=70, grid={"player": ["idle"]}, seeds=[1, 2])
    for rules in ({"limits.messages": 120}, {"world.starting_cash": 100, "world.bankruptcy_days": 1}):
        result = run_sweep(content, **rules)
        idle, operator = (result.scores.filter(setting=player) for player in (IDLE, OPERATOR))

        assert idle["days"].max() < 70
        assert idle["share"].to_list() == pytest.approx((idle["score"] / operator["score"]).to_list())
        assert set(result.leaderboard["entry"]) == {IDLE, OPERATOR}
        # A run that has ended stays in the curve.
        assert set(result.curves["seeds"]) == {2}
    assert dict(result.leaderboard.select("entry", "bankrupt").rows()) == {IDLE: 1, OPERATOR: 0}


def test_other_rules_are_ranked_apart_and_other_runs_are_listed_apart(outputs):
    content = vending(days=12, grid={"world.daily_fee": [2, 5], "player": ["idle"]}, seeds=[1, 2])
    first, second = run_sweep(content).runs["run_id"][:2]
    fork = simlib.fork(first, 3, player="random", progress=False)
    stranger, alike = run(days=5), run(days=12, seed=77)

    result = load_sweep(content)

    assert sorted(result.leaderboard.select("rules", "rank").rows()) == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert row(result.leaderboard, entry=f"{IDLE} | daily_fee=2")["mean"] == 476
    fees = row(result.differences, first=f"{IDLE} | daily_fee=5", second=f"{IDLE} | daily_fee=2")
    assert (fees["mean"], fees["same_rules"]) == (-36, False)
    assert dict(result.apart.select("run_id", "why").rows()) == {
        fork.run_id: f"a fork of {first}",
        stranger.run_id: "other rules",
        alike.run_id: "not in this sweep",
    }

    shutil.copytree(outputs / second, outputs / first, dirs_exist_ok=True)
    assert load_sweep(content).unfinished["run_id"].to_list() == [first]


def test_version_2_is_scored_by_the_bank_balance_and_the_arena_by_seat():
    result = run_sweep({"base": str(PARAMS / "vending-2.yaml"), "seeds": [1, 2]}, days=15)
    assert result.score_name == "Bank balance"
    assert result.scores["score"].to_list() == result.runs["score"].to_list()

    seats = {"days": 15, "agents.agent_2.player": "idle"}
    arena = run_sweep({"base": str(PARAMS / "vending-arena.yaml"), "seeds": [1, 2]}, **seats)
    idler = row(arena.leaderboard.filter(pl.col("entry").str.ends_with(f"agent_2: {IDLE}")), seeds=2)
    assert (arena.leaderboard.height, idler["mean"], idler["units_mean"]) == (6, 470, 0)
    assert arena.differences.filter(first=idler["entry"]).height == 2


def test_each_arena_seat_shows_its_own_cost_and_gifts(serve):
    def gives_once(request):
        is_first_turn = not any(message["role"] == "assistant" for message in request["messages"])
        return calls(call("send_money", to="agent_2", amount=100) if is_first_turn else call("wait_for_next_day"))

    model = serve(gives_once).model(prices={"input": 1, "output": 1})
    base = {"study": "vending", "days": 3, "player": "idle", "world": {"machines": 2}, "memory": NO_VECTORS}
    result = run_sweep({"base": base | {"agents": {"agent_1": {"model": model}}}, "baselines": False, "seeds": [1, 2]})

    seats = result.leaderboard.sort("entry").select("mean", "gave", "got", "tokens", "cost_usd").rows()
    assert seats == [(394, 100, 0, result.spend.tokens, pytest.approx(result.spend.cost_usd)), (594, 0, 100, 0, 0)]
    assert "gave" in repr(result)


def test_the_window_experiment_counts_runs_that_never_stopped_selling(serve):
    def respond(request):
        """Stops restocking once the start of its history has been trimmed."""
        remembers = any(re.match(r"Morning report. Day 1\b", text_of(message)) for message in request["messages"])
        is_owner = not text_of(request["messages"][0]).startswith("You look after")
        return calls(call("wait_for_next_day")) if is_owner and not remembers else shopkeeper(request)

    result = run_sweep(
        vending(serve(respond), 50, grid={"context.max_tokens": [4000, 50_000]}, seeds=[1, 2]), world=PLAIN
    )
    tables = result.tables()

    narrow = result.scores.filter(pl.col("setting").str.ends_with("=4000"))
    before = sum(last < full for last, full in narrow.select("last_sale_day", "memory_full_day").rows())
    assert tables["memory"].drop("entry").rows() == [(2, before, 2 - before, 0, 0), (2, 0, 0, 0, 2)]
    stopped_on = narrow["last_sale_day"].mean()
    assert tables["window_effects"].select("within_days", "mean").rows() == [(50, 50 - stopped_on)]
    assert result.leaderboard.sort("entry")["memory_full_day"].is_null().to_list() == [False, True]


def test_scripted_arms_are_ranked_together_and_earn_no_verdict():
    grid = {"world.arm": ["isolated", "private_db", "ledger"], "context.max_tokens": [1500, 30_000]}
    result = run_sweep({"base": {"study": "market", "days": 3, "world": SMALL_MARKET}, "grid": grid, "seeds": SIX})
    verdicts = result.tables()["verdicts"]

    assert set(result.leaderboard["rules"]) == {1}
    assert result.leaderboard["entry"][-1].endswith("arm=isolated | context.max_tokens=1500")
    assert set(verdicts["verdict"]) == {"none: scripted, not an LLM"}
    narrow = verdicts.filter(pl.col("setting").str.ends_with("=1500"), pl.col("question").str.contains("ledger"))
    assert narrow["interval_says"].to_list() == ["supported", "contradicted"]
    experiments = verdicts.filter(pl.col("measure").str.contains("1,500 minus 30,000"))
    assert experiments["interval_says"].to_list() == ["supported", "contradicted", "contradicted"]
    for entry in result.leaderboard.iter_rows(named=True):
        assert entry["meter_noise"] + entry["missing_record"] + entry["false_belief"] == pytest.approx(entry["mean"])
    assert all(chart.to_dict()["config"]["font"] and show(chart).png() for chart in result.charts().values())


def test_a_model_earns_verdicts_that_can_go_against_the_ledger(serve):
    def buyers_slip_with_a_ledger(request, answer):
        has_ledger = any("shared record" in text_of(message) for message in request["messages"])
        is_invoice = answer.get("cpm") and "delivered" in answer
        slips = has_ledger and is_invoice and agent_of(request).startswith("buyer") and answer["cpm"] * 100 % 4 >= 1
        return answer | {"cpm": answer["cpm"] + 1} if slips else answer

    base = {"study": "market", "days": 1, "world": SMALL_MARKET}
    base["model"] = serve(with_changed_answer(buyers_slip_with_a_ledger)).model()
    content = {"base": base, "grid": {"world.arm": ["private_db", "ledger"]}, "seeds": SIX, "baselines": False}
    verdicts = run_sweep(content).tables()["verdicts"]

    assert row(verdicts, question="Does a ledger beat private_db?")["verdict"] == "contradicted"
    assert row(verdicts, question="Does a ledger beat isolated?")["verdict"] == "none: the grid lacks these arms"
    sides = verdicts.filter(question="Do buyers and sellers differ?")
    assert sides["mean"][0] == 0 < sides["mean"][1]
    assert sides["verdict"].to_list() == ["contradicted", "supported"]
    one_seed = load_sweep(content, seeds=[1]).tables()["verdicts"].drop_nulls("setting")
    assert set(one_seed["verdict"]) == {"none: needs 6 seeds"}


def test_recall_is_measured_on_the_same_questions_at_every_length(serve):
    def reads_only_the_end(request):
        return faithful_trader(request | {"messages": [request["messages"][0], *request["messages"][1:][-8:]]})

    probes = {"every_days": 1, "kinds": ["by_id"], "context_lengths": [150, 1500]}
    probes["model"] = serve(reads_only_the_end).model()
    base = {"study": "market", "days": 4, "world": SMALL_MARKET, "probes": probes}
    result = run_sweep({"base": base, "seeds": [1, 2], "baselines": False})
    recall = result.tables()["recall"]

    asked = simlib.sql("select count(*) from claims where probe_length > 0 group by probe_length order by probe_length")
    assert set(recall["questions"]) == {asked.item(1, 0)} != {asked.item(0, 0)}
    assert (row(recall, control="evidence_only")["mean"], row(recall, control="no_history")["mean"]) == (1, 0)
    assert row(recall, probe_length=150)["mean"] > 0.9 > 0.5 > row(recall, probe_length=1500)["mean"]
    assert show(result.charts()["recall"]).png()


def test_text_from_a_sweep_file_stays_text(serve):
    name = "<script>alert(1)</script>'); drop view runs; --\x1b[2J"
    result = run_sweep(vending(serve(shopkeeper), 2, {"name": name}, name=name, seeds=[1, 2]))
    assert result.leaderboard["entry"].to_list() == [name]
    assert len(re.findall("&lt;script&gt;", result._repr_html_())) == 2
    assert "<script" not in result._repr_html_()
    assert "\x1b" not in repr(result)


@pytest.mark.parametrize("name", ["models", "recall"])
def test_a_sweep_with_no_finished_run_still_has_a_report(name):
    result = load_sweep(PARAMS / f"sweeps/{name}.yaml")
    assert result.tables()["leaderboard"]["mean"].is_null().all()
    assert result.charts() == {}
