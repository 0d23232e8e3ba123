"""The notebooks, executed by papermill in a real kernel."""

import re
import subprocess
import sys

import nbformat
import pytest

import simlib
from simlib.runs.bundle import ROOT
from tests.support.sweeps import as_file
from tests.support.traders import faithful_trader

NOTEBOOKS = ROOT / "notebooks"


def papermill(name, target, *words):
    command = [sys.executable, "-m", "papermill", NOTEBOOKS / name, target, "--no-progress-bar", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def shown(path):
    """The text of an executed notebook's outputs, and the number of its pictures."""
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output for output in outputs if "data" not in output] == []  # no warning, no error
    return "\n".join(output.data["text/plain"] for output in outputs), sum("image/png" in o.data for o in outputs)


@pytest.mark.parametrize("name", ["vending", "market", "study", "sweep", "explore"])
def test_no_output_is_stored(name):
    cells = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_plain_papermill_runs_a_preset(tmp_path):
    done = papermill("vending.ipynb", tmp_path / "out.ipynb", "-f", ROOT / "params/vending.yaml", "-p", "days", "30")
    assert done.returncode == 0, done.stderr
    text, pictures = shown(tmp_path / "out.ipynb")
    assert f"played to day 30 with a net worth of ${simlib.sql('select score from runs').item():,.2f}" in text
    assert pictures == text.count("Chart: ") == 7


def test_a_stored_report_is_fit_to_send_and_follows_a_resume(cli, serve, outputs, tmp_path):
    model = serve(faithful_trader).model()
    params = {"study": "market", "days": 3, "world": {"deals_per_day": 2}, "model": model, "limits": {"tokens": 9000}}
    assert cli("run", as_file(tmp_path, params)).returncode == 3
    [report] = outputs.glob("*/report.ipynb")
    assert "paused (token limit)" in shown(report)[0]

    finished = simlib.resume(report.parent.name, limits={"tokens": None}, progress=False)
    text, pictures = shown(report)
    assert f"{finished.run_id}: finished" in text
    assert text.index("How it went") < text.index("world.deals_per_day") < text.index("Chart: ")
    assert pictures == text.count("Chart: ") > 3
    assert "judge" not in text
    stored = report.read_text()
    assert "Change the parameters" not in stored
    assert re.findall(r'"days = (\d+)', stored) == ["3"]
    assert [path for path in (str(tmp_path), str(ROOT), sys.prefix) if path in stored] == []
    assert "paused (token limit)" in shown(next(outputs.glob("*/report-to-day-*.ipynb")))[0]


def test_the_tour_runs_with_no_key_and_its_own_agent_sells(tmp_path):
    done = papermill("explore.ipynb", tmp_path / "out.ipynb", "-p", "days", "45")
    assert done.returncode == 0, done.stderr
    text, pictures = shown(tmp_path / "out.ipynb")
    assert "waiting in a loop" in text
    assert pictures == 2
    sold = simlib.sql("select sum(units)::int from sales join runs using (run_id) where model = 'outside program'")
    assert sold.item() > 20
