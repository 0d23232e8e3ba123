"""Runs as each format version stored them, made against the loopback server. Never edit or remake a released one."""

import json
import re
import shutil
from pathlib import Path

import pytest

import simlib
from simlib.apps.views import views_of
from simlib.core.errors import DamagedRun, Diverged
from simlib.environments.registry import STUDIES
from simlib.store.manifest import FORMAT_VERSION
from tests.stored_runs.make import RESPONDERS, table_digest
from tests.support.reports import plotted, report, view
from tests.support.runs import files_under

HERE = Path(__file__).parent
FORMATS = {1: "0.1.0", 2: "0.2.0"}
"""Each format version, and the first release that wrote it."""
MANIFESTS = {file.parent: json.loads(file.read_text()) for file in sorted(HERE.glob("format-*/*/run.json"))}
STORED = list(MANIFESTS)
CURRENT = [folder for folder, run in MANIFESTS.items() if run["rules_version"] == STUDIES[run["study"]].rules_version]
OUTDATED = [folder for folder in STORED if folder not in CURRENT]
EACH_KIND = {(study, status) for study in STUDIES for status in ("finished", "paused")}


def name_of(folder):
    return f"{folder.parent.name}-{folder.name}"


def kinds_played_by_a_model(folders):
    return {(run["study"], run["status"]) for run in map(MANIFESTS.get, folders) if not run["scripted"]}


@pytest.fixture(params=STORED, ids=name_of)
def stored(request, outputs):
    shutil.copytree(request.param, outputs / request.param.name)
    run = simlib.load(request.param.name)
    run.expected = json.loads((request.param.parent / "tables.json").read_text())[run.run_id]
    return run


def test_every_format_is_listed():
    assert list(FORMATS) == list(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize(("version", "release"), FORMATS.items())
def test_each_format_has_stored_runs_of_each_study(version, release):
    folders = [folder for folder in STORED if folder.parent.name == f"format-{version}"]
    assert {folder.name for folder in folders} == set(json.loads((HERE / f"format-{version}/tables.json").read_text()))
    assert {MANIFESTS[folder]["format_version"] for folder in folders} == {version}
    assert kinds_played_by_a_model(f for f in folders if MANIFESTS[f]["simlib_version"] == release) == EACH_KIND


def test_todays_rules_have_stored_runs_of_each_study():
    assert kinds_played_by_a_model(CURRENT) == EACH_KIND, "Store them with: python -m tests.stored_runs.make"


def test_a_stored_run_opens_whole(stored):
    assert stored.status == ("paused" if stored.run_id.endswith("paused") else "finished")
    for name, table in stored.expected.items():
        assert table_digest(stored.table(name).select(table["columns"])) == table["digest"], name


def test_its_report_and_monitor_show_the_score_that_was_stored(stored):
    study = stored.manifest.study
    text, charts = report(stored)
    agent = stored.sql("select min(agent_id) from agent_days").item()
    for name, tab in views_of(stored).items():
        assert view(stored, name, **{"agent": agent} if "agent" in tab.controls else {})
    if study == "vending" and agent == "main":
        assert f"of ${stored.score:,.2f}, from" in text
        parts = [row for row in plotted(charts["Net worth and its parts"]) if row["day"] == stored.manifest.day]
        worth = stored.sql("select arg_max(net_worth, day) from vending_days").item()
        assert sum(row["dollars"] for row in parts) == pytest.approx(worth)
    assert simlib.sql("from runs").height == 1


@pytest.mark.parametrize("stored", CURRENT, ids=name_of, indirect=True)
def test_a_run_under_todays_rules_replays_and_resumes(stored, serve):
    """If the rules were meant to change: raise their version, unless it is unreleased, and store runs again."""
    assert simlib.replay(stored).differences == {}
    if stored.status == "paused":
        server = serve(RESPONDERS[stored.manifest.study])
        assert simlib.resume(stored, limits={"tokens": None}, model={"base_url": server.url}).status == "finished"
        assert simlib.replay(stored).differences == {}


@pytest.mark.parametrize("stored", OUTDATED, ids=name_of, indirect=True)
def test_a_run_under_older_rules_is_refused_with_the_release_that_can_play_it(stored, outputs):
    release, before = stored.manifest.simlib_version, files_under(outputs)
    assert f"\n## {release}\n" in Path("CHANGELOG.md").read_text()
    actions = [simlib.replay, lambda run: simlib.fork(run, 1), *[simlib.resume] * (stored.status == "paused")]
    for action in actions:
        with pytest.raises(Diverged, match=re.escape(f"use simlib {release};")):
            action(stored)
    assert files_under(outputs) == before


@pytest.mark.parametrize(
    "stored", [folder for folder in STORED if folder.name.endswith("finished")], ids=name_of, indirect=True
)
def test_grading_gives_every_statement_a_verdict_and_leaves_format_1_alone(stored, outputs):
    before = files_under(outputs)
    graded = simlib.grade(stored)
    if stored.manifest.format_version == 1:
        assert files_under(outputs) == before
    else:
        assert graded.table("claims")["verdict"].count() == graded.table("statements").height > 0


def test_a_run_from_a_later_format_is_named_as_such(outputs):
    shutil.copytree(STORED[0], outputs / "later")
    manifest = outputs / "later/run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(DamagedRun, match="newer simlib"):
        simlib.load("later")
