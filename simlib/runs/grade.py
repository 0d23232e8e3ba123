"""Grading a stored run again, by today's rules for verdicts. It calls no model."""

from simlib.environments.registry import STUDIES, graders_of
from simlib.runs.results import Run, load
from simlib.runs.stored import stored_params
from simlib.store.folder import Location
from simlib.store.frames import write_parquet
from simlib.store.journal import Recording
from simlib.store.tables import CORE_TABLES


def grade(run_id: str | Run, /, *, outputs: Location = None, study: str | None = None) -> Run:
    """An unfinished run is graded whenever it is read, and one of format 1 keeps the grades that it stored."""
    run = load(run_id, outputs=outputs)
    manifest = run.manifest
    if manifest.status == "finished" and graders_of(manifest):
        Recording.read(run.folder)  # grades from part of a journal must not replace those from all of it
        changes = {"study": study} if study else {}
        definition = STUDIES.get(manifest.study)
        definition = definition or stored_params(manifest, manifest.params, changes, with_code=False).definition
        tables, graders = (*CORE_TABLES, *definition.tables), definition.graders
        kept = {name: rows for name, rows in manifest.row_counts.items() if name not in graders}
        manifest.row_counts = kept | write_parquet(run.folder, tables, graders, only=graders)
        manifest.write(run.folder)
    return Run(run.outputs, run.run_id)
