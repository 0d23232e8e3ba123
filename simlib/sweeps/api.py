"""Running, opening and estimating a sweep from Python."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from simlib.core.errors import DamagedRun, InputError, Interrupted
from simlib.core.yaml_files import project_folder, user_path
from simlib.runs.create import run_exists
from simlib.runs.forecast import Estimate, dry_run_estimate, has_own_rate, project_run
from simlib.runs.notebook import is_being_written
from simlib.runs.notebook_parameters import notebook_parameters
from simlib.runs.params import require_flags
from simlib.runs.progress import progress_bar
from simlib.runs.results import Run, warehouse
from simlib.runs.servers import note_moves
from simlib.store.folder import Folder, Location
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest
from simlib.sweeps.execution import MAX_WORKERS, Execution
from simlib.sweeps.left_behind import LeftBehind
from simlib.sweeps.plan import Plan
from simlib.sweeps.result import Sweep
from simlib.sweeps.settings import SweepSettings, SweepSource, read_sweep

_HOW_TO_RUN = ("workers", "scheduler", "run_notebooks", "moved", "leave_behind")


def sweep(
    source: SweepSource,
    /,
    *,
    outputs: Location = None,
    workers: int | None = None,
    scheduler: str | None = None,
    run_notebooks: bool = False,
    moved: bool = False,
    leave_behind: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> Sweep:
    """Run a sweep file or mapping: finished runs are skipped, and the rest started or resumed.

    `workers` is the number of runs at once, and `scheduler` the address of a Dask scheduler. `moved` says that a
    model at a new address is the one that answered before. `leave_behind` agrees to pay for new runs in place of
    those that an edit or an upgrade has left behind.
    """
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers must be a whole number from 1 to {MAX_WORKERS:,}.")
    require_flags(moved=moved, leave_behind=leave_behind)
    folder = Folder.outputs(outputs)
    plan = Plan(read_sweep(source, overrides), folder)
    if moved and plan.other_servers:
        note_moves(folder, plan.other_servers)
        plan.other_servers = []
    left_behind = LeftBehind(plan)
    if question := plan.server_question() or (None if leave_behind else left_behind.question()):
        raise InputError(f"The sweep was not started. {question}")
    with progress_bar(progress) as update:
        execution = Execution(plan, folder, update)
        try:
            execution.run(workers, scheduler, left_behind.accept)
        except KeyboardInterrupt:
            raise Interrupted("The sweep was stopped. Run it again to go on with it.") from None
        return Sweep(plan, folder, execution.outcomes, execution.write_notebooks() if run_notebooks else {})


def load_sweep(source: SweepSource, /, *, outputs: Location = None, **overrides: Any) -> Sweep:
    """A sweep as far as it has got. It runs nothing, and needs no key."""
    folder = Folder.outputs(outputs)
    return Sweep(Plan(read_sweep(source, overrides), folder), folder)


def estimate_sweep(source: SweepSource, /, *, outputs: Location = None, **overrides: Any) -> Estimate:
    """Calls, tokens and dollars for the runs that are not finished. It needs no key and calls nothing."""
    stored = load_sweep(source, outputs=outputs, **overrides)
    plan, left = stored.plan, set(stored.unfinished["run_id"])
    paid = [run for run in plan.paid_runs if run.run_id in left]
    from_scratch = cache(
        lambda setting: dry_run_estimate(setting.params.model_copy(update={"seed": plan.seeds[0]}), plan.start_day)
    )
    own = left - {other.run_id for other in plan.other_servers}
    begun = {manifest.run_id for manifest in warehouse(stored.outputs).manifests(own) if has_own_rate(manifest)}
    parts = [
        project_run(Run(stored.outputs, run.run_id), run.params) if run.run_id in begun else from_scratch(run.setting)
        for run in paid
    ]
    notes = [f"{len(left):,} of {len(plan.runs):,} runs are left, of which {len(paid):,} call a model."]
    if parts:
        notes.append("A run with no rate of its own yet costs what its setting does on the first seed.")
    notes += list(dict.fromkeys(line for part in parts for line in part.assumptions))[:9]
    whole = Estimate.of(parts, [part.high for part in parts], notes)
    warnings = whole.against(plan.sweep.budget.limits, stored.spend, "sweep", "budget").warnings
    warnings += filter(None, [plan.server_question(), LeftBehind(plan).question()])
    warnings += list(dict.fromkeys(line for part in parts for line in part.warnings))[:5]
    return replace(whole, warnings=warnings)


def sweep_notebook(namespace: Mapping[str, Any]) -> Sweep:
    """Run or open a sweep with the parameters of sweep.ipynb; pass `globals()`. Other names are overrides."""
    known = ["sweep", "overrides", "outputs", "start_runs", "report_of", *_HOW_TO_RUN]
    values = notebook_parameters(namespace, known, "sweep")
    if "sweep" not in values:
        raise InputError("The parameters must set `sweep` to a sweep file or a mapping.")
    source, how = values.pop("sweep"), {name: values.pop(name) for name in _HOW_TO_RUN if name in values}
    if isinstance(source, str) and not user_path(source).exists():
        source = project_folder() / source
    starts_runs, outputs = values.pop("start_runs", True), values.pop("outputs", None)
    first_runs, overrides = values.pop("report_of", None), dict(values.pop("overrides", None) or {}) | values
    if first_runs:
        return _reported_sweep(read_sweep(source, overrides), first_runs, outputs)
    if not starts_runs:
        return load_sweep(source, outputs=outputs, **overrides)
    return sweep(source, outputs=outputs, **how, **overrides)


def _reported_sweep(settings: SweepSettings, first_runs: Mapping[str, str], outputs: Location) -> Sweep:
    """A stored report finds its runs beside it, with their data files and wording. It never starts one."""
    places: list[Location] = [outputs] if is_being_written() else [Path.cwd().parent, Path.cwd(), outputs]
    for place in places:
        with suppress(InputError):  # a bucket that this machine cannot reach, say
            if is_being_written() or any(run_exists(Folder.outputs(place), run_id) for run_id in first_runs.values()):
                folder = Folder.outputs(place)
                break
    else:
        raise InputError(f"This sweep's runs are neither beside its report nor in {outputs}. Set `outputs` to them.")
    stored = {}
    for key, run_id in first_runs.items():
        with suppress(DamagedRun):  # a setting that was never started is read from today's files
            start = Recording.read_start(folder / run_id)
            stored[key] = replace(start, plugins=Manifest.read(folder / run_id).plugins)  # as mended since
    return Sweep(Plan(settings, folder, stored), folder)
