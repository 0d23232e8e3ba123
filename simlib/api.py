"""Starting, continuing, branching and auditing runs from Python."""

from collections.abc import Mapping
from typing import Any

from simlib.audit import Audit, audit
from simlib.creation import create_fork, create_run
from simlib.display.progress import describe, progress_bar
from simlib.errors import Paused
from simlib.params import ParamsSource, load_params
from simlib.results import Run, load
from simlib.runner import drive
from simlib.store.folder import Folder, Location


def run(
    params: ParamsSource = None,
    /,
    *,
    outputs: Location = None,
    run_id: str | None = None,
    progress: bool = True,
    **overrides: Any,
) -> Run:
    """Run a study from a params file or a mapping. A run that has to pause is returned too: see its `status`."""
    folder = Folder.outputs(outputs)
    return _drive(folder, create_run(folder, load_params(params, overrides), run_id).name, {}, progress)


def resume(run_id: str | Run, /, *, outputs: Location = None, progress: bool = True, **changes: Any) -> Run:
    """Go on from the journal. Only limits and connection settings may change."""
    stored = load(run_id, outputs=outputs)
    return _drive(stored.outputs, stored.run_id, changes, progress)


def fork(run_id: str | Run, /, day: int, *, outputs: Location = None, progress: bool = True, **changes: Any) -> Run:
    """A new run that shares the past to the end of `day`, at no cost, and goes on with other settings."""
    parent = load(run_id, outputs=outputs)
    return _drive(parent.outputs, create_fork(parent.folder, parent.outputs, day, changes).name, {}, progress)


def replay(run_id: str | Run, /, *, outputs: Location = None) -> Audit:
    """Recompute a run with no model and no key. The result's `matches` says whether every table agrees."""
    return audit(load(run_id, outputs=outputs).folder)


def _drive(outputs: Folder, run_id: str, changes: Mapping[str, Any], progress: bool) -> Run:
    with progress_bar(progress) as update:
        manifest = drive(outputs / run_id, changes, on_progress=lambda manifest: update(*describe(manifest)))
    if manifest.end_reason == "storage":  # the run's folder could not take this news
        raise Paused("storage", f"{manifest.detail} Make room, then: simlib resume {run_id}")
    return Run(outputs, run_id)
