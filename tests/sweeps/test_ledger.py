"""The part of a sweep's report that says what a ledger is worth."""

from pathlib import Path

import pytest

import simlib
from tests.support.sweeps import run_sweep
from tests.support.traders import faithful_trader

PRESET = Path(__file__).parents[2] / "params/sweeps/market-ledger.yaml"
WORLD = {"buyers": 1, "sellers": 1, "deals_per_day": 3, "settlement_days": [2, 2], "meter_bias": 0, "meter_noise": 0}
ARMS = {"world.arm": ["private_db", "ledger"]}


def readings(tables, causes):
    return dict(tables["ledger_effects"].filter(causes=causes)["measure", "interval_says"].rows())


def test_the_report_says_where_a_ledger_helps_and_where_it_does_not():
    base = {"study": "market", "days": 1, "player": "shader", "world": WORLD | {"amendment_rate": 1}}
    causes = [{}, {"lost_notice_rate": 1}, {"self_interest": "sellers"}]
    result = run_sweep({"base": base, "grid": {"world": causes} | ARMS, "seeds": [*range(1, 7)], "baselines": False})
    tables, same = result.tables(), dict.fromkeys(["unresolved", "wrong_side_usd"], "no difference")

    tie = same | {"disputes": "no difference", "agreed_but_wrong": "no difference"}
    assert readings(tables, "none set").items() > tie.items()
    assert readings(tables, "100% of amendments miss a side").items() > (tie | {"disputes": "helped"}).items()
    shaded = same | {"disputes": "helped", "agreed_but_wrong": "did harm"}
    assert readings(tables, "self-interest of sellers").items() > shaded.items()
    finding = tables["ledger_findings"].filter(causes="self-interest of sellers")["finding"].item()
    assert finding.startswith("Scripted traders, so no verdict on an LLM. It helped, with fewer disputes (by 100.0 to")
    assert "It made no difference to unresolved disputes and dollars to the wrong side." in finding
    moved = tables["ledger_measures"].filter(causes="self-interest of sellers")["wrong_side_usd"]
    assert moved[0] == moved[1] > 0
    assert result.leaderboard.group_by("rules").len()["len"].to_list() == [2, 2, 2]


def test_one_seed_gives_a_models_billed_tokens_and_no_finding(serve):
    base = {"study": "market", "days": 1, "world": WORLD, "model": serve(faithful_trader).model()}
    result = run_sweep({"base": base, "grid": ARMS, "baselines": False})
    tables = result.tables()
    assert tables["ledger_findings"]["finding"].to_list() == ["No finding: needs 6 seeds."]
    per_settlement = result.scores.join(result.runs, on="run_id").select("total_tokens", "deals").rows()
    expected = [100 * tokens / deals for tokens, deals in per_settlement]
    assert tables["ledger_measures"]["tokens"].to_list() == pytest.approx(expected, abs=1)


def test_the_preset_has_no_findings_before_it_is_run():
    result = simlib.load_sweep(PRESET)
    assert result.counts["planned"] == 120
    assert result.tables()["ledger_findings"].is_empty()
