"""A new run that shares the past of another."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from simlib.core.errors import InputError
from simlib.environments.params import RunParams
from simlib.runs.checks import check_ready, check_stored_keys, diverged
from simlib.runs.create import new_run_id, store_run
from simlib.runs.engine import Engine, replay_journal
from simlib.runs.identity import changed_keys
from simlib.runs.layers import dotted, merged
from simlib.runs.params import with_study_of
from simlib.runs.plugins import described, is_moved_code, load_code
from simlib.runs.stored import stored_params
from simlib.store.folder import Folder
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest


def create_fork(parent: Folder, outputs: Folder, day: int, changes: Mapping[str, Any]) -> tuple[Folder, RunParams]:
    manifest, whole = Manifest.read(parent), Recording.read(parent)
    if day < 0:
        raise InputError("--day must be 0 or more.")
    before = whole.settings[max(first for first in whole.settings if first <= day + 1)]
    params = _fork_params(manifest, before, changes)
    past, engine = _shared_past(parent, whole, day, params)
    engine.simulation.configure(params)
    load_code(params)
    check_stored_keys(params, changes)
    check_ready(params)
    past.settings[day + 1], past.plugins = params.model_dump(mode="json"), described(params, past.plugins)
    return store_run(outputs, new_run_id(params.definition.name), params, past), params


def past_through(parent: Folder, whole: Recording, day: int) -> Recording:
    starts = [start for start in whole.header.get("starts", ()) if start[0] <= day]
    return replace(whole.through(day), header={"starts": starts, "parent_run_id": parent.name, "fork_day": day})


def forbidden_changes(before: RunParams, after: RunParams, allowed: Iterable[str]) -> list[str]:
    """The changed settings that are in none of the `allowed` sections."""
    sections = tuple(f"{section}." for section in allowed)
    return [
        key
        for key in changed_keys(before, after)
        if not (f"{key}.".startswith(sections) or is_moved_code(key, before, after))
    ]


def _shared_past(parent: Folder, whole: Recording, day: int, params: RunParams) -> tuple[Recording, Engine]:
    """The journal to the end of a day, and an engine that has replayed it."""
    recording = past_through(parent, whole, day)
    if not day:
        return recording, Engine(recording, params)
    if day <= whole.last_day:
        # If the days so far are the same under the fork's own end, it is as if the run had had that end all along.
        end = {"days": params.days, "limits.messages": params.limits.messages}
        same_end = replace(recording, settings={first: merged(old, end) for first, old in recording.settings.items()})
        for past in [recording] if same_end.settings == recording.settings else [same_end, recording]:
            engine, found = replay_journal(past, params, complete=True)
            if engine.days_done == day and not found:
                return past, engine
        if found and (engine.days_done == day or day < whole.last_day):
            raise diverged(parent, found)
    last = min(Manifest.read(parent).day, day - 1)
    raise InputError(f"{parent.name} has not completed day {day}. Its last complete day is {last}.")


def _fork_params(manifest: Manifest, stored: Mapping[str, Any], changes: Mapping[str, Any]) -> RunParams:
    given = dotted(changes)
    if "player" in given and not any(key.startswith("model") for key in given):
        given["model"] = None
    if "player" in given:
        given.setdefault("scaffold", None)
    after = stored_params(manifest, stored, given)
    before = with_study_of(after, stored)
    for key in forbidden_changes(before, after, before.FORKABLE):
        raise InputError(f"A fork cannot change {key}. It can change: {', '.join(before.FORKABLE)}.")
    return after
