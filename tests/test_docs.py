"""The manual's examples run, its links lead somewhere, and it names every setting and column.

The examples of each released manual run too, after the upgrade steps in CHANGELOG.md.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import simlib
from simlib.cli import app
from simlib.core.settings import dotted_keys
from simlib.core.yaml_files import parse_yaml
from simlib.environments.registry import STUDIES, TABLES
from simlib.runs.bundle import copy_into
from simlib.runs.params import load_params
from simlib.store.tables import JUDGE_TABLES, RUNS
from tests.support.reports import view

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
RELEASED_MANUALS = sorted(Path("tests/released_manuals").glob("*.txt"))
CHANGELOG = Path("CHANGELOG.md").read_text()

# The upgrade steps that touch a released program: names to replace, and modules whose programs must be rewritten.
RENAMED = {"simlib.apps.control": "simlib.environments.vending.control", "served_desk": "served_session"}
REMOVED = {"simlib.studies": "from simlib import studies"}
NOW_CELLS = ("market.report", "vending.report", "vending.charts")


def blocks(language):
    """A released example that is still in the manual word for word is given once."""
    found = {}
    for page in (*PAGES, *RELEASED_MANUALS):
        for n, text in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)):
            if page in PAGES:
                found.setdefault(text, f"{page.stem}-{n}")
            elif not any(line in text for line in REMOVED.values()):
                found.setdefault(upgraded(text), f"release-{page.stem}-{n}")
    return [pytest.param(text, id=name) for text, name in found.items()]


def upgraded(text):
    for old, new in RENAMED.items():
        text = text.replace(old, new)
    for module in NOW_CELLS:
        text = text.replace(f"from simlib.environments.{module.replace('.', ' import ')}\n", "")
    return text


@pytest.fixture
def execute(tmp_path):
    """Runs a command in a user's fresh folder."""
    copy_into(tmp_path)
    shutil.copytree("outputs/examples", tmp_path / "outputs/examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr

    return run


@pytest.mark.parametrize("text", blocks("python"))
def test_python_examples(execute, text):
    execute(sys.executable, "-c", f"import simlib\n{text}")


@pytest.mark.parametrize("text", blocks("bash"))
def test_shell_examples(execute, text):
    """Commands that need a key, a server or long minutes are in `console` blocks, which the next test checks."""
    execute("bash", "-ec", text)


@pytest.mark.parametrize("text", blocks("console"))
def test_commands_that_cannot_run_here_have_real_files_and_options(text):
    for line in text.replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        assert all(Path(word).exists() for word in words if word.startswith(("params/", "notebooks/", "outputs/ex")))
        if program == "simlib":
            get_command(app).commands[words[0]].make_context(words[0], words[1:])


@pytest.mark.parametrize("text", blocks("yaml"))
def test_params_examples(text):
    values = parse_yaml(text, "the example")
    load_params({"study": "vending"} | values.get("base", values))


def test_each_release_has_its_manual_kept_and_its_upgrade_steps_told():
    assert {page.stem for page in RELEASED_MANUALS} == set(re.findall(r"^## ([\d.]+)$", CHANGELOG, re.M))
    steps = [f"`{old}` is now `{new}`" for old, new in RENAMED.items()] + [f"`{name}` is gone" for name in REMOVED]
    steps += [f"`{module}`" for module in NOW_CELLS]
    assert [step for step in steps if step not in CHANGELOG] == []


@pytest.mark.parametrize("page", [*PAGES, Path("CHANGELOG.md")], ids=lambda page: page.stem)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("arm", ["isolated", "private_db", "ledger"])
def test_the_shipped_examples_are_whole_real_runs(arm):
    run = simlib.load(f"market-smollm2-{arm.replace('_', '-')}", outputs="outputs/examples")
    assert f"In the {arm} arm" in view(run, "Overview")
    assert (run.manifest.scripted, run.manifest.days) == (False, 30)
    assert run.sql("select count(distinct agent_id) from model_calls").item() == 6
    assert sum(file.stat().st_size for file in Path("outputs/examples").rglob("*")) < 2_000_000
    assert simlib.replay(run).matches


def test_every_setting_is_in_the_manual():
    names = {key.rpartition(".")[2] for study in STUDIES.values() for key in dotted_keys(study.params)}
    assert {name for name in names if not re.search(rf"[`.]{name}[`.]", MANUAL)} == set()


def test_every_column_is_in_the_manual():
    lines = Path("docs/tables.md").read_text().splitlines()
    for table in (RUNS, *TABLES, *JUDGE_TABLES):
        [line] = [line for line in lines if line.startswith(f"| `{table.name}` |")]
        columns = {re.sub(r"^(buyer|seller)_(?!ceiling|floor)", "", name) for name in table.columns}
        assert {name for name in columns if f"`{name}`" not in line} == set()
