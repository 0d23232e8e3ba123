"""The notebooks, executed by papermill in a real kernel."""

import subprocess
import sys

import nbformat
import pytest

import simlib
from simlib.runs.bundle import ROOT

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


@pytest.mark.parametrize("name", ["vending", "market", "explore"])
def test_no_output_is_stored(name):
    cells = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_plain_papermill_runs_a_preset(tmp_path):
    done = papermill("vending.ipynb", tmp_path / "out.ipynb", "-f", ROOT / "params/vending.yaml", "-p", "days", "30")
    assert done.returncode == 0, done.stderr
    text, pictures = shown(tmp_path / "out.ipynb")
    assert f"day 30 with a net worth of ${simlib.sql('select score from runs').item():,.2f}" in text
    assert pictures == text.count("Chart: ") == 6


def test_the_command_keeps_the_market_report(cli, outputs):
    done = cli("run", "--set", "study=market", "--set", "days=6", "--set", "context.max_tokens=3000")
    assert done.returncode == 0, done.stderr
    [report] = outputs.glob("*/report.ipynb")
    text, pictures = shown(report)
    assert "records first diverged on day" in text
    assert pictures == text.count("Chart: ") == 6


def test_the_tour_runs_with_no_key_and_its_own_agent_sells(tmp_path):
    done = papermill("explore.ipynb", tmp_path / "out.ipynb", "-p", "days", "45")
    assert done.returncode == 0, done.stderr
    text, pictures = shown(tmp_path / "out.ipynb")
    assert "waiting in a loop" in text
    assert pictures == 3
    sold = simlib.sql("select sum(units)::int from sales join runs using (run_id) where model = 'outside program'")
    assert sold.item() > 20
