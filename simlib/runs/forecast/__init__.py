"""What a run would spend. A forecast needs no key and calls nothing."""

from typing import Any

from simlib.runs.forecast.amounts import Estimate
from simlib.runs.forecast.dry_run import dry_run_estimate
from simlib.runs.forecast.own_rate import has_own_rate, project_run
from simlib.runs.params import ParamsSource, load_params
from simlib.runs.results import Run
from simlib.runs.stored import stored_params

__all__ = ["Estimate", "dry_run_estimate", "estimate", "has_own_rate", "project_run"]


def estimate(params: ParamsSource | Run = None, /, **overrides: Any) -> Estimate:
    """Calls, tokens and dollars, as a range: for a new run, or for what is left of a stored one."""
    if not isinstance(params, Run):
        return dry_run_estimate(load_params(params, overrides))
    if params.status == "finished":
        return Estimate.of([], [], [f"{params.run_id} has finished, so nothing is left."])
    checked = stored_params(manifest := params.manifest, manifest.params, overrides)
    return project_run(params, checked) if has_own_rate(manifest) else dry_run_estimate(checked, manifest.fork_day or 0)
