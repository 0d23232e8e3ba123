"""Which of a user's code a run names, and whether this user has named it too.

A run's folder may come from anyone, so no import path in it is followed for that reason alone.
"""

import shlex
from collections.abc import Mapping
from typing import Any

import orjson

from simlib.core.errors import InputError
from simlib.core.loading import Source, is_import_path, load, locate
from simlib.core.user_notes import read_note, write_note
from simlib.environments.params import RunParams
from simlib.runs.layers import dotted, flattened, merged

MEMORY_SLOT = "memory.stores."
_SETTINGS = ("study", "scaffold", "tools", "memory.stores")


def import_paths(values: Mapping[str, Any]) -> dict[str, str]:
    """By slot: a setting's dotted key, with the place in the list if it is one."""
    found: dict[str, str] = {}
    for key, value in flattened(merged({}, values)):
        if key in _SETTINGS or key.endswith("context.policy"):
            items = enumerate(value) if isinstance(value, list | tuple) else [("", value)]
            found |= {f"{key}.{place}".rstrip("."): path for place, path in items if is_import_path(path)}
    return found


def sources_of(params: RunParams) -> dict[str, Source]:
    """By slot, for params that are the user's own or have been through `trusted_sources`."""
    paths = import_paths(params.model_dump(mode="json"))
    for path in paths.values():
        params.sources[path] = params.sources.get(path) or locate(path)
    return {slot: params.sources[path] for slot, path in paths.items()}


def load_code(params: RunParams) -> dict[str, Any]:
    """By import path."""
    code = {}
    for slot, source in sources_of(params).items():
        code[source.import_path] = load(source)
        if slot != "study" and not callable(code[source.import_path]):
            raise InputError(f"{slot}: {source.import_path} is not a function or a class.")
        if slot.startswith(MEMORY_SLOT) and not isinstance(code[source.import_path], type):
            raise InputError(f"memory.stores: {source.import_path} is not a class. A function goes in tools.")
    return code


def described(params: RunParams, before: Mapping[str, Any]) -> dict[str, Any]:
    """What a run stores of its plug-ins, by slot. `before` has what it stored so far."""
    # A replay needs the names of a predecessor's memory tools, even if its successor lacks that store.
    stores = {slot: plugin for slot, plugin in before.items() if slot.startswith(MEMORY_SLOT)}
    return stores | {
        slot: before.get(slot, {}) | {"path": source.import_path, "digest": source.digest}
        for slot, source in sources_of(params).items()
    }


def remember_code(params: RunParams) -> None:
    for source in sources_of(params).values():
        write_note("code", f"{source.import_path} {source.digest}", source.file)


def trusted_sources(
    stored: Mapping[str, Any], plugins: Mapping[str, Any], changes: Mapping[str, Any], named: RunParams | None = None
) -> dict[str, Source]:
    """The code of stored settings with `changes`: what the user names now, or named before with the same source."""
    values = merged(stored, changes)
    given = {source.import_path: source for source in sources_of(named).values()} if named else {}
    sources = {}
    for slot, path in import_paths(values).items():
        if path in given or path in import_paths(changes).values():
            sources[path] = given.get(path) or locate(path)
        elif file := read_note("code", f"{path} {plugins.get(slot, {}).get('digest')}"):
            sources[path] = locate(path, file)
        else:
            key = slot.rstrip("0123456789").removesuffix(".")
            assignment = f"{key}={orjson.dumps(dotted(values)[key]).decode() if key != slot else path}"
            raise InputError(
                f"This run uses the code {path[:200]}, which you have not named on this machine. "
                f"If you have read it and trust it, add: --set {shlex.quote(assignment)}"
            )
    return sources


def is_moved_code(key: str, before: RunParams, after: RunParams) -> bool:
    """Whether a changed setting only gives another file or module for the same names."""
    old, new = dotted(before).get(key), dotted(after).get(key)

    def names(value: Any) -> list[Any]:
        items = value if isinstance(value, list) else [value]
        return [item.rpartition(":")[1:] if is_import_path(item) else item for item in items]

    return bool(import_paths({key: new})) and names(old) == names(new)
