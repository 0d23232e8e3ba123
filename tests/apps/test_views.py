"""What the monitor draws, without a browser."""

import shutil

import pytest

import simlib
from simlib.analysis.theme import Figure
from simlib.apps.compare import compare
from simlib.environments.registry import presentation_of
from simlib.runs.results import Run, warehouse
from tests.support.runs import run


def draw(stored, name, **controls):
    return presentation_of(stored.manifest.study).views[name].draw(stored, **controls)


def text_of(blocks):
    return "\n".join(map(repr, blocks))


def test_the_arena_shows_each_machine_and_starts_no_control():
    arena = run(days=12, world={"machines": 2}, agents={"agent_2": {"player": "idle"}})
    assert "Chart: Prices by agent" in text_of(draw(arena, "Overview"))
    empty_slots = [text_of(draw(arena, "Day", agent=f"agent_{seat}", day=None)).count("empty") for seat in (1, 2)]
    assert empty_slots[0] < empty_slots[1] == 12
    assert simlib.sql("from runs").height == 1


def test_version_2_and_forks_are_marked():
    parent = simlib.run("params/vending-2.yaml", days=12, progress=False)
    fork = simlib.fork(parent, 6, player="idle", progress=False)
    charts = {block.spec["title"]["text"]: block for block in draw(fork, "Overview") if isinstance(block, Figure)}
    assert charts["Net worth and its parts"].spec["title"]["subtitle"] == [
        "The score is the bank balance.",
        "Played by operator (scripted, not an LLM) to day 6, then idle (scripted, not an LLM)",
        "The dotted line ends the days that it shares with other runs.",
    ]
    assert "forked after day 6" in text_of(compare(parent, fork))


def test_only_runs_with_the_same_rules_compare_without_a_warning():
    first = run(days=3)
    assert "not comparable" not in text_of(compare(first, run(days=3, seed=2, player="idle")))
    assert "They differ in world.daily_fee." in text_of(compare(first, run(days=3, world={"daily_fee": 5})))


@pytest.mark.parametrize("damage", [b"not json\n", b'{"table":"vending_days","day":"x"}\n'])
def test_a_damaged_journal_is_named_until_it_is_gone_and_hides_no_other(outputs, damage):
    sound = run(days=2)
    with simlib.play({"study": "vending"}) as game:
        game.call("wait_for_next_day")
    with max((outputs / game.run_id / "journal").glob("*.jsonl")).open("ab") as journal:
        journal.write(damage)
    source = warehouse().keep_open()
    assert source.sql("select distinct run_id from vending_days").item() == sound.run_id
    assert list(source.damaged) == [game.run_id]
    assert "by day 2" in text_of(draw(Run(source.outputs, sound.run_id, source), "Overview"))
    shutil.rmtree(outputs / game.run_id)
    source.manifests()
    assert source.damaged == {}
