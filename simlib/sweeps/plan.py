"""From a sweep file to its settings and runs, all of them checked."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

from simlib.agents.players import OUTSIDE_PLAYERS
from simlib.core.errors import InputError
from simlib.core.loading import is_import_path
from simlib.environments.params import RunParams
from simlib.environments.study import Baselines
from simlib.environments.sweep_study import Contrast
from simlib.models.settings import CONNECTION_FIELDS
from simlib.runs.checks import check_params
from simlib.runs.create import run_exists, store_run
from simlib.runs.identity import changed_keys, fingerprint, rules_digest, run_id_of
from simlib.runs.layers import flattened, merged, overlaid
from simlib.runs.params import load_params
from simlib.runs.results import warehouse
from simlib.store.folder import Folder
from simlib.store.journal import Recording, digest
from simlib.store.manifest import Manifest
from simlib.sweeps.edited_code import EarlierRuns
from simlib.sweeps.settings import SweepSettings

# Beyond this many values of one key, each is compared with the first alone.
_ALL_PAIRS_UP_TO = 6


@dataclass(eq=False)
class Setting:
    """One combination of the grid's values, or a baseline."""

    label: str
    params: RunParams
    made_with: Recording
    """Its data files, wording and plug-ins."""
    place: tuple[int | None, ...] | None = None
    """The index of its value for each key of the grid; None for a baseline that was added."""
    baselines: list["Setting"] = field(default_factory=list)
    mended: dict[tuple[int, int], str] = field(default_factory=dict)
    """By seed and repeat, the runs that an earlier version of its code failed. They keep their ids."""

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.params, self.made_with)

    def run_id(self, seed: int, repeat: int = 1) -> str:
        return self.mended.get((seed, repeat)) or run_id_of(self.params.definition.name, self.fingerprint, seed, repeat)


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
    def start(self) -> Recording:
        """With the files that its id was made from, whatever has been edited since."""
        return replace(self.setting.made_with, settings={1: self.params.model_dump(mode="json")})


class Plan:
    def __init__(self, sweep: SweepSettings, outputs: Folder, stored: Mapping[str, Recording] | None = None) -> None:
        """For a report, `stored` has what each setting was run with, by `setting_key`, in place of today's files."""
        self.sweep, self._stored = sweep, stored or {}
        self.settings = _grid_settings(sweep, self._made_with)
        self.study = self.settings[0].params.definition
        self.seeds = sweep.seeds or [self.settings[0].params.seed]
        if sweep.baselines and self.study.baselines:
            self._add_baselines(self.study.baselines)
        _number_equal_labels(self.settings)
        _check_budget(sweep, self.settings)
        self.outdated: list[Manifest] = []
        """Its runs from before an edit of their code, which are not counted."""
        self._take_up_mended_runs(outputs)
        # World by world, so that a sweep that is cut short still has pairs to compare.
        self.runs = [
            PlannedRun(setting.run_id(seed, repeat), setting, seed, repeat)
            for repeat, seed, setting in product(range(1, sweep.repeats + 1), self.seeds, self.settings)
            if repeat == 1 or setting.place is not None
        ]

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
            if setting.baselines and self.study.baselines and not self.study.baselines.is_one(setting.params):
                pairs += [] if (setting.baselines[0], setting) in pairs else [(setting, setting.baselines[0])]
        return [Contrast(a.label, b.label, tuple(changed_keys(a.params, b.params))) for a, b in dict.fromkeys(pairs)]

    def _take_up_mended_runs(self, outputs: Folder) -> None:
        with_code = [setting for setting in self.settings if setting.made_with.plugins]
        stored = {run.run_id: run for run in warehouse(outputs).manifests()} if with_code else {}
        for setting in with_code:
            earlier = EarlierRuns(setting.params, setting.made_with, stored.values())
            for place in product(self.seeds, range(1, self.sweep.repeats + 1)):
                if setting.run_id(*place) not in stored and (mended := earlier.mended(*place)):
                    setting.mended[place] = mended
                self.outdated += [run for run in earlier.of(*place) if run.run_id != setting.run_id(*place)]

    def _rules(self, setting: Setting) -> str:
        untreated = self.study.baselines.untreated if self.study.baselines else {}
        return rules_digest(load_params(setting.params, untreated), setting.made_with)

    def _made_with(self, params: RunParams, files: dict[str, Any] | None = None) -> Recording:
        return self._stored.get(setting_key(params)) or check_params(params, files)

    def _add_baselines(self, design: Baselines) -> None:
        known: dict[str, Setting] = {}
        # A setting that the grid has already serves as the baseline, and is not run twice.
        for setting in sorted(self.settings, key=lambda setting: not design.is_one(setting.params)):
            for index, changes in enumerate(design.of(setting.params)):
                params = load_params(setting.params, changes)
                if params.models():  # a world that calls a model has no free baseline
                    continue
                baseline = Setting(
                    self._baseline_label(design, setting, params),
                    params,
                    self._made_with(params, setting.made_with.files),
                )
                stands_in = index == 0 and design.is_one(setting.params)
                same = next((s for s in self.settings if s.fingerprint == baseline.fingerprint), None)
                chosen = known.setdefault(baseline.fingerprint, same or (setting if stands_in else baseline))
                setting.baselines.append(chosen)
                if chosen is baseline:
                    self.settings.append(baseline)
        for setting in self.settings:
            if setting.place is None:
                setting.baselines = next(s.baselines[s.baselines.index(setting) :] for s in self.settings
                                         if setting in s.baselines)  # fmt: skip

    def _baseline_label(self, design: Baselines, setting: Setting, params: RunParams) -> str:
        changed = changed_keys(setting.params, params)
        blanked = [key for changes in design.of(setting.params) for key in changes]
        kept = {
            key: value
            for key, value in _choice(self.sweep, setting.place or ()).items()
            if not any(f"{key}.".startswith(f"{other}.") for other in blanked)
        }
        return _label(params, kept | ({"limits.messages": None} if "limits.messages" in changed else {}))


def store_planned(outputs: Folder, run: PlannedRun) -> None:
    if not run_exists(outputs, run.run_id):
        store_run(outputs, run.run_id, run.params, run.start)


def setting_key(params: RunParams) -> str:
    return digest(params.model_dump_json().encode())


def _grid_settings(sweep: SweepSettings, made_with: Callable[[RunParams], Recording]) -> list[Setting]:
    settings: dict[str, Setting] = {}
    for place in dict.fromkeys(_places(sweep)):
        choice = _choice(sweep, place)
        try:
            params = load_params(_laid_over(sweep.base, choice))
            _refuse_outside_players(params)
            setting = Setting(_label(params, choice), params, made_with(params), place)
        except InputError as error:
            raise InputError(f"In base{' with grid keys ' + ', '.join(choice) if choice else ''}: {error}") from None
        if (twin := settings.setdefault(setting.fingerprint, setting)) is not setting:
            key = next(key for key, a, b in zip(sweep.grid, place, twin.place or (), strict=True) if a != b)
            raise InputError(
                f"grid: two values of {key} give the same runs. Limits and connection settings do not tell runs apart."
            )
    return list(settings.values())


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
        moved = [name.removesuffix("base_url") for name, _ in flattened(blocks) if name.endswith("model.base_url")]
        values = overlaid(
            _without(values, tuple(f"{path}{name}." for path in moved for name in CONNECTION_FIELDS)), layer
        )
    return values


def _without(values: Mapping[str, Any], unwanted: tuple[str, ...], prefix: str = "") -> dict[str, Any]:
    return {
        key: _without(value, unwanted, f"{prefix}{key}.") if isinstance(value, Mapping) else value
        for key, value in values.items()
        if f"{prefix}{key}." not in unwanted
    }


def _refuse_outside_players(params: RunParams) -> None:
    for setup in params.contestants():
        if setup.model is None and setup.player in OUTSIDE_PLAYERS:
            raise InputError(f"player cannot be {setup.player}: a sweep has nobody to make its moves.")


def _label(params: RunParams, choice: Mapping[str, Any]) -> str:
    """Who plays, and the grid's values that this does not tell already."""
    told = ("player", "scaffold", "model", "model.name", "probes.model.name")
    values = [
        f"{key.removeprefix('world.')}={_value_text(value)}"
        for key, value in flattened(choice)
        if key not in told and not CONNECTION_FIELDS.intersection(key.split("."))
    ]
    return " | ".join([params.label, *values])


def _value_text(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(_value_text, value)) or "none"
    return "null" if value is None else value.rpartition("/")[2] if is_import_path(value) else str(value)[:40]


def _number_equal_labels(settings: list[Setting]) -> None:
    counts, seen = Counter(setting.label for setting in settings), Counter[str]()
    for setting in settings:
        if counts[setting.label] > 1:
            seen[setting.label] += 1
            setting.label += f" #{seen[setting.label]}"


def _check_budget(sweep: SweepSettings, settings: list[Setting]) -> None:
    for setting in settings if sweep.budget.cost_usd is not None else ():
        for key, model in setting.params.models().items():
            if not model.has_known_cost:
                raise InputError(
                    f"budget.cost_usd cannot be enforced, since the cost of {model.name} is unknown. Set {key}.prices."
                )
