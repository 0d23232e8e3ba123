"""Making and finding the folders of runs."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from simlib.core.errors import InputError
from simlib.core.settings import suggest
from simlib.environments.params import RunParams
from simlib.environments.registry import STUDIES
from simlib.models import keys
from simlib.runs.checks import check_params, check_ready
from simlib.runs.identity import description
from simlib.runs.plugins import remember_code
from simlib.store import segments
from simlib.store.folder import Folder
from simlib.store.journal import Recording, encode
from simlib.store.manifest import MANIFEST, Manifest, now

_RUN_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,119}")
_LINEAGE = ("parent_run_id", "fork_day")


@contextmanager
def writing_to(folder: Folder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error}") from None


def new_run_id(study: str) -> str:
    return f"{study}-{now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def run_exists(outputs: Folder, run_id: str) -> bool:
    run = outputs / run_id
    return bool(_RUN_ID.fullmatch(run_id)) and ((run / MANIFEST).exists() or (run / "journal").exists())


def find_run(outputs: Folder, run_id: str) -> Folder:
    if not run_exists(outputs, run_id):
        known = []
        with suppress(OSError):
            known = [name for name in outputs.names() if run_exists(outputs, name)]
        raise InputError(f"There is no run {run_id[:120]} in {outputs}. {suggest(run_id, known[::-1][:500])}".strip())
    return outputs / run_id


def create_run(outputs: Folder, params: RunParams, run_id: str | None = None) -> Folder:
    recording = check_params(params)
    check_ready(params)
    return store_run(outputs, run_id or new_run_id(params.definition.name), params, recording)


def new_manifest(run_id: str, params: RunParams, recording: Recording) -> Manifest:
    study = params.definition
    own_tables: Any = {
        table.name: {name: kind.__name__ for name, kind in table.columns.items()}
        for table in (() if study.name in STUDIES else study.tables)
    }
    return Manifest(
        run_id=run_id,
        study=study.name,
        seed=params.seed,
        days=params.days,
        score_name=study.score.name_for(params),
        score_format=study.score.format,
        tables=own_tables,
        simlib_version=version("simlib"),
        **description(params, recording),
        **{name: recording.header.get(name) for name in _LINEAGE},
    )


def store_run(outputs: Folder, run_id: str, params: RunParams, recording: Recording) -> Folder:
    if not _RUN_ID.fullmatch(run_id):
        raise InputError("A run id is made of letters, digits, dots, dashes and underscores.")
    run, manifest = outputs / run_id, new_manifest(run_id, params, recording)
    entries = [{"settings": values, "from_day": day} for day, values in sorted(recording.settings.items())]
    versions = {"format_version", "rules_version", "simlib_version"}
    header = manifest.model_dump(include={*versions, "starts", *recording.header})
    entries[0] |= header | {"files": recording.files, "wording": recording.wording, "plugins": recording.plugins}
    entries += (reply | {"inherited": True} for reply in recording.inputs.values())  # its parent paid for them
    if run_exists(outputs, run_id):
        raise InputError(f"There is already a run {run_id} in {outputs}.")
    with writing_to(outputs):
        segments.segment(run, 0, 1).write(b"".join(map(encode, entries)))
        manifest.write(run)
    keys.remember(params.models().values())
    remember_code(params)
    return run
