"""The days that all the settings of a sweep share, before each takes over.

They are played once, under settings that the grid has no say in, so runs on one seed start from the very same world.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from simlib.core.errors import InputError
from simlib.environments.params import RunParams
from simlib.environments.registry import STUDIES
from simlib.environments.study import Simulation
from simlib.models.settings import CONNECTION_FIELDS
from simlib.runs.checks import check_params
from simlib.runs.engine import Engine
from simlib.runs.fork import forbidden_changes, past_through, shared_past
from simlib.runs.identity import digest_of, essence
from simlib.runs.layers import flattened, merged, overlaid, without
from simlib.runs.params import load_params
from simlib.runs.plugins import MEMORY_SLOT, described
from simlib.runs.results import load
from simlib.runs.stored import stored_params
from simlib.store.folder import Folder
from simlib.store.journal import InputMissing, Recording, digest
from simlib.sweeps.settings import SweepSettings

# A script that makes a start plays as it does by default.
_OF_THE_SUCCESSOR = ("model", "agents", "hint", "scaffold", "probes", "context", "memory.stores")


class Start(ABC):
    day: int
    """The last day that is shared."""
    base: Mapping[str, Any]
    """What the grid is laid over."""
    before: RunParams
    """The settings on that day."""
    parent_run_id: str | None = None
    files: dict[str, Any] | None = None
    _settings: dict[int, dict[str, Any]]
    _starts: list[Any]

    @property
    @abstractmethod
    def _past(self) -> Recording: ...

    @abstractmethod
    def _played(self, params: RunParams, recording: Recording) -> Engine | None:
        """An engine at the end of the shared days, if they can be played here."""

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
            then = dict(flattened(self.before.model_dump(mode="json"))).get(key)
            raise InputError(
                f"{key} cannot change at a start, where it is {str(then)[:200]}. Give it one value, in base"
                f"{', which is that of the run' if self.parent_run_id else ''}. These can change: {', '.join(allowed)}."
            )

    def check_is_going(self, params: RunParams, recording: Recording) -> None:
        """Raise an InputError unless there is still something to take over on this seed."""
        if engine := self._played(params, recording):
            engine.simulation.configure(params)
            if reason := engine.end_reason or engine.simulation.end_reason(self.day):
                raise InputError(
                    f"start: on seed {params.seed} the run has ended by day {self.day} ({reason}), so there is "
                    "nothing to take over. Start earlier, or from another player."
                )

    def continued(self, params: RunParams, alone: Recording) -> Recording:
        """The shared days and then `params`, which make `alone` when they play from day 1."""
        past = self._past
        for slot, store in alone.plugins.items():
            is_new = slot.startswith(MEMORY_SLOT) and past.plugins.get(slot, {}).get("path") != store["path"]
            if is_new and (slot in past.plugins or past.wording["tools"].keys() & set(store["tools"])):
                raise InputError(
                    f"memory.stores: {store['path']} has the place in the list, or a tool's name, of a store that "
                    "the predecessor had. Keep an inherited store in its place, and give a new one its own."
                )
        wording = {part: alone.wording[part] | past.wording[part] for part in alone.wording}
        plugins = described(params, alone.plugins | past.plugins)
        return self.with_timeline(params, Recording(files=past.files, wording=wording, plugins=plugins))

    def with_timeline(self, params: RunParams, made_with: Recording) -> Recording:
        settings = self._settings | {self.day + 1: params.model_dump(mode="json")}
        return replace(made_with, settings=settings, header={"starts": self._starts})

    @property
    def inputs(self) -> dict[Any, Any]:
        """The replies that each run inherits."""
        return {}


class ScriptedStart(Start):
    """Each run's own journal holds the script's days, so a worker needs nothing else."""

    def __init__(self, base: Mapping[str, Any], player: str, day: int) -> None:
        self.base, self.day = base, day
        try:
            self.before = load_params(without(merged({}, base), _OF_THE_SUCCESSOR), {"player": player})
        except InputError as error:
            raise InputError(f"In base with start.player: {error}") from None
        if self.before.days <= day:  # the grid may give the days
            self.before = load_params(self.before, {"days": day + 1})
        if not self.before.is_scripted:
            raise InputError(f"start.player cannot be {player}: it takes a scripted player.")
        for key in self.before.models():
            raise InputError(
                f"start.player would pay {key} for the first {day} days of every run. Make one run, and use start.run."
            )
        self._settings = {1: self.before.model_dump(mode="json")}
        self._starts = [[day, digest_of(essence(self.before))]]

    @cached_property
    def _past(self) -> Recording:
        return check_params(self.before)

    def _played(self, params: RunParams, recording: Recording) -> Engine | None:
        engine = Engine(recording, params)
        with suppress(InputMissing):  # the script has searched a vector store, which only a stored run can
            while engine.days_done < self.day and engine.play_day():
                pass
            return engine
        return None


class StoredStart(Start):
    def __init__(self, base: Mapping[str, Any], outputs: Folder, run_id: str, day: int) -> None:
        run = load(run_id, outputs=outputs)
        manifest, self._folder, self.day, self.parent_run_id = run.manifest, run.folder, day, run_id
        if day > manifest.day:
            raise InputError(f"start.day is {day}, but the last complete day of {run_id} is {manifest.day}.")
        self._whole = Recording.read(run.folder)
        self._settings, self.files = self._past.settings, self._past.files
        values, study = self._settings[max(self._settings)], {"study": base["study"]} if "study" in base else {}
        if study.get("study", manifest.study) in STUDIES.keys() - {manifest.study}:
            raise InputError(f"start.run is of the {manifest.study} study, and base of {base['study']}.")
        self.before = stored_params(manifest, values, study, with_code=False)
        # Only its world is inherited. Code, addresses and keys are for the user to name.
        world = {key: values[key] for key in self.before.rules().keys() - {"study", "limits"} if key in values}
        world = without(world, self.before.models()) | ({"study": manifest.study} if manifest.study in STUDIES else {})
        self.base = overlaid(world, base) | {"seed": manifest.seed}
        earlier = [start for start in self._past.header["starts"] if start[0] < day]
        self._starts = [*earlier, [day, digest(*sorted(self._past.rows))]]

    @cached_property
    def _past(self) -> Recording:
        return past_through(self._whole, self.day)

    @cached_property
    def inputs(self) -> dict[Any, Any]:
        return {key: entry | {"inherited": True} for key, entry in self._past.inputs.items()}

    def _played(self, params: RunParams, recording: Recording) -> Engine:
        whole = replace(self._whole, wording=recording.wording, plugins=recording.plugins)
        return shared_past(self._folder, whole, self.day, params)[1]


def start_of(sweep: SweepSettings, outputs: Folder) -> Start | None:
    if (start := sweep.start) is None:
        return None
    if start.run is None:
        return ScriptedStart(sweep.base, str(start.player), start.day)
    stored = StoredStart(sweep.base, outputs, start.run, start.day)
    if sweep.seeds not in (None, [seed := stored.before.seed]):
        raise InputError(f"seeds: {start.run} has the one world of seed {seed}. Leave seeds out, and use repeats.")
    return stored
