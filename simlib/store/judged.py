"""What judges made of a run. Each has a journal of its own, in <run>/judge/<judge_id>/."""

import polars as pl

from simlib.store.folder import Folder
from simlib.store.frames import JournalTables, schema
from simlib.store.tables import Table

JUDGES = "judge"


def judge_folders(run: Folder) -> list[Folder]:
    return [run / JUDGES / name for name in (run / JUDGES).names() if not name.startswith(".")]


def judge_rows(journal: JournalTables, table: Table) -> pl.DataFrame:
    rows = _calls(journal) if table.name == "judge_calls" else journal.recorded(table.name)
    run_id, judge_id = journal.run.parent.parent.name, journal.run.name
    return rows.with_columns(run_id=pl.lit(run_id), judge_id=pl.lit(judge_id)).select(*schema(table))


def _calls(journal: JournalTables) -> pl.DataFrame:
    """The gateway records a judge's calls as it does an agent's."""
    presumed = (
        journal.recorded("failed_attempts")
        .filter(pl.col("presumed_tokens") > 0)
        .rename({"presumed_tokens": "total_tokens", "presumed_cost_usd": "cost_usd"})
        .with_columns(failed=True)
    )
    return pl.concat([journal.recorded("model_calls"), presumed], how="diagonal")
