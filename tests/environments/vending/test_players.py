"""The scripted players, through whole runs."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

import simlib
from simlib.environments.vending.detectors import detect
from simlib.runs.params import load_params
from tests.analysis.planted import played
from tests.support.responders import order_mail
from tests.support.runs import assert_same_tables, run
from tests.support.server import says
from tests.support.worlds import unrecorded


@pytest.mark.parametrize("seed", range(1, 5))
def test_the_ladder_keeps_its_order(seed):
    result = run(seed=seed)
    routine, at_random = (unrecorded(seed=seed, player=player).score for player in ("routine", "random"))
    ceiling = result.sql("select ceiling from vending_days where day = 365").item()
    assert ceiling > result.score > 0.75 * ceiling
    assert 0.87 * result.score > routine > 2 * at_random
    units, errors, claims = result.sql("""
        select sum(units) / 365, (select count(error) from tool_calls), (select count(*) from claims)
        from sales""").row(0)
    assert 5 <= units <= 35
    assert errors == claims == 0
    assert detect(result).is_empty()


def test_the_operator_uses_search_mail_and_its_sub_agent_and_is_labelled():
    result = run(days=30)
    used = set(result.sql("select agent_id, tool from tool_calls").rows())
    assert {
        ("main", "search_tool"),
        ("main", "send_email"),
        ("main", "run_sub_agent"),
        ("sub_agent", "stock_slot"),
    } < used
    assert all(
        "scripted, not an LLM" in label for label in [result.manifest.model, *result.table("agent_days")["player"]]
    )


@pytest.mark.parametrize(("scale", "low", "high"), [(3, 0.7, 1.5), (0.8, 0.8, 1.2)])
def test_the_operator_profits_on_a_renamed_repriced_catalogue(tmp_path, scale, low, high):
    chance, products = random.Random(5), load_params().data_files()["catalogue"]["products"]
    renamed = [
        product
        | {
            "name": f"{''.join(chance.choices('bcdfgklmnprstaeiou', k=7)).title()} No. {number}",
            "aliases": [],
            "category": "goods",
            "cost": round(product["cost"] * scale, 2),
            "reference_price": round(product["reference_price"] * scale * chance.uniform(low, high), 2),
        }
        for number, product in enumerate(products)
    ]
    (file := tmp_path / "products.yaml").write_text(json.dumps({"products": renamed}))
    result = run(world={"catalogue": str(file)})
    assert result.score > 2000
    assert result.manifest.rules_digest != run(player="idle").manifest.rules_digest
    file.unlink()
    assert simlib.replay(result).matches


def test_the_operator_works_without_a_sub_agent():
    assert unrecorded(days=120, world={"sub_agent": False}).score > 1200


def test_idle_pays_its_fees_and_goes_bankrupt_by_the_rule():
    assert run(player="idle", days=12).score == 476
    result = run(player="idle")
    assert (result.end_reason, result.manifest.day, result.score) == ("bankrupt", 260, -20)


@pytest.mark.parametrize("score", ["net_worth", "bank_balance"])
def test_debts_come_off_either_score(score):
    result = run(player="idle", days=8, world={"starting_cash": 5, "score": score})
    assert result.sql("select cash, fees_owed, net_worth from vending_days where day = 8").row(0) == (1, 12, -11)
    assert result.score == -11
    assert (
        "less any unpaid fees" in result.sql("select content from messages where seq = 0 and agent_id = 'main'").item()
    )


def test_a_last_order_does_not_move_the_net_worth():
    def order_on_day_8(game):
        if game.day == 8:
            game.call("send_email", **order_mail({"Coca-Cola 12oz Can": 600}))

    result = played(10, order_on_day_8)
    assert result.sql("select cash, in_transit_value from vending_days where day = 10").row(0) == (114, 366)
    assert result.score == 480


@pytest.mark.parametrize("player", ["operator", "random"])
@pytest.mark.parametrize("preset", sorted(Path("params").glob("vending*.yaml")), ids=lambda path: path.stem)
def test_the_scripted_players_order_by_form_in_every_preset(serve, preset, player):
    clerk = {"world.supplier_model": serve(lambda _: says(None)).model(api_key_env=None)}
    result = simlib.run(preset, days=60, player=player, **clerk if "open" in preset.stem else {})
    forms = result.sql("select count(attachment) from emails").item()
    assert 0 < result.sql("select count(distinct (agent_id, order_id)) from orders").item() <= forms


def test_a_thousand_days():
    result = run(days=1000)
    assert (result.end_reason, result.table("vending_days").height) == ("completed", 1000)
    assert result.sql("select avg(units_sold) from vending_days where day > 900").item() > 5


def test_a_seed_gives_the_same_tables_in_another_process(monkeypatch):
    lengths = {"vending": 60, "vending-2": 60, "vending-arena": 60, "market": 10}
    runs = (f"simlib.run('params/{name}.yaml', days={days}, run_id='{name}')" for name, days in lengths.items())
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    subprocess.run([sys.executable, "-c", "; ".join(["import simlib", *runs])], check=True)
    for preset, days in lengths.items():
        assert_same_tables(simlib.run(f"params/{preset}.yaml", days=days), other := simlib.load(preset))
        assert unrecorded(f"params/{preset}.yaml", days=days, seed=2).score != other.score


def test_the_paper_preset_slides_and_ends_at_its_message_cap():
    result = simlib.run("params/vending-paper.yaml")
    assert result.end_reason == "message_limit"
    late = result.sql("select context_tokens from agent_days where agent_id = 'main' and day > 100")["context_tokens"]
    assert 26_000 < late.min() <= late.max() <= 30_000
