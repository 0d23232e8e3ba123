"""What makes a run the run that it is, and what may change when it is resumed."""

from collections.abc import Mapping
from typing import Any

import orjson

from simlib.core.settings import find_all
from simlib.environments.params import RunParams
from simlib.models.settings import CONNECTION_FIELDS, ModelSettings
from simlib.runs.layers import flattened, merged
from simlib.store.journal import Recording, digest


def adjustable(params: RunParams) -> dict[str, Any]:
    """The settings that cannot change a result, by dotted key. A message cap can."""
    values = dict(flattened(params.limits.model_dump(exclude={"messages"}), "limits."))
    for path, model in find_all(ModelSettings, params):
        connection = model.model_dump(mode="json", include=set(CONNECTION_FIELDS))
        values |= {f"{path}.{name}": value for name, value in connection.items()}
    return values | {"concurrency": params.concurrency}


def changes_to_resume(stored: Mapping[str, Any], wanted: RunParams) -> dict[str, Any]:
    """What a stored run must change to go on with today's limits and connections."""
    before, after = dict(flattened(stored)), adjustable(wanted)
    is_same = all(before.get(key) == value for key, value in flattened(after))
    return {} if is_same else after  # all of it, since a new address keeps no key that is not named again


def run_id_of(study: str, fingerprint: str, seed: int, repeat: int) -> str:
    return f"{study}-{fingerprint[:12]}-s{seed}-r{repeat}"


def fingerprint(params: RunParams, made_with: Recording) -> str:
    """Equal for two settings that give the same runs: the same params, data files, wording and plug-ins' source."""
    code = {slot: plugin["digest"] for slot, plugin in made_with.plugins.items()}
    return _digest([params.definition.rules_version, essence(params), made_with.files, made_with.wording, code])


def essence(params: RunParams) -> dict[str, Any]:
    """The settings that can change a result, by dotted key, but for the seed."""
    # The rules blank the paths of data files, which count by their content as the prompts do.
    blanked = [key for key, value in flattened(params.rules()) if value is None]
    values = merged(params.model_dump(mode="json"), dict.fromkeys(["seed", "prompts", *blanked, *adjustable(params)]))
    # Without the nulls, a new optional setting in a later simlib does not orphan runs that were paid for.
    return {key: value for key, value in flattened(values) if value is not None}


def rules_digest(params: RunParams, made_with: Recording) -> str:
    """Equal for runs whose scores can be compared. A plug-in study's source is its rules."""
    own_rules = made_with.plugins.get("study", {}).get("digest")
    return _digest([params.definition.rules_version, params.rules(), made_with.files, own_rules])


def wording_digest(made_with: Recording) -> str:
    return _digest(made_with.wording)


def _digest(value: object) -> str:
    return digest(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))


def changed_keys(before: RunParams, after: RunParams) -> list[str]:
    old, new = (dict(flattened(params.model_dump(mode="json"))) for params in (before, after))
    # A null or empty section shows as changed through the keys that fill it.
    return [key for key in new | old if old.get(key) != new.get(key) and {} not in (old.get(key), new.get(key))]
