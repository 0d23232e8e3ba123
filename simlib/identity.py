"""What makes a run the run that it is, and what may change between two sittings of it."""

from collections.abc import Mapping
from typing import Any

import orjson

from simlib.environments.study import RunParams
from simlib.layers import flattened, merged
from simlib.models.settings import CONNECTION_FIELDS, ModelSettings
from simlib.params import load_params
from simlib.settings import find_all
from simlib.store.journal import digest
from simlib.studies import STUDIES


def adjustable(params: RunParams) -> dict[str, Any]:
    """The settings that cannot change a result, by dotted key. A message cap can."""
    values = dict(flattened(params.limits.model_dump(exclude={"messages"}), "limits."))
    for path, model in find_all(ModelSettings, params):
        connection = model.model_dump(mode="json", include=set(CONNECTION_FIELDS))
        values |= {f"{path}.{name}": value for name, value in connection.items()}
    return values | {"concurrency": params.concurrency}


def changes_to_resume(stored: Mapping[str, Any], wanted: RunParams) -> dict[str, Any]:
    """What a stored run must change to go on with today's limits and connections."""
    before, after = adjustable(load_params(stored)), adjustable(wanted)
    return after if after != before else {}  # all of it, since a new address keeps no key that is not named again


def run_id_of(study: str, fingerprint: str, seed: int, repeat: int) -> str:
    return f"{study}-{fingerprint[:12]}-s{seed}-r{repeat}"


def fingerprint(params: RunParams, files: Mapping[str, Any]) -> str:
    """Equal for two settings that give the same runs."""
    # The rules blank the paths of data files, which count by their content.
    blanked = [key for key, value in flattened(params.rules()) if value is None]
    values = merged(params.model_dump(mode="json"), dict.fromkeys(["seed", *blanked, *adjustable(params)]))
    # Without the nulls, a new optional setting in a later simlib does not orphan runs that were paid for.
    essence = {key: value for key, value in flattened(values) if value is not None}
    return digest(orjson.dumps([STUDIES[params.study].rules_version, essence, files], option=orjson.OPT_SORT_KEYS))
