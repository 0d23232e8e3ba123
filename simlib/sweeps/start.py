"""The days that all the settings of a sweep share, before each takes over.

They are played once, under settings that the grid has no say in, so runs on one seed start from the very same world.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from simlib.core.errors import InputError
from simlib.environments.params import RunParams
from simlib.environments.registry import STUDIES
from simlib.environments.study import Simulation
from simlib.models.settings import CONNECTION_FIELDS
from simlib.runs.checks import check_params, diverged
from simlib.runs.engine import replay_journal
from simlib.runs.fork import forbidden_changes, past_through
from simlib.runs.identity import digest_of, essence
from simlib.runs.layers import dotted, merged, overlaid, without
from simlib.runs.params import load_params
from simlib.runs.plugins import MEMORY_SLOT, described
from simlib.runs.results import Run, load
from simlib.runs.stored import stored_params
from simlib.store.folder import Folder
from simlib.store.journal import Recording, digest
from simlib.sweeps.settings import SweepSettings

# A script that makes a start plays as it does by default.
_OF_THE_SUCCESSOR = ("model", "agents", "hint", "scaffold", "probes", "context", "memory.stores")


@dataclass
class Start:
    base: Mapping[str, Any]
    """What the grid is laid over."""
    before: RunParams
    """The settings on the last day that is shared."""
    past: Recording
    """A script's has settings alone: each run plays those days itself, so a worker needs nothing else."""
    parent: Folder | None = None

    @property
    def day(self) -> int:
        return self.past.last_day

    def check_setting(self, params: RunParams) -> None:
        """Raise an InputError unless a player with these settings can take over."""
        study = params.definition
        if study.simulation.present_state is Simulation.present_state:
            raise InputError(f"start: the {study.name} study has no `present_state` to tell a player that takes over.")
        if params.days <= self.day:
            raise InputError(f"days is the run's last day, so it must be above start.day ({self.day}).")
        if params.limits.messages:
            raise InputError("limits.messages cannot go with a start, since it would count the predecessor's messages.")
        allowed = (*params.FORKABLE, *params.AT_A_START)
        harmless = [f"{key}.{name}" for key in params.models() for name in CONNECTION_FIELDS]
        harmless += ["prompts"] if params.prompts is None else []  # the shared days keep their wording in any case
        for key in forbidden_changes(self.before, params, (*allowed, *harmless)):
            raise InputError(
                f"{key} cannot change at a start, where it is {dotted(self.before).get(key)!s:.200}. "
                f"Give it one value, in base{', which is that of the run' if self.parent else ''}. "
                f"These can change: {', '.join(allowed)}."
            )

    def check_is_going(self, params: RunParams, recording: Recording) -> None:
        """Raise an InputError unless there is still something to take over on this seed."""
        engine, found = replay_journal(recording, params, complete=True)
        if found and self.parent:
            raise diverged(self.parent, found)
        # A script that searches a vector store stops short here, since only a stored run can.
        if engine.end_reason or engine.days_done == self.day:
            engine.simulation.configure(params)
            if reason := engine.end_reason or engine.simulation.end_reason(self.day):
                raise InputError(
                    f"start: on seed {params.seed} the run has ended by day {self.day} ({reason}), so there is "
                    "nothing to take over. Start earlier, or from another player."
                )

    def followed_by(self, params: RunParams, stored: Recording | None) -> Recording:
        """The shared days and then `params`. For a report, `stored` has the files that they were run with."""
        own = stored or self._made_with(params)
        settings = self.past.settings | {self.day + 1: params.model_dump(mode="json")}
        return replace(self.past, settings=settings, files=own.files, wording=own.wording, plugins=own.plugins)

    @cached_property
    def _predecessors(self) -> Recording:
        return self.past if self.parent else check_params(self.before)

    def _made_with(self, params: RunParams) -> Recording:
        past = self._predecessors
        alone = check_params(params, past.files)
        for slot, store in alone.plugins.items():
            is_new = slot.startswith(MEMORY_SLOT) and past.plugins.get(slot, {}).get("path") != store["path"]
            if is_new and (slot in past.plugins or past.wording["tools"].keys() & set(store["tools"])):
                raise InputError(
                    f"memory.stores: {store['path']} has the place in the list, or a tool's name, of a store that "
                    "the predecessor had. Keep an inherited store in its place, and give a new one its own."
                )
        wording = {part: alone.wording[part] | past.wording[part] for part in alone.wording}
        return Recording(files=past.files, wording=wording, plugins=described(params, alone.plugins | past.plugins))


def start_of(sweep: SweepSettings, outputs: Folder) -> Start | None:
    if (start := sweep.start) is None:
        return None
    if start.run is None:
        return _scripted_start(sweep.base, str(start.player), start.day)
    stored = _stored_start(sweep.base, load(start.run, outputs=outputs), start.day)
    if sweep.seeds not in (None, [seed := stored.before.seed]):
        raise InputError(f"seeds: {start.run} has the one world of seed {seed}. Leave seeds out, and use repeats.")
    return stored


def _scripted_start(base: Mapping[str, Any], player: str, day: int) -> Start:
    try:
        before = load_params(without(merged({}, base), _OF_THE_SUCCESSOR), {"player": player})
    except InputError as error:
        raise InputError(f"In base with start.player: {error}") from None
    if before.days <= day:  # the grid may give the days
        before = load_params(before, {"days": day + 1})
    if not before.is_scripted:
        raise InputError(f"start.player cannot be {player}: it takes a scripted player.")
    for key in before.models():
        raise InputError(
            f"start.player would pay {key} for the first {day} days of every run. Make one run, and use start.run."
        )
    header = {"starts": [[day, digest_of(essence(before))]], "parent_run_id": None, "fork_day": day}
    return Start(base, before, Recording(settings={1: before.model_dump(mode="json")}, header=header, last_day=day))


def _stored_start(base: Mapping[str, Any], run: Run, day: int) -> Start:
    if day > (manifest := run.manifest).day:
        raise InputError(f"start.day is {day}, but the last complete day of {run.run_id} is {manifest.day}.")
    past = past_through(run.folder, Recording.read(run.folder), day)
    values, study = past.settings[max(past.settings)], {"study": base["study"]} if "study" in base else {}
    if study.get("study", manifest.study) in STUDIES.keys() - {manifest.study}:
        raise InputError(f"start.run is of the {manifest.study} study, and base of {base['study']}.")
    before = stored_params(manifest, values, study, with_code=False)
    # Only its world is inherited. Code, addresses and keys are for the user to name.
    world = {key: values[key] for key in before.rules().keys() - {"study", "limits"} if key in values}
    world = without(world, before.models()) | ({"study": manifest.study} if manifest.study in STUDIES else {})
    earlier = [start for start in past.header["starts"] if start[0] < day]
    past.header["starts"] = [*earlier, [day, digest(*sorted(past.rows))]]
    return Start(overlaid(world, base) | {"seed": manifest.seed}, before, past, run.folder)
