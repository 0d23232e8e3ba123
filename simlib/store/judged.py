"""What judges made of a run. Each has a journal of its own, in <run>/judge/<judge_id>/."""

import polars as pl

from simlib.store.folder import Folder
from simlib.store.frames import JournalTables, schema
from simlib.store.tables import CORE_TABLES, JUDGE_TABLES, Table

JUDGES = "judge"


class JudgeTables:
    """Keep one to follow a judge at work cheaply."""

    def __init__(self) -> None:
        self._journals: dict[str, JournalTables] = {}

    def frames(self, run: Folder, table: Table) -> list[pl.DataFrame]:
        """A frame for each judge of the run."""
        frames = []
        for judge_id in (name for name in (run / JUDGES).names() if not name.startswith(".")):
            folder = run / JUDGES / judge_id
            if folder.path not in self._journals:
                self._journals[folder.path] = JournalTables(folder, (*CORE_TABLES, *JUDGE_TABLES), {})
            journal = self._journals[folder.path].refresh()
            rows = _calls(journal) if table.name == "judge_calls" else journal.frame(table.name)
            frames.append(rows.with_columns(run_id=pl.lit(run.name), judge_id=pl.lit(judge_id)).select(*schema(table)))
        return frames


def _calls(journal: JournalTables) -> pl.DataFrame:
    """The gateway records a judge's calls as it does an agent's."""
    presumed = (
        journal.frame("failed_attempts")
        .filter(pl.col("presumed_tokens") > 0)
        .rename({"presumed_tokens": "total_tokens", "presumed_cost_usd": "cost_usd"})
        .with_columns(failed=True)
    )
    return pl.concat([journal.frame("model_calls"), presumed], how="diagonal")
