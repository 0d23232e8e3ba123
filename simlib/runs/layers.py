"""Laying one set of settings over another, as --set, a fork, a resume and a sweep's grid all do."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from simlib.core.errors import InputError
from simlib.core.settings import Settings
from simlib.models.settings import OPENAI_URL, origin

# Any other section keeps its settings when nothing is laid over it, so that `limits={}` lifts no limit.
_CAN_BE_EMPTIED = ("agents", "extra_body", "tool_minutes")


def merged(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `values` with the overrides laid over it, section by section."""
    result = dict(values)
    for key, value in overrides.items():
        name, dot, rest = str(key).partition(".")
        value = {rest: value} if dot else value
        if isinstance(value, Mapping) and (value or name not in _CAN_BE_EMPTIED):
            below = result[name] if isinstance(result.get(name), Mapping) else {}
            # Keys inside extra_body are the provider's, dots and all.
            value = {**below, **value} if name == "extra_body" else merged(below, value)
        result[name] = value
    return result


def overlaid(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Like `merged`, but no model keeps the key of another address, or the prices of another name."""
    return merged(_without_outdated(merged({}, values), merged({}, overrides), ""), overrides)


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting with its dotted key."""
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def dotted(settings: Settings | Mapping[str, Any]) -> dict[str, Any]:
    """All settings by dotted key, as they are stored."""
    return dict(flattened(settings.model_dump(mode="json") if isinstance(settings, Settings) else settings))


def without(values: Mapping[str, Any], unwanted: Collection[str], prefix: str = "") -> dict[str, Any]:
    """A copy of nested `values` that lacks these dotted keys."""
    return {
        key: without(value, unwanted, f"{prefix}{key}.") if isinstance(value, Mapping) else value
        for key, value in values.items()
        if f"{prefix}{key}" not in unwanted
    }


def _without_outdated(old: Mapping[str, Any], new: Mapping[str, Any], path: str) -> dict[str, Any]:
    if not path.endswith("model"):
        sections = [key for key in new if isinstance(new[key], Mapping) and isinstance(old.get(key), Mapping)]
        return {**old, **{key: _without_outdated(old[key], new[key], f"{path}.{key}".lstrip(".")) for key in sections}}
    is_renamed = "name" in old and new.get("name", old["name"]) != old["name"]
    has_moved = "base_url" in new and _server(new["base_url"]) != _server(old.get("base_url"))
    has_other_key = new.get("api_key_env") not in (None, old.get("api_key_env"))
    is_another = is_renamed or ("name" in new and "name" not in old and old.get("api_key_env"))
    if is_another and has_other_key and old.get("base_url") and "base_url" not in new:
        raise InputError(f"{path} gets another name and key, so it needs its own {path}.base_url too.")
    outdated = ("prices",) * is_renamed + ("api_key_env", "reports_cost") * has_moved
    return {key: value for key, value in old.items() if key not in outdated}


def _server(url: object) -> str | None:
    with suppress(ValueError):  # a bad address is refused when the settings are checked
        return origin(str(url or OPENAI_URL))
    return None
