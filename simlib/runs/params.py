"""From a params file, a mapping and overrides to checked settings."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from simlib.core.errors import InputError
from simlib.core.loading import Source, is_import_path, load, locate
from simlib.core.settings import refuse_unstorable, suggest, validate
from simlib.core.yaml_files import parse_yaml, read_yaml
from simlib.environments.params import RunParams
from simlib.environments.registry import DEFAULT_STUDY, STUDIES, TABLES
from simlib.environments.study import Study
from simlib.runs.layers import flattened, overlaid
from simlib.store.tables import JUDGE_TABLES, NAME, RUNS

ParamsSource = str | os.PathLike[str] | Mapping[str, Any] | RunParams | None


def load_params(
    source: ParamsSource = None, overrides: Mapping[str, Any] | None = None, code: Mapping[str, Source] | None = None
) -> RunParams:
    """Overrides have dotted or nested keys. This imports a plug-in study: for a stored run, see `stored_params`.

    `code` is what has been read already for any import paths.
    """
    code = dict(code or {})
    where = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    if isinstance(source, RunParams):
        code = source.sources | code
        source = source.model_dump(mode="json")
    values = read_yaml(where) if where else {"study": DEFAULT_STUDY} if source is None else source
    if not isinstance(values, Mapping):
        raise InputError(f"{where or 'Params'} must hold settings, such as `study: {DEFAULT_STUDY}`.")
    values = overridden(values, overrides or {})
    name = values.get("study")
    if not isinstance(name, str) or not (name in STUDIES or is_import_path(name)):
        raise InputError(f"{where}: {_study_problem(values)}".removeprefix(": "))
    study = find_study(name, code)
    params = validate(study.params, values, "" if overrides else where)
    params._definition, params._sources = study, code
    return params


def find_study(name: str, code: dict[str, Source]) -> Study:
    if name in STUDIES:
        return STUDIES[name]
    code[name] = code.get(name) or locate(name)
    if not isinstance(study := load(code[name]), Study):
        raise InputError(f"study: {name} is not a simlib Study.")
    if not re.fullmatch(NAME, study.name) or study.name in STUDIES:
        raise InputError(f"study: {name} needs a lower-case name of its own, not {study.name[:60]!r}.")
    for taken in {table.name for table in study.tables} & {table.name for table in (RUNS, *TABLES, *JUDGE_TABLES)}:
        raise InputError(f"study: {name} has a table {taken}, which is the name of a built-in one.")
    return study


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    for layer in (values, overrides):
        refuse_unstorable(layer)
        # A setting can be spelled with dots or nested, so YAML's own check does not see every repeat.
        for key, count in Counter(key for key, _ in flattened(layer)).items():
            if count > 1:
                raise InputError(f"{key} is set twice.")
    return overlaid(values, overrides)


def with_study_of(params: RunParams, values: Mapping[str, Any]) -> RunParams:
    """Stored settings, read by the study that `params` has loaded: the path that they name is never followed."""
    return load_params({**values, "study": params.study}, code=params.sources)


def _study_problem(values: Mapping[str, Any]) -> str:
    if "study" in values:
        return f"study cannot be {str(values['study'])[:40]!r}. {suggest(values['study'], STUDIES)}"
    if "base" in values:
        return "this is a sweep file; run it with `simlib sweep`."
    for key in values:
        if suggest(key, ["study"]).startswith("Did"):
            return f"{key} is not a setting. Did you mean study?"
    return f"study is missing. {suggest('', STUDIES)}"


def require_flags(**flags: object) -> None:
    """The text "false", as papermill may pass it, must not count as consent."""
    for name, value in flags.items():
        if not isinstance(value, bool):
            raise InputError(f"{name} must be True or False.")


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
