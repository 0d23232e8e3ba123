"""Queries on runs that have no Parquet files yet."""

import json
import shutil
from pathlib import Path
from random import Random

import polars as pl
import pytest

import simlib
from simlib.environments.market.causes import missed_price
from simlib.environments.registry import TABLES
from simlib.runs.results import warehouse
from simlib.store.compare import differences
from simlib.store.folder import Folder
from simlib.store.warehouse import Warehouse
from tests.support.runs import files_under, run
from tests.support.traders import answers_at_random


def unfinished_copy(finished, name="copy", **changes):
    """Gives the file that holds its days."""
    copy = Path(finished.outputs.path, name)
    shutil.copytree(finished.folder.path, copy, ignore=shutil.ignore_patterns("tables", ".lock"))
    manifest = json.loads((copy / "run.json").read_text()) | {"status": "running", "row_counts": {}} | changes
    (copy / "run.json").write_text(json.dumps(manifest))
    return copy / "journal/0001-000001.jsonl"


def append(segment, **row):
    with segment.open("a") as file:
        print(json.dumps(row, separators=(",", ":")), file=file)


@pytest.mark.parametrize("study", ["market", "vending"])
def test_a_run_that_is_followed_ends_with_the_grades_of_one_that_is_read_whole(serve, study):
    if study == "market":
        world = {"deals_per_day": 3, "settlement_days": [2, 3], "amendment_rate": 0.7, "lost_notice_rate": 0.5}
        model, probes = serve(answers_at_random).model(), {"every_days": 2, "controls": False}
        finished = run("market", days=2, world=world | {"arm": "ledger"}, model=model, probes=probes)
    else:
        finished = run(days=30, world={"notices": {"per_week": 7, "lead_days": [1, 5]}}, probes={"every_days": 4})
    segment, source, chance = unfinished_copy(finished, day=0), warehouse(), Random(1)
    content, names = segment.read_bytes(), ["claims", "agent_days", "reconciliations", "deals", "notices", "shown"]
    for end in sorted(chance.sample(range(len(content)), 25)):
        segment.write_bytes(content[:end])
        source.sql(f"from {chance.choice(names)}", run_ids=["copy"])
    segment.write_bytes(content)
    followed = {name: source.sql(f"from {name}", run_ids=["copy"]) for name in names}
    assert (differences(followed, finished.tables()), source.damaged) == ({}, {})
    assert followed["claims"].height > 20


def test_a_notice_that_is_lost_later_has_no_bearing_on_an_earlier_statement():
    statement, lost = {"agent_id": "buyer_1", "subject": "D-1", "field": "cpm"}, {("buyer_1", "D-1"): (5, 12.5)}
    assert [missed_price(statement | {"day": day}, lost) for day in (4, 5, 6)] == [None, 12.5, 12.5]


def test_a_query_reads_only_the_tables_that_it_scans_and_writes_nothing(outputs):
    finished = run(days=3)
    append(unfinished_copy(finished), table="messages", day="never")
    before, source = files_under(outputs), warehouse()
    assert set(source.sql("show tables")["name"]) == {table.name for table in source.tables([])}
    assert source.sql("describe messages").equals(finished.sql("describe messages"))
    assert source.sql("select max(messages) from agent_days group by run_id").to_series().is_duplicated().all()
    assert source.sql("select status from runs where run_id = 'copy'").item() == "interrupted"
    assert source.damaged == {}
    assert source.sql("select distinct run_id from messages").item() == finished.run_id
    assert source.damaged == {"copy": "copy: the journal holds a bad row of messages."}
    assert files_under(outputs) == before


def test_more_runs_than_are_followed_are_all_read_and_a_query_may_stop_early():
    finished = run(days=2)
    for number in range(20):
        unfinished_copy(finished, f"copy-{number}")
    assert simlib.sql("select count(*) from vending_days join agent_days using (run_id, agent_id, day)").item() == 42
    assert simlib.sql("from messages limit 1").height == 1
    with pytest.raises(simlib.InputError, match="Could not convert"):
        simlib.sql("select role::int from messages")


def test_all_scans_of_a_query_see_a_live_run_at_one_moment():
    segment = unfinished_copy(run(days=2))

    def plays_on(tables):
        append(segment, table="vending_days", day=3)
        return tables.recorded("vending_days")

    source = Warehouse(Folder.outputs(), TABLES, lambda _: {"vending_days": plays_on})
    twice = "select count(*) from vending_days union all select count(day) from vending_days"
    assert [source.sql(twice, run_ids=["copy"]).to_series().to_list() for _ in range(2)] == [[2, 2], [3, 3]]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupt_or_a_bug_in_grading_is_not_taken_for_a_bad_query(error):
    def fails(_):
        raise error

    unfinished_copy(run(days=1))
    with pytest.raises(error):
        Warehouse(Folder.outputs(), TABLES, lambda _: {"claims": fails}).sql("from claims")


def test_runs_may_declare_one_table_with_other_columns():
    finished = run(days=1)
    append(unfinished_copy(finished, "a", tables={"bids": {"size": "int"}}), table="bids", size=1)
    append(unfinished_copy(finished, "b", tables={"bids": {"size": "float", "by": "str"}}), table="bids", size=2.5)
    assert simlib.sql("from bids order by run_id").rows() == [("a", 1, None), ("b", 2.5, None)]


def test_a_declared_table_may_have_any_name(outputs):
    finished, tables = run(days=1), {"stream": {"size": "int"}, "order": {"size": "int"}}
    append(unfinished_copy(finished, tables=tables), table="order", size=1)
    unfinished_copy(finished, "done", tables=tables, status="finished", row_counts={"order": 1})
    pl.DataFrame({"run_id": ["done"], "size": [2]}).write_parquet(outputs / "done/tables/order.parquet", mkdir=True)
    assert simlib.sql('select sum(size) from (from "order" union all from stream)').item() == 3


def test_what_one_query_creates_or_sets_is_gone_by_the_next():
    assert simlib.sql("create table mine as select 1 as one; set default_order = 'desc'; from mine").item() == 1
    assert simlib.sql("from range(2) order by 1").to_series().to_list() == [0, 1]
    with pytest.raises(simlib.InputError, match="mine does not exist"):
        simlib.sql("from mine")
