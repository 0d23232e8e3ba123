"""Run All, in real kernels: what it starts, and what it must not."""

import json
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

import simlib
from simlib.runs.bundle import ROOT
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, run
from tests.support.sweeps import as_file, vending

RUN_CELL = 'import simlib\nrun = simlib.run_notebook(globals(), "vending")\nprint(run.run_id, run.status)'


@contextmanager
def kernel(folder):
    """Gives a function that runs cells in turn until one fails, and returns all that they showed."""
    manager, client = start_new_kernel(cwd=str(folder))

    def run_cells(*cells):
        shown = []

        def keep(message):
            content = message["content"]
            shown.extend(
                [content.get("text", ""), content.get("data", {}).get("text/plain", ""), *content.get("traceback", ())]
            )

        for cell in cells:
            if (
                client.execute_interactive(cell, output_hook=keep, timeout=300, stop_on_error=False)["content"][
                    "status"
                ]
                != "ok"
            ):
                break
        return "\n".join(text.strip() for text in shown if text.strip() and "HTML object" not in text)

    run_cells.interrupt = manager.interrupt_kernel
    try:
        yield run_cells
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def parameters(server, *lines):
    return "\n".join(['study = "vending"', "days = 6", f"memory = {NO_VECTORS}", f"model = {server.model()}", *lines])


def code_of(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def test_run_all_goes_on_with_the_same_run_until_another_is_asked_for(serve, tmp_path):
    is_released = threading.Event()

    def respond(request):
        if len(server.requests) == 3:
            run_all.interrupt()
            is_released.wait(60)
        return shopkeeper(request)

    server = serve(respond)
    with kernel(tmp_path) as run_all:
        stopped = run_all(parameters(server), RUN_CELL)
        is_released.set()
        run_id = simlib.sql("select run_id from runs").item()
        assert stopped == f"{run_id} was stopped. To go on with it: simlib resume {run_id}"
        assert run_all(parameters(server, 'limits = {"tokens": 12000}'), RUN_CELL) == f"{run_id} paused"
        for _ in range(2):  # the limit is deleted from the cell, though its variable is still there
            assert run_all(parameters(server), RUN_CELL) == f"{run_id} finished"
        assert len(server.requests) == simlib.load(run_id).table("model_calls").height + 1
        assert run_id not in run_all(parameters(server, "repeat = 2"), RUN_CELL)
    for _ in range(2):
        run(days=6, memory=NO_VECTORS, model=server.model())
    assert simlib.sql("from runs where status = 'finished'").height == 4


def test_a_parameter_takes_effect_or_fails_before_any_call(serve, tmp_path):
    server, three = serve(shopkeeper), "seed = 9\ndays = 3\nconcurrency = 1"
    with kernel(tmp_path) as run_all:
        assert "Did you mean days?" in run_all(parameters(server, "dyas = 10"), RUN_CELL)
        assert "Did you mean limits?" in run_all(parameters(server, 'limit = {"tokens": 5}'), RUN_CELL)
        assert "Did you mean world.daily_fee?" in run_all(parameters(server, "daily_fee = 5"), RUN_CELL)
        assert "Did you mean limits?" in run_all(parameters(server), 'limit = {"tokens": 5}', RUN_CELL)
        assert "Did you mean limits?" in run_all(parameters(server, "limit = {}", "limit['tokens'] = 5"), RUN_CELL)
        assert "unclear whether" in run_all(parameters(server, "dyas = 1"), RUN_CELL) + run_all(three, RUN_CELL)
        assert not server.requests
        assert run_all(parameters(server, 'limits = {"tokens": 5}'), three, RUN_CELL).endswith("paused")

        helped = parameters(server, "import os", "fee = 3", 'world = {"daily_fee": fee}', "_note = 1")
        first = run_all(helped, "table = [n for n in range(3)]", "seed = 2", RUN_CELL).split()[0]
        assert (simlib.load(first).params["world"]["daily_fee"], simlib.load(first).manifest.seed) == (3, 2)
        second = run_all('study = "vending"\ndays = 2', RUN_CELL).split()[0]
        params = simlib.load(second).params
        assert (params["model"], params["seed"], params["world"]["daily_fee"]) == (None, 1, 2)


@pytest.mark.parametrize(
    ("lines", "says"), [("limits:\n  tokens:", "limits.tokens: is blank"), ("days: 3", "set twice")]
)
def test_plain_papermill_refuses_a_blank_and_a_repeated_key(tmp_path, outputs, lines, says):
    (tmp_path / "params.yaml").write_text(f"study: vending\ndays: 2\n{lines}")
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks/vending.ipynb", "out.ipynb", "-f", "params.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, says in done.stderr, outputs.exists()) == (1, True, False)


def test_a_moved_report_reads_the_run_beside_it_and_starts_none(serve, cli, tmp_path, outputs):
    server = serve(shopkeeper)
    params = {"study": "vending", "days": 5, "memory": NO_VECTORS, "model": server.model()}
    assert cli("run", as_file(tmp_path, params)).returncode == 0
    sent, [folder] = len(server.requests), outputs.iterdir()
    moved, lonely = shutil.move(folder, tmp_path / "received run (1)"), tmp_path / "downloads"
    lonely.mkdir()
    cells = code_of(moved / "report.ipynb")
    with kernel(moved) as run_all:
        assert "played to day 5 with a net worth" in run_all(*cells)
    with kernel(lonely) as run_all:
        assert "A report starts no run" in run_all(*cells)
        # As simlib 0.1.0 wrote its reports.
        assert "A report starts no run" in run_all(f"{cells[0]}\nstart_run = True", *cells[2:])
    again = [sys.executable, "-m", "papermill", moved / "report.ipynb", "out.ipynb", "-p", "outputs", "elsewhere"]
    assert "A report starts no run" in subprocess.run(again, cwd=lonely, capture_output=True, text=True).stderr
    assert (len(server.requests), list(outputs.iterdir())) == (sent, [])


def test_a_moved_sweep_report_reads_the_runs_beside_it_and_starts_none(serve, cli, tmp_path, outputs):
    server = serve(shopkeeper)
    shutil.copy("simlib/environments/vending/data/catalogue.yaml", tmp_path / "mine.yaml")
    content = vending(server, seeds=[1, 2])
    content["base"]["world"] = {"catalogue": "mine.yaml"}
    assert cli("sweep", as_file(tmp_path, content), cwd=tmp_path).returncode == 0
    sent, moved = len(server.requests), shutil.move(outputs, tmp_path / "mailed")
    [report] = moved.glob("sweeps/*.ipynb")
    cells = code_of(report)
    with kernel(report.parent) as run_all:
        assert "2 planned, 2 finished" in run_all(*cells[:4])
        shutil.rmtree(next(moved.glob("*-s2-*")))
        assert "2 planned, 1 finished" in run_all(
            cells[0], cells[1].replace("start_runs = False", "start_runs = True"), *cells[2:4]
        )
    with kernel(tmp_path) as run_all:
        assert "neither beside its report" in run_all(*cells[:4])
    assert (len(server.requests), outputs.exists()) == (sent, False)


def test_a_foreign_kernel_is_not_used(cli, tmp_path, outputs, monkeypatch):
    (spec := tmp_path / "jupyter/kernels/python3").mkdir(parents=True)
    (spec / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    assert cli("run", "--set", "days=2").returncode == 0
    assert len(list(outputs.glob("*/report.ipynb"))) == 1


def test_a_dead_kernel_gets_a_message_and_the_run_is_kept(cli, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/vending.ipynb", 4)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("import os; os._exit(9)"))
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks/vending.ipynb")
    done = cli("run", "--set", "days=2", cwd=tmp_path)
    assert (done.returncode, "died" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert ": finished" in done.stdout
