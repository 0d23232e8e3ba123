"""What makes a run the run that it is: its whole timeline of settings, its data files, wording and plug-ins."""

import re
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

import orjson

from simlib.core.settings import find_all
from simlib.environments.params import RunParams
from simlib.models.settings import CONNECTION_FIELDS, ModelSettings
from simlib.runs.layers import dotted, flattened, merged
from simlib.runs.params import with_study_of
from simlib.store.journal import Recording, digest
from simlib.store.manifest import THEN, Manifest

Identity = dict[str, Any]
"""Each part that can change a result, by name: a setting's dotted key, or words such as "wording"."""

CODE = "the code of "
START = "the start"
OUTPUT_CAPS = ("max_tokens", "max_completion_tokens")

_RUN_ID = re.compile(r"\w+-[0-9a-f]{12}-s(\d+)-r(\d+)")


def description(params: RunParams, made_with: Recording) -> dict[str, Any]:
    """The fields of a manifest that say what the run is. `params` are its latest settings."""
    return {
        "model": player_name(params, made_with),
        "scripted": all(is_scripted for _, is_scripted in _stages(params, made_with, lambda stage: stage.is_scripted)),
        "rules_digest": rules_digest(params, made_with),
        "params": params.model_dump(mode="json"),
        **_besides_settings(params, made_with),
    }


def identity(params: RunParams, made_with: Recording) -> Identity:
    """Equal for two settings that give the same runs."""
    return _identity(params, _besides_settings(params, made_with))


def stored_identity(params: RunParams, run: Manifest) -> Identity:
    """That of a stored run as it is now, which a resume may have changed. `params` are its own."""
    return _identity(params, vars(run))


def differing(before: Identity, after: Identity) -> list[str]:
    return sorted(part for part in before | after if before.get(part) != after.get(part))


def run_id_of(study: str, fingerprint: str, seed: int, repeat: int) -> str:
    return f"{study}-{fingerprint[:12]}-s{seed}-r{repeat}"


def place_of(run_id: str) -> tuple[int, int] | None:
    """The seed and repeat in the id of a sweep's or a notebook's run."""
    return (int(found[1]), int(found[2])) if (found := _RUN_ID.fullmatch(run_id)) else None


def digest_of(value: object) -> str:
    return digest(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))


def essence(params: RunParams) -> dict[str, Any]:
    """The settings that can change a result, by dotted key, but for the seed."""
    values = merged(params.model_dump(mode="json"), dict.fromkeys(["seed", *file_keys(params), *_adjustable(params)]))
    # Without the nulls, a new optional setting in a later simlib does not orphan runs that were paid for.
    return {key: value for key, value in flattened(values) if value is not None} | apis_in_force(params)


def file_keys(params: RunParams) -> list[str]:
    """The settings that name files, which count by their content. The rules blank the paths of data files."""
    return ["prompts", *(key for key, value in flattened(params.rules()) if value is None)]


def apis_in_force(params: RunParams) -> dict[str, str]:
    """The API decides what a model sees of its own reasoning, whether it was named or follows from the address."""
    return {f"{key}.api": model.chosen_api for key, model in params.models().items()}


def rules_digest(params: RunParams, made_with: Recording) -> str:
    """Equal for runs whose scores can be compared. A plug-in study's source is its rules."""
    (_, first), *later = _stages(params, made_with, lambda stage: stage.rules())
    starts = made_with.header.get("starts", ())
    own_rules = made_with.plugins.get("study", {}).get("digest")
    return digest_of([params.definition.rules_version, first, made_with.files, own_rules, *later, *starts])


def player_name(params: RunParams, made_with: Recording) -> str:
    """Everyone who played, in turn."""
    days, names = zip(*_stages(params, made_with, lambda stage: stage.label), strict=True)
    earlier = [f"{name} to day {next_day - 1}" for name, next_day in zip(names, days[1:], strict=False)]
    return THEN.join([*earlier, names[-1]])


def changed_keys(before: RunParams, after: RunParams) -> list[str]:
    old, new = dotted(before), dotted(after)
    # A null or empty section shows as changed through the keys that fill it.
    return [key for key in new | old if old.get(key) != new.get(key) and {} not in (old.get(key), new.get(key))]


def changes_to_resume(run: Manifest, wanted: RunParams) -> dict[str, Any]:
    """What a stored run must change to go on with today's limits and connections."""
    before, after = dotted(run.params), _adjustable(wanted) | raised_caps(run, wanted)
    is_same = all(before.get(key) == value for key, value in flattened(after))
    return {} if is_same else after  # all of it, since a new address keeps no key that is not named again


def raised_caps(run: Manifest, wanted: RunParams) -> dict[str, int | None]:
    """The higher output caps with which a run that its cap has paused can go on."""
    stored = dotted(run.params)
    return {
        f"{key}.{cap}": getattr(model, cap)
        for key, model in (wanted.models().items() if run.end_reason == "output_cap" else ())
        if (model.output_cap or 0) > max(stored.get(f"{key}.{cap}") or 0 for cap in OUTPUT_CAPS)
        for cap in OUTPUT_CAPS
    }


def _adjustable(params: RunParams) -> dict[str, Any]:
    """The settings that cannot change a result, by dotted key. A message cap can, and `api` counts as in force."""
    values = dict(flattened(params.limits.model_dump(exclude={"messages"}), "limits."))
    for path, model in find_all(ModelSettings, params):
        connection = model.model_dump(mode="json", include={*CONNECTION_FIELDS, "api"})
        values |= {f"{path}.{name}": value for name, value in connection.items()}
    return values | {"concurrency": params.concurrency}


def _besides_settings(params: RunParams, made_with: Recording) -> dict[str, Any]:
    return {
        "rules_version": params.definition.rules_version,
        "files_digest": digest_of(made_with.files),
        "wording_digest": digest_of(made_with.wording),
        "plugins": made_with.plugins,
        "starts": [tuple(start) for start in made_with.header.get("starts", ())],
    }


def _identity(params: RunParams, run: Mapping[str, Any]) -> Identity:
    code = {CODE + slot: plugin.get("digest") for slot, plugin in run["plugins"].items()}
    made_with = {"the rules": run["rules_version"], "a data file": run["files_digest"]}
    return essence(params) | code | made_with | {"the wording": run["wording_digest"], START: run["starts"]}


def _stages(params: RunParams, made_with: Recording, aspect: Callable[[RunParams], Any]) -> list[tuple[int, Any]]:
    """Each value that one aspect of the settings has had, with its first day."""
    *earlier, latest = sorted(made_with.settings)
    timeline = [*((day, with_study_of(params, made_with.settings[day])) for day in earlier), (latest, params)]
    return [(next(same)[0], value) for value, same in groupby(timeline, key=lambda stage: aspect(stage[1]))]
