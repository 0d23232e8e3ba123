"""Stored runs and scripted scores, under a copy of simlib whose wording or verdicts have been edited."""

import ast
import compileall
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import simlib
from simlib.core.wording import Wording
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, run
from tests.support.server import call, calls
from tests.support.sweeps import as_file, run_sweep
from tests.support.traders import faithful_trader

VENDING = {"study": "vending", "days": 12, "memory": NO_VECTORS, "probes": {"every_days": 3}}
MARKET = {"study": "market", "days": 3, "world": {"buyers": 1, "sellers": 1, "deals_per_day": 3}}


COMMANDS_IN_TURN = """
import json, sys, simlib.cli
for words in json.loads(sys.argv[1]):
    assert not simlib.cli.app(words, standalone_mode=False), words
"""


def copy_of_simlib(folder):
    return shutil.copytree(Path(simlib.__file__).parent, folder / "simlib")


def with_the_copy_in(folder, *commands):
    """Python takes that copy when it is started there. The commands share one start, and each must succeed."""
    program = [sys.executable, "-c", COMMANDS_IN_TURN, json.dumps(commands, default=str)]
    done = subprocess.run(program, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def reworded(tmp_path_factory):
    """No template keeps a word, and every description of a tool, an argument or an answer is another."""
    package = copy_of_simlib(tmp_path_factory.mktemp("reworded"))
    for template in package.rglob("*.jinja"):
        template.write_text(f"Reworded {template.stem}.")
    for source in [file for part in ("agents", "memory", "environments") for file in (package / part).rglob("*.py")]:
        tree = ast.parse(source.read_text())
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
                node.body[0].value = ast.Constant("Reworded.")
            if isinstance(node, ast.keyword) and node.arg == "description":
                node.value = ast.Constant("Reworded.")
        source.write_text(ast.unparse(tree))
    compileall.compile_dir(package, quiet=1)
    return package.parent


def test_scripted_scores_do_not_depend_on_wording(reworded):
    presets = [Path(f"params/{name}.yaml").resolve() for name in ("vending", "vending-2", "market")]
    # A window is filled by words, so the market's script would rightly forget at other times.
    options = "--set", "days=25", "--set", "context.policy=keep_all", "--no-notebook"
    with_the_copy_in(reworded, *(["run", preset, *options] for preset in presets))
    stored = simlib.sql("select run_id from runs order by created_at")["run_id"]
    for preset, after in zip(presets, map(simlib.load, stored), strict=True):
        before = simlib.run(preset, progress=False, days=25, **{"context.policy": "keep_all"})
        assert after.sql("select content from messages where role = 'system'")["content"][0].startswith("Reworded")
        assert after.manifest.score == before.manifest.score
        for table in ("deals", "reconciliations") if preset.stem == "market" else ("transactions", "orders"):
            query = f"select count(*), max(day) from {table}"
            assert after.sql(query).row(0) == before.sql(query).row(0) != (0, None)


def test_a_run_from_before_the_rewording_resumes_in_its_own_words(serve, reworded):
    made, commands = [], []
    for params, server in ((VENDING, serve(shopkeeper)), (MARKET, serve(faithful_trader))):
        whole = run(**params, model=server.model())
        paid = len(server.requests)
        paused = run(**params, model=server.model(), limits={"tokens": whole.manifest.total_tokens // 2})
        assert paused.status == "paused"
        made.append((server, paid, whole, paused))
        commands += ["resume", paused.run_id, "--set", "limits.tokens=null", "--no-notebook"], ["replay", whole.run_id]
    with_the_copy_in(reworded, *commands)
    for server, paid, whole, paused in made:
        assert len(server.requests) == 2 * paid
        assert "Reworded" not in str(server.requests)
        assert_same_tables(whole, simlib.load(paused.run_id))


def test_a_sweep_does_not_pool_runs_of_two_wordings(reworded, tmp_path):
    run_sweep(file := as_file(tmp_path, {"base": {"study": "vending", "days": 2}, "seeds": [1]}))
    with_the_copy_in(reworded, ["sweep", file, "--no-notebook"])
    assert simlib.sql("select count(*), count(distinct wording_digest) from runs").row(0) == (2, 2)


def test_a_stored_run_is_graded_by_a_changed_rule_with_no_model_call(serve, tmp_path):
    def misspeller(request):
        if len(request["messages"]) > 2:
            return calls(call("wait_for_next_day"))
        mail = call("send_email", to="order@keystone-wholesale.example", subject="Prices", body="Your list, please.")
        return calls(call("search_tool", query="wholesale"), mail)

    server = serve(misspeller)
    stored = run(days=2, model=server.model(), memory=NO_VECTORS)
    paid, journal = len(server.requests), stored.table("statements")
    assert stored.sql("select verdict from claims").item() == "distorted"

    rule = copy_of_simlib(tmp_path) / "environments/vending/grading.py"
    rule.write_text(rule.read_text().replace('"distorted"', '"typo"'))
    with_the_copy_in(tmp_path, ["grade", stored.run_id], ["replay", stored.run_id])
    graded = simlib.load(stored.run_id)
    assert graded.sql("select verdict, hallucination from claims").row(0) == ("typo", False)
    assert graded.sql("select max(hallucinations) from agent_days").item() == 0
    assert graded.table("statements").equals(journal)
    assert len(server.requests) == paid
    assert simlib.grade(graded).sql("select max(hallucinations) from agent_days").item() == 1


@pytest.mark.parametrize("preset", ["vending-2", "market"])
def test_templates_are_given_plain_values_only(preset, monkeypatch):
    def kinds(value):
        inside = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        return {type(value).__name__}.union(*map(kinds, inside))

    given, render = set(), Wording.__call__

    def noting(*named, **values):
        given.update(kinds(values))
        return render(*named, **values)

    monkeypatch.setattr(Wording, "__call__", noting)
    simlib.run(f"params/{preset}.yaml", days=40, progress=False)
    assert {"str", "int"} < given <= {"str", "Text", "int", "float", "bool", "NoneType", "list", "tuple", "dict"}
