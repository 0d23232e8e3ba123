"""Finding a notebook's run from inside its kernel."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from simlib.core.errors import InputError
from simlib.core.loading import is_import_path
from simlib.environments.params import RunParams
from simlib.runs import api
from simlib.runs.create import run_exists
from simlib.runs.notebook_parameters import notebook_parameters
from simlib.runs.params import find_study, load_params, require_flags
from simlib.runs.reports import EXECUTING
from simlib.runs.results import Run, load
from simlib.store.folder import Folder, Location
from simlib.store.manifest import MANIFEST


def run_notebook(namespace: Mapping[str, Any], study: str | None = None) -> Run:
    """The run of a notebook's parameters; pass `globals()`. Running it again goes on with, or shows, the same run.

    With a `run_id`, or inside a run's folder, it only opens that run.
    """
    named = namespace.get("study")
    is_own = study is None and namespace.get("run_id") is None and isinstance(named, str) and is_import_path(named)
    settings = find_study(study or str(named), {}).params if study or is_own else RunParams
    known = [*settings.model_fields, "outputs", "run_id", "repeat", "moved"]
    values = notebook_parameters(namespace, known, "study")
    location, run_id, repeat = values.pop("outputs", None), values.pop("run_id", None), values.pop("repeat", 1)
    if run_id is not None or is_run_folder(Path.cwd()):
        return _reported_run(str(run_id), location)
    if study and values.setdefault("study", study) != study:
        raise InputError(f"study is {values['study']!r}, but this is the notebook of the {study} study.")
    if type(repeat) is not int or not 1 <= repeat <= 1_000_000:
        raise InputError("repeat must be a whole number from 1 to 1,000,000.")
    moved = values.pop("moved", False)
    require_flags(moved=moved)
    return api.run_once(load_params(values), Folder.outputs(location), repeat, moved)


def _reported_run(run_id: str, location: Location) -> Run:
    """The run beside the notebook comes first, since its folder may have been moved, renamed or mailed."""
    here = Path.cwd()
    if is_run_folder(here) and not is_being_written():
        return Run(Folder.outputs(here.parent), here.name)
    for place in (location, here, None):
        with suppress(InputError):  # a bucket that this machine cannot reach, say
            if run_exists(Folder.outputs(place), run_id):
                return load(run_id, outputs=place)
    raise InputError(
        f"There is no run {run_id[:120]} here or in {location or Folder.outputs()}. A report starts no run: "
        "put it in its run's folder, or set `outputs` to where that folder is."
    )


def is_run_folder(path: Path) -> bool:
    return (path / MANIFEST).is_file() and (path / "journal").is_dir()


def is_being_written() -> bool:
    """Whether simlib itself is executing this notebook, from a folder that has nothing to do with it."""
    return EXECUTING in os.environ
