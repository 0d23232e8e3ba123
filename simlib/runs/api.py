"""Starting, continuing, branching and auditing runs from Python."""

from collections.abc import Mapping
from typing import Any

from simlib.analysis.summary import command
from simlib.core.errors import InputError, Interrupted, Paused
from simlib.environments.params import RunParams
from simlib.runs.audit import Audit, audit
from simlib.runs.checks import check_params
from simlib.runs.create import create_run, run_exists
from simlib.runs.earlier import EarlierRuns
from simlib.runs.fork import create_fork
from simlib.runs.identity import changes_to_resume, digest_of, identity
from simlib.runs.params import ParamsSource, load_params
from simlib.runs.progress import describe, progress_bar
from simlib.runs.reports import write_report
from simlib.runs.results import Run, load
from simlib.runs.runner import drive
from simlib.runs.servers import label_for, note_moves, other_servers, which_is_meant
from simlib.store.folder import Folder, Location
from simlib.store.manifest import REPORT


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
    folder, checked = Folder.outputs(outputs), load_params(params, overrides)
    return _drive(folder, create_run(folder, checked, run_id).name, {}, progress, checked)


def run_once(params: RunParams, outputs: Folder, repeat: int, moved: bool = False) -> Run:
    """The one run of these params and this repeat: started, or resumed, or only opened if it has finished.

    `moved` says that a model at a new address is the one that answered before.
    """
    earlier, wanted = EarlierRuns(outputs, params), identity(params, check_params(params))
    [run_id] = earlier.run_ids({digest_of(wanted): (params, wanted)}, [(params.seed, repeat)]).values()
    if others := other_servers(earlier, params, wanted, [run_id]):
        if not moved:
            label = f'add "label": "{label_for(others[0].model)}" to {others[0].key}'
            raise InputError(which_is_meant(others, "add the line moved = True to the parameters", label))
        note_moves(outputs, others)
    if not run_exists(outputs, run_id):
        create_run(outputs, params, run_id)
    stored = load(run_id, outputs=outputs)
    if stored.status == "finished":
        return stored
    return _drive(outputs, run_id, changes_to_resume(stored.manifest, params), True, params)


def resume(
    run_id: str | Run, /, *, outputs: Location = None, progress: bool = True, notebook: bool = True, **changes: Any
) -> Run:
    """Go on from the journal. Only limits on spend and time, and connection settings, may change.

    A run that has a report gets a new one, unless `notebook` is false.
    """
    stored = load(run_id, outputs=outputs)
    had_report = (stored.folder / REPORT).exists()
    resumed = _drive(stored.outputs, stored.run_id, changes, progress)
    if notebook and had_report and not (stored.folder / REPORT).exists():  # going on has set it aside
        write_report(resumed)
    return resumed


def fork(run_id: str | Run, /, day: int, *, outputs: Location = None, progress: bool = True, **changes: Any) -> Run:
    """A new run that shares the past to the end of `day`, at no cost, and goes on with other settings."""
    parent = load(run_id, outputs=outputs)
    folder, params = create_fork(parent.folder, parent.outputs, day, changes)
    return _drive(parent.outputs, folder.name, {}, progress, params)


def replay(run_id: str | Run, /, *, outputs: Location = None, study: str | None = None) -> Audit:
    """Recompute a run with no model and no key. The result's `matches` says whether every table agrees.

    `study` is the import path of a plug-in study that you have not run on this machine.
    """
    return audit(load(run_id, outputs=outputs).folder, study)


def _drive(
    outputs: Folder, run_id: str, changes: Mapping[str, Any], progress: bool, named: RunParams | None = None
) -> Run:
    try:
        with progress_bar(progress) as update:
            manifest = drive(outputs / run_id, changes, None, lambda manifest: update(*describe(manifest)), named)
    except KeyboardInterrupt:
        how = command(f"resume {run_id}", outputs)
        raise Interrupted(f"{run_id} was stopped. To go on with it: {how}") from None
    if manifest.end_reason == "storage":  # the run's folder could not take this news
        raise Paused("storage", f"{manifest.detail} Make room, then: simlib resume {run_id}")
    return Run(outputs, run_id)
