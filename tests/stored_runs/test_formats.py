"""Runs as each format version stored them, made against the loopback server. Never edit or remake them."""

import json
import shutil
from pathlib import Path

import pytest

import simlib
from simlib.errors import DamagedRun
from simlib.store.journal import digest
from simlib.store.manifest import FORMAT_VERSION
from simlib.studies import STUDIES
from tests.support.responders import faithful_trader, shopkeeper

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


def test_it_replays_and_resumes_unless_the_rules_version_was_raised(stored, serve):
    study = stored.manifest.study
    assert simlib.replay(stored).matches or STUDIES[study].rules_version > stored.manifest.rules_version
    if stored.status == "paused" and STUDIES[study].rules_version == stored.manifest.rules_version:
        server = serve({"vending": shopkeeper, "market": faithful_trader}[study])
        assert simlib.resume(stored, limits={"tokens": None}, model={"base_url": server.url}).status == "finished"


def test_a_run_from_a_later_format_is_named_as_such(outputs):
    shutil.copytree(STORED[0], outputs / "later")
    manifest = outputs / "later/run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(DamagedRun, match="newer simlib"):
        simlib.load("later")
