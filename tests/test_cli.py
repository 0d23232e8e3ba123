import csv
import io
import json
import os
import pty
import subprocess
import sys

import pytest

import simlib
from tests.support.runs import run

HOSTILE = ['=HYPERLINK("x")', "+1+1", "@SUM(A1)", "\x1b]0;title\x07[bold red]<script>", "-2+3"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "--set", "world.daily_fe=3"], "Did you mean world.daily_fee?"),
        (["run", "params/vendng.yaml"], "Did you mean params/vending.yaml?"),
        (["run", "--set", "model.name=gpt-4o-mini"], "OPENAI_API_KEY"),
        (["run", "--no-notebook", "--outputs", "README.md"], "Cannot write to"),
        (["resume", "../elsewhere"], "There is no run"),
        (["sql", "select * from vending_day"], "vending_days"),
        (["run", "~nouser/x"], "Cannot read ~nouser/x"),
        (["sweep", "~nouser/x"], "Cannot read ~nouser/x"),
        (["sweep", "params/sweeps/daily-fee.yaml", "--set", f"grid.days=[{2**64}]"], "too large"),
        (["run", "--set", f"seed={2**64}"], "too large"),
        (["sql", "selec 1"], "syntax error"),
    ],
)
def test_bad_input_exits_2_without_a_traceback(cli, outputs, words, message):
    done = cli(*words)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert not outputs.exists()


def test_run_list_query_fork(cli, tmp_path):
    assert "No runs yet" in cli("ls").stdout
    elsewhere = ("--outputs", tmp_path / "it's [a] *folder*")
    done = cli("run", "--no-notebook", "--set", "player=idle", "--set", "days=12", *elsewhere)
    assert (done.returncode, "$476.00" in done.stdout, "Next:" in done.stdout) == (0, True, True)
    [listed] = json.loads(cli("ls", "--format", "json", *elsewhere).stdout)
    assert (
        cli("fork", listed["run_id"], "--day", 10, "--set", "world.daily_fee=3", "--no-notebook", *elsewhere).returncode
        == 0
    )
    query = """select min(cash) as cash, sum(units_sold) as units, max(timestamp)::date as until
        from vending_days group by run_id order by 1"""
    assert json.loads(cli("sql", query, "--format", "json", *elsewhere).stdout) == [
        {"cash": cash, "units": 0, "until": "2025-01-17"} for cash in (474, 476)
    ]


def test_a_models_text_stays_text(cli):
    with simlib.play() as game:
        for text in HOSTILE:
            game.call("write_kv", key="k", value=text)
    query = "select content from memory_snapshots order by seq"
    assert [row["content"] for row in json.loads(cli("sql", query, "--format", "json").stdout)] == HOSTILE
    cells = [row["content"] for row in csv.DictReader(io.StringIO(cli("sql", query, "--format", "csv").stdout))]
    assert [cell[0] for cell in cells] == ["'", "'", "'", "\\", "'"]
    table = cli("sql", query).stdout
    assert "\x1b" not in table
    assert "[bold red]<script>" in table


def test_a_terminal_shows_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "simlib", "run", "--no-notebook", "--set", "days=1500"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        while b"of 1500 | net worth $" not in shown:
            shown += os.read(ours, 4096)  # raises once the command has ended
        assert "━".encode() in shown
        with pytest.raises(OSError, match="Input/output"):
            while True:
                os.read(ours, 65536)


def test_a_result_that_no_frame_can_hold_gets_advice():
    with pytest.raises(simlib.InputError, match=r"interval by epoch"):
        simlib.sql("select interval 1 day")


def test_init_copies_and_never_overwrites(cli, tmp_path):
    assert cli("init", tmp_path).returncode == 0
    (tmp_path / "params/vending.yaml").write_text("mine")
    assert "Copied 0 files" in cli("init", tmp_path).stdout
    assert (tmp_path / "params/vending.yaml").read_text() == "mine"
    assert (tmp_path / "notebooks/vending.ipynb").exists()


def test_a_damaged_run_is_named_and_hides_no_other(cli, outputs):
    good, bad_manifest, bad_table = (run(days=3).run_id for _ in range(3))
    (outputs / bad_manifest / "run.json").write_text("{")
    (outputs / bad_table / "tables/vending_days.parquet").write_bytes(b"PAR1 not really")
    done = cli("sql", "select run_id, count(*) as days from vending_days group by 1", "--format", "json")
    assert {row["run_id"]: row["days"] for row in json.loads(done.stdout)} == {good: 3, bad_table: 3}
    assert bad_manifest in done.stderr
    assert bad_table in done.stderr
