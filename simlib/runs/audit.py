"""Recomputing a stored run with no model, to check that its tables follow from its journal."""

import io
from dataclasses import dataclass

import polars as pl

from simlib.runs.engine import Engine, replay_journal
from simlib.runs.identity import player_name
from simlib.runs.params import with_study_of
from simlib.runs.stored import stored_params
from simlib.store.compare import differences
from simlib.store.folder import Folder
from simlib.store.frames import Graders, JournalTables, parquet_file
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest
from simlib.store.tables import CORE_TABLES, Table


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


def audit(run: Folder, study: str | None = None) -> Audit:
    """Grades are left out: they may have been made by other rules than today's, and `simlib grade` renews them."""
    manifest, recording = Manifest.read(run), Recording.read(run)
    values = recording.settings[max(recording.settings)]
    params = stored_params(manifest, values, {"study": study} if study else {}, with_code=False)
    tables = [table for table in (*CORE_TABLES, *params.definition.tables) if table.name != "claims"]
    is_finished = manifest.status == "finished"
    engine, found = replay_journal(recording, params, to_the_end=is_finished)
    if is_finished and not found:
        found = _parquet_differences(run, manifest, tables, params.definition.graders)
        found |= _manifest_differences(manifest, engine, recording)
    if not found and manifest.day > engine.days_done:
        found = {"runs": f"the journal ends after day {engine.days_done}, but the run had reached day {manifest.day}"}
    names = [table.name for table in tables if table.name not in ("failed_attempts", "plugin_changes")]
    return Audit(run.name, engine.days_done, ("runs", *names), found)


def _parquet_differences(run: Folder, manifest: Manifest, tables: list[Table], graders: Graders) -> dict[str, str]:
    journal = JournalTables(run, tables, {}).refresh()
    found: dict[str, str] = {}
    for name in (table.name for table in tables):
        expected = journal.recorded(name)
        if name in graders:  # the journal has nothing in the columns that grading fills
            expected = expected.select(column for column in expected if column.count() or column.name == "run_id")
        try:
            is_stored = name in manifest.row_counts
            stored = pl.read_parquet(io.BytesIO(parquet_file(run, name).read())) if is_stored else expected.clear()
            found |= differences({name: stored.select(expected.columns)}, {name: expected})
        except (OSError, pl.exceptions.PolarsError):
            found[name] = "the Parquet file cannot be read as this table"
    return {name: f"Parquet against journal: {difference}" for name, difference in found.items()}


def _manifest_differences(manifest: Manifest, engine: Engine, recording: Recording) -> dict[str, str]:
    params = engine.params
    recomputed = engine.figures | {"end_reason": engine.end_reason, "seed": params.seed}
    recomputed |= {"model": player_name(params, recording), "params": params.model_dump(mode="json")}
    # Read again, so that a setting added since the run was stored has its default on both sides.
    stored = vars(manifest) | {"params": with_study_of(params, manifest.params).model_dump(mode="json")}
    for column, value in recomputed.items():
        if stored[column] != value:
            return {"runs": f"column {column}: stored {stored[column]!s:.120}, recomputed {value!s:.120}"}
    return {}
