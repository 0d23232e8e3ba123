"""A key goes only to the address that this user named with it, and is never stored.

A run's folder may come from anyone, so the pairs that it names count for nothing. The user's own pairs are noted in
the user's state folder, as an address and a variable's name.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from simlib.core.errors import InputError
from simlib.core.user_notes import read_note, write_note
from simlib.models.settings import OWN_ADDRESSES, ModelSettings, origin

_SECRET_NAME = re.compile(r"api.?key|authorization|secret|passw|credential|(key|token|auth|jwt|cookie)$", re.IGNORECASE)
_HARMLESS_NAME = re.compile(r"(cache|idempotency|routing).?key|(bos|eos|eot|pad|unk|sep|mask|stop|start|end).?token$")
SECRET_VALUE = re.compile(
    r"^(bearer|basic) \S{12,}$|\b([sp]k-|gsk_|hf_|gh[pos]_|xai-|AIza|eyJ)[\w-]{16,}|://[^/\s]*:[^/\s]*@"
    r"|[?&]\w*(key|token|sig)=",
    re.IGNORECASE,
)
SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSW")


def remember(models: Iterable[ModelSettings]) -> None:
    """Note that the user has named these addresses, each with its key."""
    for model in models:
        for variable in {model.key_variable, None}:
            write_note("endpoints", _pair(model.url, variable), _pair(model.url, variable))


def require_named(models: Mapping[str, ModelSettings], named: Iterable[ModelSettings]) -> None:
    """Refuse stored settings that send a key anywhere but where the user, now or earlier, has said that it may go."""
    pairs = {(origin(model.url), model.key_variable) for model in named}
    pairs |= {(origin(url), f"{provider}_API_KEY") for url, provider in OWN_ADDRESSES.items()}
    for path, model in models.items():
        variable = model.key_variable
        if (
            variable
            and (origin(model.url), variable) not in pairs
            and not read_note("endpoints", _pair(model.url, variable))
        ):
            raise InputError(
                f"This run would send the key in {variable} to {model.url}, and you have not named the two together "
                "on this machine. If that is where it belongs, add: "
                f"--set {shlex.quote(f'{path}.base_url={model.url}')} --set {path}.api_key_env={variable}"
            )


def named_by(changes: Iterable[str], models: Mapping[str, ModelSettings]) -> list[ModelSettings]:
    """The models whose key the changes name, for an address that they name too or that the user has named before."""
    keys = set(changes)
    return [
        model
        for path, model in models.items()
        if f"{path}.api_key_env" in keys
        and (f"{path}.base_url" in keys or model.base_url is None or read_note("endpoints", _pair(model.url, None)))
    ]


def refuse_secrets(path: str, model: ModelSettings) -> None:
    held = [value for name, value in os.environ.items() if SECRET_VARIABLE.search(name.upper()) and len(value) >= 16]
    held.append(os.environ.get(model.api_key_env or "", "").strip())
    for name, value in _leaves(model.extra_body):
        text = value if isinstance(value, str) else ""
        is_held = any(secret in text for secret in held if len(secret) >= 8)
        is_named = any(_SECRET_NAME.search(part) and not _HARMLESS_NAME.search(part) for part in name)
        if is_held or SECRET_VALUE.search(text) or (text and is_named):
            raise InputError(
                f"{path}.extra_body is stored with the run, so it cannot hold a secret, as "
                f"{'.'.join(name)[:80]} seems to be. Use {path}.api_key_env."
            )


def _leaves(value: Any, name: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*name, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    else:
        yield name, value


def _pair(url: str, variable: str | None) -> str:
    return f"{origin(url)} {variable or ''}"
