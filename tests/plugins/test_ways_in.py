"""Plug-ins from the command, papermill and sweeps. The other files here start them from Python."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import simlib
from simlib.core.errors import InputError
from simlib.runs.bundle import ROOT, copy_into
from tests.support.plugins import EQUIPPED, LESSON, MEMORY, SCAFFOLD, STUDY, TOOL, VENDING, diligent, edit, results_of
from tests.support.sweeps import run_sweep

REMINDER = "Sleep until the sun is up."


def shown(notebook):
    outputs = [output for cell in nbformat.read(notebook, 4).cells for output in cell.get("outputs", ())]
    assert [output for output in outputs if "data" not in output] == []  # no warning, no error
    return "\n".join(output.data["text/plain"] for output in outputs)


def test_the_command_reports_a_study_in_the_generic_notebook(cli, outputs):
    done = cli("run", "--set", f"study={STUDY}", "--set", "days=3")
    assert done.returncode == 0, done.stderr
    assert "Error rate  100.0%" in done.stdout
    assert "Is right" in shown(next(outputs.glob("*/report.ipynb")))


def test_papermill_runs_a_study_with_a_policy_from_the_folder_where_jupyter_starts(project, serve):
    copy_into(project)
    context = {"policy": EQUIPPED["context"]["policy"], "max_tokens": 600}
    Path("params.yaml").write_text(json.dumps({"days": 20, "model": serve(diligent).model(), "context": context}))
    words = ["notebooks/study.ipynb", "out.ipynb", "-f", project / "params.yaml", "--cwd", "notebooks"]
    done = subprocess.run([sys.executable, "-m", "papermill", *words], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "Error rate  100.0%" in shown("out.ipynb")
    assert LESSON in simlib.sql("select content from messages where role = 'summary'")["content"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tools": ["examples/tool.py:unit_to_order"]}, "Did you mean units_to_order"),
        ({"tools": ["missing.py:tool"]}, "Cannot read missing.py"),
        ({"memory": {"stores": [TOOL]}}, "is not a class"),
        ({"study": TOOL}, "is not a simlib Study"),
    ],
)
def test_a_wrong_import_path_is_refused_before_a_run_is_stored(settings, message, outputs):
    with pytest.raises(InputError, match=message):
        simlib.run({"study": "vending"} | settings, progress=False)
    assert not outputs.exists()


def test_init_copies_the_examples(tmp_path):
    copy_into(tmp_path / "mine")
    assert (tmp_path / "mine/examples/memory.py").read_text() == (ROOT / "examples/memory.py").read_text()


@pytest.fixture(params=["local", "dask"])
def scheduler(request, project, monkeypatch):
    """The worker has a working folder of its own, without the user's files."""
    if request.param == "local":
        yield None
        return
    from distributed import LocalCluster

    (project / "worker").mkdir()
    monkeypatch.chdir(project / "worker")
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **private) as cluster:
        monkeypatch.chdir(project)
        yield cluster.scheduler_address


def test_sweeps_take_every_kind_of_plug_in(scheduler, serve):
    Path("prompts").mkdir()
    Path("prompts/tools.yaml").write_text(f"wait_for_next_day: {REMINDER}")
    server = serve(diligent)
    base = EQUIPPED | {"model": server.model(), "prompts": "prompts"}
    swept = run_sweep({"base": base, "grid": {"scaffold": [None, SCAFFOLD]}, "baselines": False}, scheduler=scheduler)
    assert swept.counts["finished"] == 2, swept.unfinished.rows()
    for run_id in swept.runs["run_id"]:
        assert results_of(simlib.load(run_id), "units_to_order") == ["Order 20 units."] * 4
        assert results_of(simlib.load(run_id), "write_diary")[-1] == "That is entry 4."
    assert {"scaffold", "summary", "turn"} == set(simlib.sql("select purpose from model_calls")["purpose"])
    assert all(REMINDER in str(request["tools"]) for request in server.requests if "tools" in request)

    for start in ({"run": swept.runs["run_id"][0], "day": 2}, {"player": "operator", "day": 2}):
        sent, content = len(server.requests), {"name": str(start), "base": base, "start": start}
        later = run_sweep(content, scheduler=scheduler)
        assert later.counts["finished"] == 2, later.unfinished.rows()
        paid = simlib.load(later.runs["run_id"][0]).sql("select day from model_calls where not inherited")["day"]
        assert (paid.min(), paid.len()) == (3, len(server.requests) - sent)

    # With no model, a run goes to another process on this machine too.
    swept = run_sweep({"base": {"study": STUDY, "days": 3}}, scheduler=scheduler)
    assert swept.counts["finished"] == 1, swept.unfinished.rows()
    assert "100.0%" in repr(swept)


def test_a_sweep_ranks_in_the_direction_of_the_studys_score(serve):
    edit(STUDY, "between(1000, 9999,", "between(1234, 1234,")  # the code that the stand-in always gives
    grid = {"model": [None, serve(diligent).model()]}
    board = run_sweep({"base": {"study": STUDY, "days": 2}, "grid": grid}).leaderboard
    assert board["mean"].to_list() == [0, 1]


@pytest.mark.parametrize("path", [TOOL, MEMORY, EQUIPPED["context"]["policy"], SCAFFOLD, STUDY])
def test_a_plug_ins_source_is_part_of_a_runs_identity(path):
    def planned():
        base = {"study": STUDY} if path == STUDY else EQUIPPED | {"scaffold": SCAFFOLD}
        return simlib.load_sweep({"base": base, "baselines": False}).runs["run_id"].item()

    before = planned()
    assert planned() == before
    edit(path, "simlib run", "Try: simlib run")
    assert planned() != before


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize(
    ("path", "line", "base"),
    [(MEMORY, "found = [entry", EQUIPPED), (STUDY, "is_right = answer", {"study": STUDY, "days": 4})],
)
def test_a_sweep_goes_on_with_its_mended_runs_and_tells_of_those_left_out(serve, path, line, base, by_hand):
    server = serve(diligent)
    content = {"base": base | {"model": server.model()}, "seeds": [1, 2], "baselines": False}
    edit(path, line, f"1 / 0; {line}")
    failed = run_sweep(content).runs
    assert failed["status"].to_list() == ["failed"] * 2

    edit(path, "1 / 0; ", "")
    if by_hand:
        simlib.resume(failed["run_id"][0], progress=False)
    mended = run_sweep(content)
    assert mended.runs.select("run_id", "status").rows() == [(run_id, "finished") for run_id in failed["run_id"]]
    assert len(server.requests) == simlib.sql("select count(*) from model_calls").item()
    assert simlib.load_sweep(content).runs.equals(mended.runs)

    edit(path, line, f"pass; {line}")
    edited = simlib.load_sweep(content)
    assert edited.counts["finished"] == 0
    assert "2 paid runs are left behind" in repr(edited)
    with pytest.raises(InputError, match=r"What changed: the code of (study|memory\.stores\.\d)\."):
        run_sweep(content)


def test_a_file_that_cannot_be_loaded_shows_only_its_own_lines():
    edit(TOOL, "def units_to_order", "import no_such_package\ndef units_to_order")
    with pytest.raises(simlib.InputError, match=r"(?s)tool\.py.*import no_such_package") as refusal:
        simlib.run(VENDING, tools=[TOOL])
    assert "loading.py" not in str(refusal.value)
    with pytest.raises(simlib.InputError, match=r"Did you mean tool\.py\?"):
        simlib.run(VENDING, tools=["examples/tools.py:units_to_order"])
