"""Getting from a journal what a lost run.json held."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from simlib.core.errors import DamagedRun, InputError, UnreadableManifest
from simlib.models.meter import Charge, Spend
from simlib.runs.create import new_manifest
from simlib.runs.engine import replay_journal
from simlib.runs.params import load_params
from simlib.runs.plugins import trusted_sources
from simlib.store.folder import Folder
from simlib.store.frames import write_parquet
from simlib.store.journal import ROW_PREFIX, Recording, day_of, table_of
from simlib.store.manifest import MANIFEST, Manifest
from simlib.store.segments import SegmentReader
from simlib.store.tables import CORE_TABLES


def read_or_rebuild(run: Folder) -> Manifest:
    try:
        return Manifest.read(run)
    except UnreadableManifest as unreadable:
        try:
            manifest = _rebuilt(run)
            with suppress(FileNotFoundError):
                (run / f"{MANIFEST}.damaged").write((run / MANIFEST).read())
            manifest.write(run)
        except (DamagedRun, InputError, OSError) as error:
            raise DamagedRun(f"{unreadable.problem} Nor can it be rebuilt: {error}") from None
        return manifest


def spend_in_journal(run: Folder, read: Recording | None = None) -> Spend:
    """What the run has paid for itself: by its journal if that has been `read`, else by all that can be read of it."""
    spend = Spend()
    for entry in [*read.inputs.values(), *read.failures] if read else _readable_entries(run):
        with suppress(KeyError, TypeError):  # any other entry is no bill
            charge = Charge.of(entry if "failure" in entry else entry["value"]["bill"])
            if not entry.get("inherited"):
                spend.add(charge.tokens, charge.cost, charge.is_presumed)
    return spend


def _readable_entries(run: Folder) -> Iterator[Any]:
    with suppress(DamagedRun, OSError):
        for line in SegmentReader(run, allows_gaps=True).new_lines():
            with suppress(ValueError):
                if not line.startswith(ROW_PREFIX):
                    yield orjson.loads(line)


def _rebuilt(run: Folder) -> Manifest:
    recording = Recording.read(run)
    spend = spend_in_journal(run, recording)
    values, header = recording.settings[max(recording.settings)], recording.header
    params = load_params(values, code=trusted_sources({"study": values.get("study")}, recording.plugins, {}))
    manifest, study = new_manifest(run.name, params, recording), params.definition
    manifest.status, manifest.end_reason = "interrupted", "interrupted"
    manifest.total_tokens, manifest.cost_usd = spend.tokens, spend.cost_usd
    manifest.day = max((day_of(row) for row in recording.rows if table_of(row) == "agent_days"), default=0)
    # The journals of simlib 0.1.0 tell neither their release nor a fork's parent.
    manifest.simlib_version = header.get("simlib_version", "0.1.0")
    if len(recording.settings) > 1 and "fork_day" not in header:
        manifest.parent_run_id, manifest.fork_day = "unknown", max(recording.settings) - 1
    manifest.format_version, manifest.rules_version = header["format_version"], header["rules_version"]
    if manifest.rules_version != study.rules_version:
        manifest.model, manifest.scripted = params.label, params.is_scripted  # as its release described it
        manifest.rules_digest = f"unknown to {run.name}"
        manifest.detail = f"run.json was rebuilt. Only simlib {manifest.simlib_version} can give its score again."
        return manifest
    engine, differences = replay_journal(recording, params, to_the_end=True)
    if engine.days_done == manifest.day:
        manifest.score, manifest.start_score = engine.score, engine.start_score
        manifest.serving = engine.gateway.serving_note()
        if engine.end_reason and not differences:
            manifest.status, manifest.end_reason = "finished", engine.end_reason
            manifest.row_counts = write_parquet(run, (*CORE_TABLES, *study.tables), study.graders)
    return manifest
