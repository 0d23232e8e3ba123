"""The control of an Arena run: the same agents, each alone."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from simlib.analysis.source import OneRun
from simlib.analysis.summary import command
from simlib.environments.vending.settings import VendingParams
from simlib.environments.vending.study import VENDING


def alone_control(run: OneRun) -> OneRun | str | None:
    """A stored control; for scripts, one that is computed and not kept; else the command that makes it.

    None outside the Arena.
    """
    world, rules = run.manifest.params["world"], run.manifest.rules_version
    if world["machines"] == 1 or world["alone"]:
        return None
    params = run.manifest.params | {"world": world | {"alone": True}}
    wanted = _deciding(params)
    for stored in run.neighbours():
        is_alike = (stored.manifest.study, stored.manifest.rules_version) == (VENDING.name, rules)
        if is_alike and _deciding(stored.manifest.params) == wanted:
            return stored
    if control := run.recomputed({"world.alone": True}):
        return control
    settings = VendingParams.model_validate(params).model_dump(mode="json", exclude_defaults=True)
    assignments = (shlex.quote(f"{key}={json.dumps(value)}") for key, value in settings.items())
    release = "" if rules == VENDING.rules_version else f"  # with simlib {run.manifest.simlib_version}"
    return command(f"run --set {' --set '.join(assignments)}", run.outputs) + release


def _deciding(params: Mapping[str, Any]) -> dict[str, Any]:
    """The params without those that can only pause a run or change its speed."""
    checked = VendingParams.model_validate(params)  # a setting that is newer than the run has its default
    return checked.model_dump(
        mode="json", exclude={"concurrency": True, "limits": {"tokens", "cost_usd", "wall_minutes"}}
    )
