"""A new run that shares the past of another."""

from collections.abc import Mapping
from typing import Any

from simlib.core.errors import InputError
from simlib.environments.params import RunParams
from simlib.runs.checks import check_ready, check_stored_keys, diverged
from simlib.runs.create import new_run_id, store_run
from simlib.runs.engine import Engine, replay_journal
from simlib.runs.identity import changed_keys
from simlib.runs.layers import flattened
from simlib.runs.params import load_params
from simlib.runs.plugins import described, is_moved_code, load_code
from simlib.runs.stored import stored_params
from simlib.store.folder import Folder
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest


def create_fork(parent: Folder, outputs: Folder, day: int, changes: Mapping[str, Any]) -> tuple[Folder, RunParams]:
    params, recording = plan_fork(parent, day, changes)
    check_stored_keys(params, changes)
    check_ready(params)
    lineage = {"parent_run_id": parent.name, "fork_day": day}
    return store_run(outputs, new_run_id(params.definition.name), params, recording, **lineage), params


def plan_fork(parent: Folder, day: int, changes: Mapping[str, Any]) -> tuple[RunParams, Recording]:
    """The settings and the inherited journal of a fork."""
    manifest, whole = Manifest.read(parent), Recording.read(parent)
    if day < 0:
        raise InputError("--day must be 0 or more.")
    before = whole.settings[max(first for first in whole.settings if first <= day + 1)]
    params = _fork_params(manifest, before, changes)
    recording = whole.through(day)
    engine, found = (
        replay_journal(recording, params, complete=True)
        if day and day <= whole.last_day
        else (Engine(recording, params), {})
    )
    if engine.days_done < day and (day >= whole.last_day or not found):
        last = min(Manifest.read(parent).day, day - 1)
        raise InputError(f"--day {day}: {parent.name} has not completed that day. Its last complete day is {last}.")
    if found:
        raise diverged(parent, found)
    engine.simulation.configure(params)
    load_code(params)
    recording.plugins = described(params, recording.plugins)
    recording.settings[day + 1] = params.model_dump(mode="json")
    recording.inputs = {key: entry | {"inherited": True} for key, entry in recording.inputs.items()}
    return params, recording


def _fork_params(manifest: Manifest, stored: Mapping[str, Any], changes: Mapping[str, Any]) -> RunParams:
    given = dict(flattened(changes))
    if "player" in given and not any(key.startswith("model") for key in given):
        given["model"] = None
    if "player" in given:
        given.setdefault("scaffold", None)
    after = stored_params(manifest, stored, given)
    before = load_params({**stored, "study": after.study}, code=after.sources)
    for key in changed_keys(before, after):
        if not is_moved_code(key, before, after) and not any(
            f"{key}.".startswith(f"{allowed}.") for allowed in before.FORKABLE
        ):
            raise InputError(f"A fork cannot change {key}. It can change: {', '.join(before.FORKABLE)}.")
    return after
