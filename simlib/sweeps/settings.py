"""The sweep file."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from simlib.core.errors import InputError
from simlib.core.settings import Settings, refuse_unstorable, validate
from simlib.core.yaml_files import read_yaml, user_path
from simlib.environments.params import MAX_DAYS
from simlib.models.settings import Limits
from simlib.runs.layers import dotted, merged, overlaid

MAX_SETTINGS = 500
MAX_RUNS = 10_000

SweepSource = str | os.PathLike[str] | Mapping[str, Any]


class Budget(Settings):
    MAY_BE_BLANK: ClassVar = False

    tokens: int | None = Field(50_000_000, ge=1, le=10**15)
    """Input plus output tokens of all the sweep's runs, earlier commands included."""
    cost_usd: float | None = Field(None, gt=0)
    """Dollars, counted likewise."""

    @property
    def limits(self) -> Limits:
        return Limits(tokens=self.tokens, cost_usd=self.cost_usd)


class StartSettings(Settings):
    run: str | None = Field(None, min_length=1)
    """The id of a stored run, whose first days all settings share."""
    player: str | None = Field(None, min_length=1)
    """Or a scripted player, which plays the first days of each seed."""
    day: int = Field(ge=1, lt=MAX_DAYS)
    """The last day before the settings take over."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.run is None) == (self.player is None):
            raise ValueError("takes either run or player, as in {player: operator, day: 100}")
        return self


class SweepSettings(Settings):
    name: str = Field("sweep", min_length=1, max_length=200)
    """The report's title. A file's own name if left out."""
    base: dict[str, Any]
    """The params that all runs share, or the path of a params file."""
    grid: dict[str, list[Any]] = Field(default_factory=dict)
    """Values to try, by dotted key. Every combination is run."""
    seeds: list[Annotated[int, Field(ge=0, lt=2**63, strict=True)]] | None = Field(None, min_length=1)
    """The worlds. The seed of `base` if left out."""
    start: StartSettings | None = None
    """Where the settings take over, if not on day 1."""
    repeats: int = Field(1, ge=1, le=1000)
    """Runs of each setting in each world."""
    baselines: bool = True
    """Add the study's scripted player in the same worlds."""
    budget: Budget = Budget()
    calls_per_endpoint: int = Field(16, ge=1, le=1024)
    """The most calls in flight at one address. A 429 lowers it for a while."""

    @property
    def file_name(self) -> str:
        return re.sub(r"[^\w-]+", "-", self.name, flags=re.ASCII).strip("-")[:60]

    @field_validator("grid")
    @classmethod
    def _varies_settings(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for key, values in grid.items():
            if key in ("seed", "study"):
                raise ValueError("seed cannot be varied here; list seeds" if key == "seed" else "study cannot vary")
            if not values:
                raise ValueError(f"{key} has no values")
        return grid

    @field_validator("seeds")
    @classmethod
    def _are_distinct(cls, seeds: list[int] | None) -> list[int] | None:
        if twice := [seed for seed, count in Counter(seeds or ()).items() if count > 1]:
            raise ValueError(f"{twice[0]} is listed twice; repeats sets the number of runs in one world")
        return seeds

    @model_validator(mode="after")
    def _is_not_absurd(self) -> Self:
        settings = prod(map(len, self.grid.values()))
        if settings > MAX_SETTINGS:
            raise ValueError(f"grid has more combinations than the limit of {MAX_SETTINGS:,}")
        if (runs := settings * len(self.seeds or [0]) * self.repeats) > MAX_RUNS:
            raise ValueError(f"grid x seeds x repeats makes {runs:,} runs, over the limit of {MAX_RUNS:,}")
        return self


def read_sweep(source: SweepSource, overrides: Mapping[str, Any]) -> SweepSettings:
    """An override whose key is not one of the sweep's own is a setting of `base`."""
    path = None if isinstance(source, Mapping) else user_path(source)
    content = read_yaml(path) if path else source
    where = str(path or "The sweep")
    if not isinstance(content, Mapping):
        raise InputError(f"{where} must hold base, grid and seeds.")
    if "study" in content and "base" not in content:
        raise InputError(f"{where} holds one run's params. A sweep has them under base, beside grid and seeds.")
    values = ({"name": path.stem} if path else {}) | dict(content)
    values = _with_base_read(values, path.parent if path else Path())
    refuse_unstorable(overrides)
    to_base: dict[str, Any] = {}
    for key, value in overrides.items():
        section = key.partition(".")[0]
        is_in_base = section == "base" and (isinstance(value, Mapping) or "." in key)
        if section in SweepSettings.model_fields and not is_in_base:
            values = _with_base_read(_with_override(values, key, value), Path())
        else:
            to_base = merged(to_base, {key if section == "base" else f"base.{key}": value})
    if to_base:
        _refuse_varied(values, to_base["base"])
        values["base"] = overlaid(values["base"] if isinstance(values.get("base"), Mapping) else {}, to_base["base"])
    if isinstance(start := values.get("start"), Mapping) and start.get("run"):
        values.setdefault("base", {})  # the run gives the world
    return validate(SweepSettings, values, str(path or ""))


def _with_base_read(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    if not isinstance(base := values.get("base"), str | os.PathLike):
        return values
    try:
        return values | {"base": read_yaml(folder / user_path(base))}
    except InputError as error:
        raise InputError(f"base: {error}") from None


def _with_override(values: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    section, _, rest = key.partition(".")
    if section == "grid":  # its keys keep their dots
        return values | {"grid": {**_grid(values), rest: value} if rest else value}
    return merged(values, {key: value})


def _refuse_varied(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    grid = _grid(values)
    choices = [dotted({key: value}) for key, options in grid.items() if isinstance(options, list) for value in options]
    for setting in dotted(changes):
        if setting in grid:
            raise InputError(f"{setting} is varied by the grid. To change its values: --set 'grid.{setting}=[...]'")
        variable = setting.replace("base_url", "api_key_env")
        if setting.endswith("base_url") and any(choice.get(variable) and setting not in choice for choice in choices):
            raise InputError(f"The grid names a key for the file's own {setting}. Change that address in the file.")
        if setting == "seed" and values.get("seeds"):
            raise InputError("seed is set by the sweep's seeds. To change them: --set 'seeds=[1, 2]'")


def _grid(values: dict[str, Any]) -> Mapping[str, Any]:
    return values["grid"] if isinstance(values.get("grid"), Mapping) else {}
