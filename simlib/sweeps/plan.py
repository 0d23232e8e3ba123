"""From a sweep file to its settings and runs, all of them checked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from itertools import combinations, product
from typing import Any

from simlib.agents.players import OUTSIDE_PLAYERS
from simlib.creation import changed_keys, check_params, rules_digest
from simlib.environments.study import RunParams
from simlib.environments.sweep_study import Contrast, SweepDesign
from simlib.errors import InputError
from simlib.identity import fingerprint, run_id_of
from simlib.layers import flattened, merged, overlaid
from simlib.models.settings import CONNECTION_FIELDS
from simlib.params import load_params
from simlib.sweeps.settings import SweepSettings

# Beyond this many values of one key, each is compared with the first alone.
_ALL_PAIRS_UP_TO = 6


@dataclass(eq=False)
class Setting:
    """One combination of the grid's values, or a baseline."""

    label: str
    params: RunParams
    files: Mapping[str, Any]
    place: tuple[int | None, ...] | None = None
    """The index of its value for each key of the grid; None for a baseline that was added."""
    baselines: list["Setting"] = field(default_factory=list)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.params, self.files)

    def run_id(self, seed: int, repeat: int = 1) -> str:
        return run_id_of(self.params.study, self.fingerprint, seed, repeat)


@dataclass(frozen=True)
class PlannedRun:
    run_id: str
    setting: Setting
    seed: int
    repeat: int

    @property
    def params(self) -> RunParams:
        return self.setting.params.model_copy(update={"seed": self.seed})


class Plan:
    def __init__(self, sweep: SweepSettings, files: Sequence[Mapping[str, Any]] = ()) -> None:
        """`files` has the data files of each setting of the grid, if they are not to be read from their paths."""
        self.sweep = sweep
        self.settings = _grid_settings(sweep, files)
        self.study = self.settings[0].params.study
        self.design: SweepDesign = import_module(f"simlib.environments.{self.study}.sweep_design").DESIGN
        self.seeds = sweep.seeds or [self.settings[0].params.seed]
        if sweep.baselines:
            self._add_baselines()
        _number_equal_labels(self.settings)
        _check_budget(sweep, self.settings)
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
            if setting.baselines and not self.design.is_baseline(setting.params):
                pairs += [] if (setting.baselines[0], setting) in pairs else [(setting, setting.baselines[0])]
        return [Contrast(a.label, b.label, tuple(changed_keys(a.params, b.params))) for a, b in dict.fromkeys(pairs)]

    def _rules(self, setting: Setting) -> str:
        return rules_digest(load_params(setting.params, self.design.untreated), setting.files)

    def _add_baselines(self) -> None:
        known: dict[str, Setting] = {}
        # A setting that the grid has already serves as the baseline, and is not run twice.
        for setting in sorted(self.settings, key=lambda setting: not self.design.is_baseline(setting.params)):
            for index, changes in enumerate(self.design.baselines(setting.params)):
                params = load_params(setting.params, changes)
                if params.models():  # a world that calls a model has no free baseline
                    continue
                baseline = Setting(self._baseline_label(setting, params), params, setting.files)
                stands_in = index == 0 and self.design.is_baseline(setting.params)
                same = next((s for s in self.settings if s.fingerprint == baseline.fingerprint), None)
                chosen = known.setdefault(baseline.fingerprint, same or (setting if stands_in else baseline))
                setting.baselines.append(chosen)
                if chosen is baseline:
                    self.settings.append(baseline)
        for setting in self.settings:
            if setting.place is None:
                setting.baselines = next(s.baselines[s.baselines.index(setting) :] for s in self.settings
                                         if setting in s.baselines)  # fmt: skip

    def _baseline_label(self, setting: Setting, params: RunParams) -> str:
        changed = changed_keys(setting.params, params)
        blanked = [key for changes in self.design.baselines(setting.params) for key in changes]
        kept = {
            key: value
            for key, value in _choice(self.sweep, setting.place or ()).items()
            if not any(f"{key}.".startswith(f"{other}.") for other in blanked)
        }
        return _label(params, kept | ({"limits.messages": None} if "limits.messages" in changed else {}))


def _grid_settings(sweep: SweepSettings, files: Sequence[Mapping[str, Any]]) -> list[Setting]:
    settings: dict[str, Setting] = {}
    for index, place in enumerate(dict.fromkeys(_places(sweep))):
        choice = _choice(sweep, place)
        try:
            params = load_params(_laid_over(sweep.base, choice))
            _refuse_outside_players(params)
            own_files = files[index] if index < len(files) else check_params(params).files
            setting = Setting(_label(params, choice), params, own_files, place)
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
    for casting in params.contestants():
        if casting.model is None and casting.player in OUTSIDE_PLAYERS:
            raise InputError(f"player cannot be {casting.player}: a sweep has nobody to make its moves.")


def _label(params: RunParams, choice: Mapping[str, Any]) -> str:
    """Who plays, and the grid's values that this does not tell already."""
    told = ("player", "model", "model.name", "probes.model.name")
    values = [
        f"{key.removeprefix('world.')}={'null' if value is None else str(value)[:40]}"
        for key, value in flattened(choice)
        if key not in told and not CONNECTION_FIELDS.intersection(key.split("."))
    ]
    return " | ".join([params.label, *values])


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
