"""The baselines of a vending sweep."""

from typing import Any

from simlib.environments.sweep_study import SweepDesign
from simlib.environments.vending.settings import VendingParams


def _baselines(params: VendingParams) -> list[dict[str, Any]]:
    # The operator keeps its own books, so one run of it serves every window and every kind of memory.
    operator = DESIGN.scripted_cast | {"context": None, "memory": None}
    # A message cap may stop the operator on an earlier day than the player that it is to measure.
    return [operator, operator | {"limits.messages": None}] if params.limits.messages else [operator]


DESIGN: SweepDesign = SweepDesign("operator", _baselines)
