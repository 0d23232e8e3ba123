"""What a run would spend. A forecast needs no key and calls nothing."""

from dataclasses import replace
from typing import Any

from simlib.forecast.amounts import Estimate
from simlib.forecast.own_rate import has_own_rate, project_run
from simlib.forecast.rehearsal import rehearse_run
from simlib.params import ParamsSource, load_params
from simlib.results import Run

__all__ = ["Estimate", "estimate", "has_own_rate", "project_run", "rehearse_run"]


def estimate(params: ParamsSource | Run = None, /, **overrides: Any) -> Estimate:
    """Calls, tokens and dollars, as a range: for a new run, or for what is left of a stored one."""
    if not isinstance(params, Run):
        return rehearse_run(load_params(params, overrides))
    if params.status == "finished":
        return replace(Estimate.total([]), assumptions=[f"{params.run_id} has finished, so nothing is left."])
    checked = load_params(params.params, overrides)
    return project_run(params, checked) if has_own_rate(params.manifest) else rehearse_run(checked)
