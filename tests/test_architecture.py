import ast
import json
from pathlib import Path

import pytest

import simlib
from simlib.studies import TABLES

LAYERS = ["environments", "analysis", "agents", "memory", "models", "display", "store"]
BASE = {"errors", "money", "prompts", "randomness", "settings", "tools", "yaml_files"}


def imports_of(folder):
    for file in Path("simlib", folder).rglob("*.py"):
        nodes = ast.walk(ast.parse(file.read_text()))
        yield from ((file, node.module) for node in nodes if isinstance(node, ast.ImportFrom) and node.level == 0)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    allowed = {*LAYERS[LAYERS.index(layer) :], *BASE}
    assert [
        (file, name)
        for file, name in imports_of(layer)
        if name.startswith("simlib.") and name.split(".")[1] not in allowed
    ] == []


@pytest.mark.parametrize(("study", "other"), [("vending", "market"), ("market", "vending")])
def test_the_studies_do_not_know_each_other(study, other):
    assert [file for file, name in imports_of(f"environments/{study}") if other in name] == []


def test_every_table_exists_in_an_empty_folder():
    assert set(simlib.sql("show tables")["name"]) >= {"runs", *(table.name for table in TABLES)}
    assert all(simlib.sql(f"select run_id from {table.name}").is_empty() for table in TABLES)


def test_every_journalled_column_is_declared(outputs):
    for preset in ("vending-2", "market"):
        simlib.run(f"params/{preset}.yaml", days=10)
    declared = {table.name: {"table", *table.columns} for table in TABLES}
    rows = [json.loads(line) for file in outputs.glob("*/journal/*") for line in file.read_bytes().splitlines()]
    assert {
        (row["table"], name) for row in rows if "table" in row for name in row.keys() - declared[row["table"]]
    } == set()
