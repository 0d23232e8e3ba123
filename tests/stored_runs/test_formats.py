"""Runs as each format version stored them, made against the loopback server. Never edit or remake them."""

import json
import shutil
from pathlib import Path

import pytest

import simlib
from simlib.apps.views import VIEWS
from simlib.errors import DamagedRun, Diverged
from simlib.store.journal import digest
from simlib.store.manifest import FORMAT_VERSION
from simlib.studies import STUDIES
from tests.support.reports import plotted, report
from tests.support.responders import faithful_trader, shopkeeper
from tests.support.runs import files_under

HERE = Path(__file__).parent
STORED = sorted(folder.parent for folder in HERE.glob("format-*/*/run.json"))


@pytest.fixture(params=STORED, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def stored(request, outputs):
    shutil.copytree(request.param, outputs / request.param.name)
    run = simlib.load(request.param.name)
    run.expected = json.loads((request.param.parent / "tables.json").read_text())[run.run_id]
    return run


def test_todays_format_has_stored_runs_of_each_study():
    assert {folder.name for folder in STORED if folder.parent.name == f"format-{FORMAT_VERSION}"} >= {
        f"{study}-{status}" for study in STUDIES for status in ("finished", "paused")
    }


def test_a_stored_run_opens_whole(stored):
    assert stored.status == ("paused" if stored.run_id.endswith("paused") else "finished")
    for name, table in stored.expected.items():
        frame = stored.table(name).select(table["columns"])
        assert digest(frame.sort(frame.columns).write_csv().encode()) == table["digest"], name


def test_its_report_and_monitor_show_the_score_that_was_stored(stored):
    study = stored.manifest.study
    text, charts = report(stored)
    agent = stored.sql("select min(agent_id) from agent_days").item()
    controls = {"agent": agent, "day": None, "search": "", "turn": None, "page": None, "deal": ""}
    for view in VIEWS[study].views.values():
        assert view.draw(stored, **{name: controls[name] for name in view.controls})
    if study == "vending" and agent == "main":
        assert f"of ${stored.score:,.2f}, from" in text
        parts = [row for row in plotted(charts["Net worth and its parts"]) if row["day"] == stored.manifest.day]
        worth = stored.sql("select arg_max(net_worth, day) from vending_days").item()
        assert sum(row["value"] for row in parts) == pytest.approx(worth)
    assert simlib.sql("from runs").height == 1


def test_it_replays_and_resumes_or_names_the_release_that_can(stored, serve, outputs):
    study, before = stored.manifest.study, files_under(outputs)
    if STUDIES[study].rules_version == stored.manifest.rules_version:
        assert simlib.replay(stored).matches
        if stored.status == "paused":
            server = serve({"vending": shopkeeper, "market": faithful_trader}[study])
            assert simlib.resume(stored, limits={"tokens": None}, model={"base_url": server.url}).status == "finished"
        return
    actions = [simlib.replay, lambda run: simlib.fork(run, 1), *[simlib.resume] * (stored.status == "paused")]
    for action in actions:
        with pytest.raises(Diverged, match=r"use simlib 0\.1\.0"):
            action(stored)
    assert files_under(outputs) == before


def test_a_run_from_a_later_format_is_named_as_such(outputs):
    shutil.copytree(STORED[0], outputs / "later")
    manifest = outputs / "later/run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(DamagedRun, match="newer simlib"):
        simlib.load("later")
