import json

import simlib
from simlib.environments.registry import TABLES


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
