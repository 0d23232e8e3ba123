"""A setting's label: who plays, and what sets it apart from the others. The grid's order has no say in it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any
from urllib.parse import urlsplit

from rapidfuzz.distance import Prefix

from simlib.core.loading import is_import_path
from simlib.environments.params import RunParams
from simlib.models.settings import CONNECTION_FIELDS
from simlib.runs.identity import apis_in_force, digest_of
from simlib.runs.layers import dotted

_LONGEST_VALUE = 32


def labels(settings: Sequence[RunParams], keys: Collection[str], nullable: Collection[str]) -> list[str]:
    """For each of `settings`, by those of `keys` that vary among them. Only a `nullable` key is shown when null."""
    values = _values(settings)
    keys = {*keys, *(key for own in values for key in own if key.endswith("model.server"))}
    varied = {
        key: _short_texts(own[key] for own in values if own.get(key) is not None)
        for key in sorted(keys, key=lambda key: key.removeprefix("world."))
        if not CONNECTION_FIELDS.intersection(key.split(".")) and len({digest_of(own.get(key)) for own in values}) > 1
    }

    def label(params: RunParams, own: dict[str, Any], in_full: bool) -> str:
        parts = [
            f"{key.removeprefix('world.')}={'null' if own[key] is None else texts[_text(own[key])]}"
            for key, texts in varied.items()
            if key in own and own[key] != {} and (own[key] is not None or key in nullable)
            if in_full or not _is_told(key, own, params.label)
        ]
        return " | ".join([params.label, *parts])

    brief = [label(params, own, False) for params, own in zip(settings, values, strict=True)]
    counts = Counter(brief)
    return [
        text if counts[text] == 1 else label(params, own, True)
        for text, params, own in zip(brief, settings, values, strict=True)
    ]


def _values(settings: Sequence[RunParams]) -> list[dict[str, Any]]:
    """By dotted key. A model that shares its name with one at another address has a `server` too."""
    values = [dotted(params) | apis_in_force(params) for params in settings]
    models = [(own, *model) for own, params in zip(values, settings, strict=True) for model in params.models().items()]
    servers = Counter(place[:2] for place in {(key, model.shown_name, model.url) for _, key, model in models})
    for own, key, model in models:
        if servers[key, model.shown_name] > 1:
            own[f"{key}.server"] = urlsplit(model.url).netloc
    return values


def _is_told(key: str, values: dict[str, Any], player: str) -> bool:
    """Whether the name of who plays says this already."""
    section, _, field = key.rpartition(".")
    if section.endswith("model") and field in ("name", "label"):
        names = re.split(r" \+ |: |, probes by | via ", player)
        return (values[f"{section}.label"] or values[f"{section}.name"]) in names
    return key in ("player", "scaffold") or (field == "model" and values[key] is None)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(_text, value)) or "none"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _short_texts(values: Iterable[Any]) -> dict[str, str]:
    """A short text for the full text of each value, and no two alike."""
    plain = {_text(value): _text(_without_folders(value)) for value in values}
    words = {full: re.findall(r"[^\s/]+[\s/]*|[\s/]+", " ".join(text.split())) for full, text in plain.items()}
    short = {
        full: _distinguishing(own, [w for other, w in words.items() if other != full]) for full, own in words.items()
    }
    counts = Counter(short.values())
    return {full: text if counts[text] == 1 else f"{text}~{digest_of(full)[:4]}" for full, text in short.items()}


def _without_folders(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return value.rpartition("/")[2] if is_import_path(value) else value


def _distinguishing(words: list[str], others: list[list[str]]) -> str:
    """A long text from the first word in which it differs from the one that is most like it."""
    if len(text := "".join(words)) <= _LONGEST_VALUE:
        return text
    shared = max((Prefix.similarity(words, other) for other in others), default=0)
    start = min(shared, len(words) - 1)
    if len(rest := "".join(words[start:])) > _LONGEST_VALUE:
        rest = (rest[:_LONGEST_VALUE].rpartition(" ")[0] or rest[:_LONGEST_VALUE]) + "..."
    return ("..." if start else "") + rest
