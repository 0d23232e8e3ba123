"""A stored run as one file to send, with nothing of the sender's machine in it."""

import os
from pathlib import Path

from simlib.core.errors import InputError
from simlib.core.settings import suggest
from simlib.core.yaml_files import user_path
from simlib.runs.export.chat_lines import chat_lines
from simlib.runs.export.inspect_log import inspect_archive, inspect_json
from simlib.runs.export.outgoing import Outgoing
from simlib.runs.export.page import page
from simlib.runs.results import Run, load
from simlib.store.folder import Folder, Location

_WRITERS = {
    "html": {".html": page, ".htm": page},
    "inspect": {".eval": inspect_archive, ".json": inspect_json},  # Inspect chooses its reader by the ending
    "openai": {".jsonl": chat_lines},
}


def export(
    run_id: str | Run,
    /,
    format: str,
    to: str | os.PathLike[str],
    *,
    agent: str | None = None,
    outputs: Location = None,
) -> Path:
    """Write a run as `html`, `inspect` or `openai`, with every transcript or that of one `agent`."""
    target = user_path(to)
    if format not in _WRITERS:
        raise InputError(f"There is no format {str(format)[:40]}. {suggest(format, _WRITERS)}")
    if "://" in os.fspath(to):
        raise InputError("An export is written to a file on this machine, not to a URL.")
    if target.suffix not in _WRITERS[format]:
        raise InputError(f"The name of an {format} export must end in {' or '.join(_WRITERS[format])}.")
    run = load(run_id, outputs=outputs)
    if run.folder.is_local and target.resolve().is_relative_to(Path(run.folder.path).resolve()):
        raise InputError(f"{target} is among the run's own files. Choose a place outside its folder.")
    content = _WRITERS[format][target.suffix](Outgoing(run, agent))
    try:
        (Folder.outputs(target.absolute().parent) / target.name).write(content)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
    return target
