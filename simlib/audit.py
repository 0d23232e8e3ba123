"""Recomputing a stored run with no model, to check that its tables follow from its journal."""

import io
from dataclasses import dataclass

import polars as pl

from simlib.creation import require_todays_rules
from simlib.engine import Engine, rehearse
from simlib.params import load_params
from simlib.store.compare import differences
from simlib.store.folder import Folder
from simlib.store.frames import JournalTables, parquet_file
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest
from simlib.store.tables import CORE_TABLES
from simlib.studies import STUDIES, TABLES


@dataclass(frozen=True)
class Audit:
    run_id: str
    days: int
    tables: tuple[str, ...]
    differences: dict[str, str]
    """The first difference in each table that has one."""

    @property
    def matches(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.matches

    def __repr__(self) -> str:
        if self.matches:
            return f"{self.run_id}: all {len(self.tables)} tables match the journal, over {self.days} days."
        lines = [f"  {table}: {difference}" for table, difference in self.differences.items()]
        return "\n".join([f"{self.run_id}: the recomputed tables differ from those stored.", *lines])


def audit(run: Folder) -> Audit:
    manifest = Manifest.read(run)
    require_todays_rules(manifest)
    recording = Recording.read(run)
    is_finished = manifest.status == "finished"
    engine, found = rehearse(recording, to_the_end=is_finished)
    if is_finished and not found:
        found = _parquet_differences(run, manifest) | _manifest_differences(manifest, engine)
    if not found and manifest.day > engine.days_done:
        found = {"runs": f"the journal ends after day {engine.days_done}, but the run had reached day {manifest.day}"}
    tables = [
        table.name for table in (*CORE_TABLES, *STUDIES[manifest.study].tables) if table.name != "failed_attempts"
    ]
    return Audit(run.name, engine.days_done, ("runs", *tables), found)


def _parquet_differences(run: Folder, manifest: Manifest) -> dict[str, str]:
    journal = JournalTables(run, TABLES).refresh()
    found: dict[str, str] = {}
    for name in (table.name for table in TABLES):
        expected = journal.frame(name)
        try:
            is_stored = name in manifest.row_counts
            stored = pl.read_parquet(io.BytesIO(parquet_file(run, name).read())) if is_stored else expected.clear()
            found |= differences({name: stored}, {name: expected})
        except (OSError, pl.exceptions.PolarsError):
            found[name] = "the Parquet file cannot be read as this table"
    return {name: f"Parquet against journal: {difference}" for name, difference in found.items()}


def _manifest_differences(manifest: Manifest, engine: Engine) -> dict[str, str]:
    recomputed = {
        "score": engine.score,
        "day": engine.days_done,
        "end_reason": engine.end_reason,
        "total_tokens": engine.meter.spend.tokens,
        "cost_usd": engine.meter.spend.cost_usd,
        "seed": engine.params.seed,
        "model": engine.params.label,
        "params": engine.params.model_dump(mode="json"),
    }
    # Read again, so that a setting added since the run was stored has its default on both sides.
    stored = vars(manifest) | {"params": load_params(manifest.params).model_dump(mode="json")}
    for column, value in recomputed.items():
        if stored[column] != value:
            return {"runs": f"column {column}: stored {stored[column]!s:.120}, recomputed {value!s:.120}"}
    return {}
