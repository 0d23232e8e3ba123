"""A run that comes from someone else, with its code beside it."""

import shlex
import sys
from pathlib import Path

import pytest
from marimo._runtime.params import QueryParams

import simlib
from simlib.apps import monitor
from simlib.core.errors import InputError
from simlib.environments.registry import presentation_of
from simlib.runs.params import parse_assignments
from tests.support.plugins import EQUIPPED, SCAFFOLD, STUDY, VENDING, diligent
from tests.support.runs import resume, run

RECEIVED = {
    "equipped": (EQUIPPED | {"limits": {"tokens": 15_000}}, {"tool", "memory", "policy"}),
    "scaffold": (VENDING | {"scaffold": SCAFFOLD, "limits": {"tokens": 10_000}}, {"scaffold"}),
    "study": ({"study": STUDY, "days": 9, "limits": {"tokens": 400}}, {"study"}),
}


def imported():
    return {mark.stem for mark in Path("examples").glob("*.imported")}


@pytest.fixture(params=RECEIVED)
def received(request, project, serve, monkeypatch):
    """A paused run and the names of its code. Each example leaves a mark when it is imported."""
    params, names = RECEIVED[request.param]
    for file in Path("examples").glob("*.py"):
        file.write_text(f"{file.read_text()}\nopen(__file__[:-3] + '.imported', 'w').close()\n")
    paused = run(**params, model=serve(diligent).model())
    assert (paused.status, imported()) == ("paused", names)
    assert paused.manifest.day >= 1
    for mark in Path("examples").glob("*.imported"):
        mark.unlink()
    for name in [name for name in sys.modules if name.startswith("simlib_plugin_")]:
        del sys.modules[name]
    monkeypatch.setenv("XDG_STATE_HOME", str(project / "another-user"))
    return simlib.load(paused.run_id), names


def test_reading_imports_nothing_and_going_on_only_what_is_named(received, monkeypatch):
    stored, names = received
    assert stored.tables()["model_calls"].height == simlib.sql("select count(*) from model_calls").item() > 0
    monkeypatch.setattr(monitor, "served_outputs", lambda: str(stored.outputs))
    page = monitor.Monitor(QueryParams({"run": stored.run_id}))
    for view in presentation_of(stored.manifest.study).views:
        assert page.page(page.controls(view).value, None).text
    if "study" in names:
        with pytest.raises(InputError, match="have not named"):
            simlib.replay(stored)
    else:
        assert simlib.replay(stored).matches
    with pytest.raises(InputError, match="have not named"):
        simlib.fork(stored, 1, progress=False)

    named = {"limits.tokens": None}
    for _ in names:
        with pytest.raises(InputError, match="have not named") as refusal:
            resume(stored, **named)
        assert imported() == set()
        named |= parse_assignments(shlex.split(str(refusal.value).partition("--set ")[2]))
    assert resume(stored, **named).status == "finished"
    assert imported() == names
    assert simlib.fork(stored, 1, progress=False, days=2).status == "finished"  # once named, it is remembered


@pytest.mark.parametrize("received", ["study"], indirect=True)
def test_a_study_that_is_named_replays(received):
    assert simlib.replay(received[0], study=STUDY).matches
