"""Trying each model of a params file or a sweep, before a run is paid for."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from simlib.core.errors import InputError
from simlib.core.text import printable
from simlib.core.yaml_files import read_yaml
from simlib.environments.params import RunParams
from simlib.models.settings import ModelSettings
from simlib.runs.checks import check_keys, check_params
from simlib.runs.params import ParamsSource, load_params
from simlib.runs.progress import progress_bar
from simlib.runs.trial import ModelCheck, try_model
from simlib.store.folder import Folder, Location
from simlib.sweeps.plan import Plan
from simlib.sweeps.settings import read_sweep


@dataclass(frozen=True, repr=False)
class Check:
    models: list[ModelCheck]

    @property
    def passed(self) -> bool:
        return all(finding.status != "failed" for tried in self.models for finding in tried.findings)

    def __repr__(self) -> str:
        verdict = "No check failed." if self.passed else "Some checks failed. Change what they name, and check again."
        return printable("\n\n".join([*("\n".join(_lines(tried)) for tried in self.models), verdict]))


def check(
    source: ParamsSource = None, /, *, outputs: Location = None, progress: bool = True, **overrides: Any
) -> Check:
    """Spend a few small calls on each distinct model of a params or sweep file, or mapping. No run is stored.

    `outputs` is where to find the run that a sweep starts from.
    """
    settings = _settings_of(source, overrides, outputs)
    distinct: dict[str, tuple[str, ModelSettings]] = {}
    for params in settings:
        check_keys(params)
        for key, model in params.models().items():
            distinct.setdefault(model.model_dump_json(exclude={"label"}), (key, model))
    window = max(params.setup(agent).context.max_tokens for params in settings for agent in params.roles())
    if not distinct:
        raise InputError("There is no model to check. Name one in the file, or add --set model.name=NAME.")
    tried: list[ModelCheck] = []
    with progress_bar(progress) as update:
        for key, model in distinct.values():
            update(len(tried), len(distinct), f"checking {printable(model.shown_name)}")
            tried.append(try_model(key, model, window))
    return Check(tried)


def _settings_of(source: ParamsSource, overrides: Mapping[str, Any], outputs: Location) -> list[RunParams]:
    values = read_yaml(os.fspath(source)) if isinstance(source, str | os.PathLike) else source
    is_a_sweep = isinstance(values, Mapping) and "study" not in values and values.keys() & {"base", "grid", "start"}
    if is_a_sweep and isinstance(source, str | os.PathLike | Mapping):
        return [setting.params for setting in Plan(read_sweep(source, overrides), Folder.outputs(outputs)).settings]
    check_params(params := load_params(source, overrides))
    return [params]


def _lines(tried: ModelCheck) -> Iterator[str]:
    model = tried.model
    yield f"{tried.setting}: {model.shown_name} at {model.url}, on the {model.chosen_api} API"
    for name, status, detail in tried.findings:
        start = f"  {status.upper() if status == 'failed' else status:<9}{name:<14}"
        yield (start + indent(detail, " " * len(start)).lstrip()).rstrip()
    dollars = "at an unknown price" if tried.cost_usd is None else f"and ${tried.cost_usd:.4f}"
    yield f"  Spent {tried.tokens:,} tokens {dollars}." if tried.tokens else "  Spent nothing."
