"""Running, opening and estimating a sweep from Python."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from simlib.display.progress import progress_bar
from simlib.errors import InputError
from simlib.forecast import Estimate, estimate
from simlib.notebook import notebook_parameters
from simlib.store.folder import Folder, Location, project_folder
from simlib.sweeps.execution import MAX_WORKERS, Sitting
from simlib.sweeps.plan import Plan
from simlib.sweeps.result import Sweep
from simlib.sweeps.settings import SweepSource, read_sweep

_HOW_TO_RUN = ("workers", "scheduler", "run_notebooks")


def sweep(
    source: SweepSource,
    /,
    *,
    outputs: Location = None,
    workers: int | None = None,
    scheduler: str | None = None,
    run_notebooks: bool = False,
    progress: bool = True,
    **overrides: Any,
) -> Sweep:
    """Run a sweep file or mapping: finished runs are skipped, and the rest started or resumed.

    `workers` is the number of runs at once, and `scheduler` the address of a Dask scheduler.
    """
    if workers is not None and not (isinstance(workers, int) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers must be a whole number from 1 to {MAX_WORKERS:,}.")
    plan, folder = Plan(read_sweep(source, overrides)), Folder.outputs(outputs)
    with progress_bar(progress) as update:
        sitting = Sitting(plan, folder, update)
        sitting.run(workers, scheduler)
        return Sweep(plan, folder, sitting.outcomes, sitting.write_notebooks() if run_notebooks else {})


def load_sweep(source: SweepSource, /, *, outputs: Location = None, **overrides: Any) -> Sweep:
    """A sweep as far as it has got. It runs nothing, and needs no key."""
    return Sweep(Plan(read_sweep(source, overrides)), Folder.outputs(outputs))


def estimate_sweep(source: SweepSource, /, *, outputs: Location = None, **overrides: Any) -> Estimate:
    """Calls, tokens and dollars for the runs that are not finished. It needs no key and calls nothing."""
    stored = load_sweep(source, outputs=outputs, **overrides)
    plan, left = stored.plan, stored.unfinished["setting"].to_list()
    parts = [
        (estimate(setting.params, seed=plan.seeds[0]), left.count(setting.label))
        for setting in plan.settings
        if setting.params.models() and setting.label in left
    ]

    def total(name: str) -> Any:
        amounts = [(getattr(part, name), runs) for part, runs in parts]
        return None if any(amount is None for amount, _ in amounts) else sum(amount * runs for amount, runs in amounts)

    whole = Estimate(**{field.name: total(field.name) for field in fields(Estimate) if field.name != "assumptions"})
    paid = sum(runs for _, runs in parts)
    assumptions = [f"{len(left):,} of {len(plan.runs):,} runs are left, of which {paid:,} call a model."]
    if parts:
        assumptions.append("Each counts whole, and costs what its setting does on the first seed.")
    assumptions += dict.fromkeys(line for part, _ in parts for line in part.assumptions)
    budget, spend = plan.sweep.budget, stored.spend
    if budget.tokens is not None and parts and spend.tokens + whole.tokens > budget.tokens:
        assumptions.append(f"The sweep would pause at budget.tokens ({budget.tokens:,}) before its end.")
    if budget.cost_usd is not None and parts and spend.known_cost + (whole.uncached_cost_usd or 0) > budget.cost_usd:
        assumptions.append(f"The sweep may pause at budget.cost_usd (${budget.cost_usd:g}) before its end.")
    return replace(whole, assumptions=assumptions)


def sweep_notebook(namespace: Mapping[str, Any]) -> Sweep:
    """Run or open a sweep with the parameters of sweep.ipynb; pass `globals()`. Other names are overrides."""
    values = notebook_parameters(namespace, ["sweep", "overrides", "outputs", "start_runs", *_HOW_TO_RUN])
    source, how = values.pop("sweep"), {name: values.pop(name) for name in _HOW_TO_RUN}
    if isinstance(source, str) and not Path(source).expanduser().exists():
        source = project_folder() / source
    values = dict(values.pop("overrides") or {}) | values
    return sweep(source, **how, **values) if values.pop("start_runs") else load_sweep(source, **values)
