"""The control of an Arena run: the same agents, each alone."""

import json
import shlex
import shutil
import tempfile
import weakref
from typing import Any

from simlib import api
from simlib.display.summary import command
from simlib.layers import merged
from simlib.params import load_params
from simlib.results import Run, warehouse
from simlib.studies import STUDIES


def alone_control(run: Run) -> Run | str | None:
    """A stored control; for scripts, one that is computed and not kept; else the command that makes it.

    None outside the Arena.
    """
    world = run.params["world"]
    if world["machines"] == 1 or world["alone"]:
        return None
    params = load_params(run.params, {"world.alone": True})
    wanted, rules = _deciding(params.model_dump(mode="json")), run.manifest.rules_version
    for stored in reversed(warehouse(run.outputs).manifests()):
        is_alike = (stored.study, stored.rules_version, stored.status) == (params.study, rules, "finished")
        if is_alike and not stored.parent_run_id and _deciding(stored.params) == wanted:
            return Run(run.outputs, stored.run_id)
    has_todays_rules = rules == STUDIES[params.study].rules_version
    if has_todays_rules and run.manifest.scripted and not params.models():
        scratch = tempfile.mkdtemp()
        control = api.run(params, outputs=scratch, run_id="the-same-scripts-alone", progress=False)
        weakref.finalize(control, shutil.rmtree, scratch, ignore_errors=True)
        return control
    settings = params.model_dump(mode="json", exclude_defaults=True)
    assignments = (shlex.quote(f"{key}={json.dumps(value)}") for key, value in settings.items())
    release = "" if has_todays_rules else f"  # with simlib {run.manifest.simlib_version}"
    return command(f"run --set {' --set '.join(assignments)}", run.outputs) + release


def _deciding(params: dict[str, Any]) -> dict[str, Any]:
    """The params without those that can only pause a run or change its speed."""
    values = load_params(params).model_dump(mode="json")  # a setting that is newer than the run has its default
    return merged(values, {"concurrency": None, "limits": dict.fromkeys(("tokens", "cost_usd", "wall_minutes"))})
