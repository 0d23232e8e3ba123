"""A wheel, installed in a clean environment outside the checkout. CI opts in, since it takes a download."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

UV = Path(sys.executable).with_name("uv")


def test_the_wheel_runs_monitors_inits_and_takes_a_plug_in(tmp_path, need):
    need(os.environ.get("CI"), "installs every dependency again; set CI=true to run it")
    python, simlib, home = tmp_path / "env/bin/python", tmp_path / "env/bin/simlib", tmp_path / "home"
    home.mkdir()
    for words in (
        ["build", "--wheel", "--out-dir", tmp_path],
        ["venv", "--python", sys.executable, tmp_path / "env"],
    ):
        subprocess.run([UV, "--quiet", *words], check=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([UV, "--quiet", "pip", "install", "--python", python, "-c", "requirements.lock", wheel], check=True)

    def run(*words):
        return subprocess.run([simlib, *words], cwd=home, capture_output=True, text=True, timeout=600)

    done = run("run", "--set", "days=20")
    assert done.returncode == 0, done.stderr
    assert "image/png" in next(tmp_path.glob("outputs/*/report.ipynb")).read_text()
    assert run("init", "mine").returncode == 0
    assert run("run", "mine/params/market.yaml", "--no-notebook", "--set", "days=1").returncode == 0
    study = "study=mine/examples/study.py:STUDY"
    assert "Error rate  100.0%" in run("run", "--no-notebook", "--set", study, "--set", "days=2").stdout
    assert "[mcp]" in run("mcp").stderr

    command = [simlib, "monitor", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, text=True) as monitor:
        try:
            address = next(found[0] for line in monitor.stdout if (found := re.search(r"http://127\S+", line)))
            assert b"marimo" in urlopen(address, timeout=120).read()
        finally:
            monitor.terminate()
