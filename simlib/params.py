"""From a params file, a mapping and overrides to checked settings."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from simlib.environments.study import RunParams
from simlib.errors import InputError
from simlib.layers import flattened, overlaid
from simlib.settings import refuse_unstorable, suggest, validate
from simlib.studies import STUDIES
from simlib.yaml_files import parse_yaml, read_yaml

ParamsSource = str | os.PathLike[str] | Mapping[str, Any] | RunParams | None


def load_params(source: ParamsSource = None, overrides: Mapping[str, Any] | None = None) -> RunParams:
    """Overrides have dotted or nested keys. With no source at all, the study is `vending`."""
    where = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    if isinstance(source, RunParams):
        source = source.model_dump(mode="json")
    values = read_yaml(where) if where else {"study": "vending"} if source is None else source
    if not isinstance(values, Mapping):
        raise InputError(f"{where or 'Params'} must hold settings, such as `study: vending`.")
    for layer in (values, overrides or {}):
        refuse_unstorable(layer)
        _refuse_repeats(layer)
    values = overlaid(values, overrides or {})
    name = values.get("study")
    if not isinstance(name, str) or name not in STUDIES:
        raise InputError(f"{where}: {_study_problem(values)}".removeprefix(": "))
    return validate(STUDIES[name].params, values, "" if overrides else where)


def _refuse_repeats(values: Mapping[str, Any]) -> None:
    """A setting can be spelled with dots or nested, so YAML's own check does not see every repeat."""
    for key, count in Counter(key for key, _ in flattened(values)).items():
        if count > 1:
            raise InputError(f"{key} is set twice.")


def _study_problem(values: Mapping[str, Any]) -> str:
    if "study" in values:
        return f"study cannot be {str(values['study'])[:40]!r}. {suggest(values['study'], STUDIES)}"
    if "base" in values:
        return "this is a sweep file; run it with `simlib sweep`."
    for key in values:
        if suggest(key, ["study"]).startswith("Did"):
            return f"{key} is not a setting. Did you mean study?"
    return f"study is missing. {suggest('', STUDIES)}"


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """The KEY=VALUE words of --set."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not key:
            raise InputError("--set takes KEY=VALUE, such as --set world.daily_fee=5.")
        if key in ("day", "outputs", "progress", "run_id", "played_by"):  # arguments of the Python functions
            raise InputError(f"{key} is not a setting. {'Did you mean days?' if key == 'day' else 'See --help.'}")
        if key in overrides:
            raise InputError(f"{key} is set twice.")
        if not text or text.startswith("#"):
            raise InputError(f"--set {key}= is blank. Give it a value, or null.")
        # As YAML, a sentence would lose all that follows a "#", and a ":" would make it a mapping.
        is_sentence = " " in text and text[0] not in "[{'\""
        overrides[key] = text if is_sentence else parse_yaml(text, f"--set {key}")
    return overrides
