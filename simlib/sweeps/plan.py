"""From a sweep file to its settings and runs, all of them checked."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

from simlib.agents.players import OUTSIDE_PLAYERS
from simlib.core.errors import InputError
from simlib.environments.params import RunParams
from simlib.environments.study import Baselines
from simlib.environments.sweep_study import Contrast
from simlib.models.settings import CONNECTION_FIELDS
from simlib.runs.checks import check_params, require_known_cost
from simlib.runs.create import run_exists, store_run
from simlib.runs.earlier import EarlierRuns, Place
from simlib.runs.identity import Identity, changed_keys, digest_of, identity, rules_digest
from simlib.runs.layers import dotted, merged, overlaid, without
from simlib.runs.params import load_params
from simlib.runs.servers import OtherServer, label_for, other_servers, which_is_meant
from simlib.store.folder import Folder
from simlib.store.journal import Recording, digest
from simlib.sweeps.labels import labels
from simlib.sweeps.settings import SweepSettings
from simlib.sweeps.start import start_of

# Beyond this many values of one key, each is compared with the first alone.
_ALL_PAIRS_UP_TO = 6
_SHARED_WITH_A_START = ("tools", "prompts")


@dataclass(eq=False)
class Setting:
    """One combination of the grid's values, or a baseline."""

    params: RunParams
    made_with: Recording
    """The start of its runs' journals: data files, wording, plug-ins and any shared days."""
    place: tuple[int | None, ...] | None = None
    """The index of its value for each key of the grid; None for a baseline that was added."""
    baseline: "Setting | None" = None
    label: str = ""
    run_ids: dict[Place, str] = field(default_factory=dict)

    @cached_property
    def identity(self) -> Identity:
        return identity(self.params, self.made_with)

    @cached_property
    def fingerprint(self) -> str:
        return digest_of(self.identity)

    @cached_property
    def is_paid(self) -> bool:
        return bool(self.params.models())

    def run_id(self, seed: int, repeat: int = 1) -> str:
        return self.run_ids[seed, repeat]


@dataclass(frozen=True)
class PlannedRun:
    run_id: str
    setting: Setting
    seed: int
    repeat: int

    @property
    def params(self) -> RunParams:
        return self.setting.params.model_copy(update={"seed": self.seed})

    @property
    def recording(self) -> Recording:
        """With the files that its id was made from, whatever has been edited since."""
        made_with = self.setting.made_with
        settings = {day: values | {"seed": self.seed} for day, values in made_with.settings.items()}
        return replace(made_with, settings=settings)

    def store(self, outputs: Folder) -> None:
        if not run_exists(outputs, self.run_id):
            store_run(outputs, self.run_id, self.params, self.recording)


class Plan:
    def __init__(self, sweep: SweepSettings, outputs: Folder, stored: Mapping[str, Recording] | None = None) -> None:
        """For a report, `stored` has what each setting was run with, by `setting_key`, in place of today's files."""
        self.sweep, self._stored = sweep, stored or {}
        self.start = start_of(sweep, outputs)
        self.start_day = self.start.day if self.start else 0
        self.settings = self._grid_settings()
        self.study = self.settings[0].params.definition
        self.seeds = sweep.seeds or [self.settings[0].params.seed]
        self._label_settings()  # baselines are then added in the order of the labels, not of the grid
        if sweep.baselines and self.study.baselines:
            self._add_baselines(self.study.baselines)
        self._label_settings()
        for setting in self.settings:
            require_known_cost(sweep.budget.limits, setting.params.models(), "budget")
        self.earlier = EarlierRuns(outputs, self.settings[0].params)
        self._find_runs()
        # World by world, so that a sweep that is cut short still has pairs to compare.
        self.runs = [
            PlannedRun(setting.run_id(seed, repeat), setting, seed, repeat)
            for repeat, seed, setting in product(range(1, sweep.repeats + 1), self.seeds, self.settings)
            if repeat == 1 or setting.place is not None
        ]
        self.paid_runs = [run for run in self.runs if run.setting.is_paid]

    @cached_property
    def boards(self) -> dict[str, int]:
        """A number for each setting's label; equal numbers are ranked together."""
        numbers: dict[str, int] = {}
        return {s.label: numbers.setdefault(self._rules(s), len(numbers) + 1) for s in self.settings}

    def contrasts(self) -> list[Contrast]:
        """Settings that differ in one key of the grid, and each setting with its baseline."""
        sizes = [len(values) for values in self.sweep.grid.values()]
        pairs = []
        for second, first in combinations([s for s in self.settings if s.place is not None], 2):
            places = zip(first.place or (), second.place or (), sizes, strict=True)
            moves = [(b, size) for a, b, size in places if a != b and None not in (a, b)]
            if len(moves) == 1 and (moves[0][0] == 0 or moves[0][1] <= _ALL_PAIRS_UP_TO):
                pairs.append((first, second))
        for setting in self.settings:
            if (baseline := setting.baseline) and baseline is not setting and (baseline, setting) not in pairs:
                pairs.append((setting, baseline))
        return [Contrast(a.label, b.label, tuple(changed_keys(a.params, b.params))) for a, b in dict.fromkeys(pairs)]

    @cached_property
    def other_servers(self) -> list[OtherServer]:
        """The stored runs that would be its own, had their models not answered from other addresses."""
        found = (other_servers(self.earlier, s.params, s.identity, s.run_ids.values()) for s in self.settings)
        return [other for others in found for other in others]

    def server_question(self) -> str | None:
        if not (others := self.other_servers):
            return None
        key, label = others[0].key, label_for(others[0].model)
        how = f"add --set {shlex.quote(f'{key}.label={label}')} (in Python, set {key}.label)"
        if any(f"{key}.".startswith(f"{varied}.") or varied == f"{key}.label" for varied in self.sweep.grid):
            how = f'in the grid, give that model `label: "{label}"`'
        return which_is_meant(others, "add --moved (in Python or a notebook, moved=True)", how)

    def _find_runs(self) -> None:
        settings = {setting.fingerprint: setting for setting in self.settings}
        places = list(product(self.seeds, range(1, self.sweep.repeats + 1)))
        found = self.earlier.run_ids({key: (s.params, s.identity) for key, s in settings.items()}, places)
        for (fingerprint, place), run_id in found.items():
            settings[fingerprint].run_ids[place] = run_id

    def _label_settings(self) -> None:
        grid = self.sweep.grid
        keys = {name for key, values in grid.items() for value in values for name in dotted({key: value})}
        in_grid = [setting for setting in self.settings if setting.place is not None]
        for setting, label in zip(in_grid, labels([s.params for s in in_grid], keys, grid), strict=True):
            setting.label = label
        baselines = [setting for setting in self.settings if any(setting is s.baseline for s in self.settings)]
        for setting, label in zip(baselines, labels([s.params for s in baselines], keys, ()), strict=True):
            if setting.place is None:
                is_taken = any(label == other.label for other in in_grid)
                setting.label = label + " | default settings" * is_taken
        counts = Counter(setting.label for setting in self.settings)
        for setting in self.settings:
            setting.label += f" | {setting.fingerprint[:6]}" * (counts[setting.label] > 1)

    def _rules(self, setting: Setting) -> str:
        untreated = self.study.baselines.untreated if self.study.baselines else {}
        return rules_digest(load_params(setting.params, untreated), setting.made_with)

    def _made_with(self, params: RunParams, files: dict[str, Any] | None = None) -> Recording:
        stored = self._stored.get(setting_key(params))
        return self.start.followed_by(params, stored) if self.start else stored or check_params(params, files)

    def _grid_settings(self) -> list[Setting]:
        sweep, start = self.sweep, self.start
        settings: dict[str, Setting] = {}
        for place in dict.fromkeys(_places(sweep)):
            choice = _choice(sweep, place)
            try:
                params = load_params(_laid_over(start.base if start else sweep.base, choice))
                for setup in params.contestants():
                    if setup.model is None and setup.player in OUTSIDE_PLAYERS:
                        raise InputError(f"player cannot be {setup.player}: a sweep has nobody to make its moves.")
                if start:
                    start.check_setting(params)
                setting = Setting(params, self._made_with(params), place)
            except InputError as error:
                keys = f" with grid keys {', '.join(choice)}" if choice else ""
                raise InputError(f"In base{keys}: {error}") from None
            if (twin := settings.setdefault(setting.fingerprint, setting)) is not setting:
                key = next(key for key, a, b in zip(sweep.grid, place, twin.place or (), strict=True) if a != b)
                raise InputError(_same_runs(key, twin.params, params))
        return list(settings.values())

    def _add_baselines(self, design: Baselines) -> None:
        # A setting that the grid has already serves as the baseline, and is not run twice.
        known = {setting.fingerprint: setting for setting in self.settings}
        for setting in sorted(self.settings, key=lambda setting: (setting.label, setting.fingerprint)):
            changes = without(design.of(setting.params), _SHARED_WITH_A_START if self.start else ())
            if (params := load_params(setting.params, changes)).models():  # such a world has no free baseline
                continue
            baseline = Setting(params, self._made_with(params, setting.made_with.files))
            setting.baseline = known.setdefault(baseline.fingerprint, baseline)
            if setting.baseline is baseline:
                baseline.baseline = baseline
                self.settings.append(baseline)


def setting_key(params: RunParams) -> str:
    return digest(params.model_dump_json().encode())


def _same_runs(key: str, first: RunParams, second: RunParams) -> str:
    problem = f"grid: two values of {key} give the same runs. Limits and connection settings do not tell runs apart."
    for path, model in second.models().items():
        if (url := first.models()[path].url) != model.url:
            blocks = f'[{{base_url: "{url}"}}, {{base_url: "{model.url}", label: "{label_for(model)}"}}]'
            return (
                f"{problem}\nTo compare two servers, give one a label, and leave any that has stored runs as it is. "
                f"In the grid, with each block's name, key and prices if it has its own:\n  {path}: {blocks}"
            )
    return problem


def _places(sweep: SweepSettings) -> Iterator[tuple[int | None, ...]]:
    """A key inside a block that is null, such as the temperature of no model, has no value to take."""
    for place in product(*(range(len(values)) for values in sweep.grid.values())):
        nulls = tuple(f"{key}." for key, value in _choice(sweep, place).items() if value is None)
        yield tuple(None if key.startswith(nulls) else index for key, index in zip(sweep.grid, place, strict=True))


def _choice(sweep: SweepSettings, place: tuple[int | None, ...]) -> dict[str, Any]:
    return {key: values[at] for (key, values), at in zip(sweep.grid.items(), place, strict=True) if at is not None}


def _laid_over(base: Mapping[str, Any], choice: Mapping[str, Any]) -> dict[str, Any]:
    values = merged({}, base)
    for depth in sorted({key.count(".") for key in choice}):  # a block first, then the keys inside it
        layer = {key: value for key, value in choice.items() if key.count(".") == depth}
        # A block with its own address is a whole model, and takes no connection setting from the one in base.
        blocks = {key: value for key, value in layer.items() if isinstance(value, Mapping)}
        moved = [name.removesuffix("base_url") for name in dotted(blocks) if name.endswith("model.base_url")]
        values = overlaid(without(values, [path + name for path in moved for name in CONNECTION_FIELDS]), layer)
    return values
