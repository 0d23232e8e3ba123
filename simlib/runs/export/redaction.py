"""Taking the sender's keys, paths and addresses out of text."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson

from simlib.models.keys import SECRET_VALUE, SECRET_VARIABLE
from simlib.runs.bundle import ROOT
from simlib.runs.layers import flattened
from simlib.runs.plugins import import_paths
from simlib.runs.results import Run
from simlib.store.segments import SegmentReader

_PUBLIC_HOSTS = {"api.openai.com", "api.anthropic.com", "openrouter.ai"}
# A run may have been made on another machine than this one.
_USUAL_TOP_FOLDERS = {"home", "Users", "root", "tmp", "var", "opt", "usr", "mnt", "data", "scratch", "Volumes"}
_PATH_SETTINGS = ("prompts", "catalogue", "suppliers")

# Arguments are JSON, where a line break is spelled \n.
_START = r"(?:(?<![\w./~-])|(?<=\\[nt]))"
_LETTER = r"""[^\s"'`<>\\,;()\[\]{}]"""
_REST = rf"(?:{_LETTER}*(?<![.:]))?"
_FILE_NAME = re.compile(r"[/\\]([\w-][\w.-]*\.(?:py(?::\w+)?|ya?ml|jinja|ipynb|jsonl?|gguf))$")


class Redaction:
    """Call it on text, or on any JSON value."""

    def __init__(self, run: Run) -> None:
        manifest = run.manifest
        settings = [manifest.params, *_settings_in_journal(run)]
        paths = [path for values in settings for path in import_paths(values).values()]
        paths += _values(settings, *_PATH_SETTINGS)
        # A local server knows a model by its file.
        served = run.sql("select distinct served_model, split_part(served_by, ' ', 1) as host from model_calls")
        models = [*_values(settings, "name", "embedding_model"), *served["served_model"].drop_nulls()]
        paths += [name for name in models if re.match(r"[/~.]|[A-Z]:\\", name)]
        hosts = {urlsplit(url).netloc for url in _values(settings, "base_url")} | set(served["host"].drop_nulls())
        self._steps: list[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]] = [
            # It quotes tracebacks and the endpoint's own words, which may name an account.
            (re.compile(_any_of([manifest.detail or ""])), lambda _: "[details left out]"),
            (re.compile(_any_of(_keys(_values(settings, "api_key_env")))), lambda _: "[key]"),
            (re.compile(f"(?:{SECRET_VALUE.pattern}){_REST}", re.IGNORECASE), lambda _: "[key]"),
            (_addresses(hosts - _PUBLIC_HOSTS), lambda _: "[address]"),
            (_paths([*paths, *_places(run)]), _file_name),
        ]
        self._cleaned = cache(self._clean)  # most of a run's texts are names that every row repeats

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self(inner) for inner in value]
        return self._cleaned(value) if isinstance(value, str) else value

    def _clean(self, text: str) -> str:
        for pattern, replacement in self._steps:
            text = pattern.sub(replacement, text)
        return text


def _any_of(texts: Iterable[str]) -> str:
    """The longest first, so that no end of one is left. With no texts it matches nothing."""
    return "|".join(map(re.escape, sorted(filter(None, set(texts)), key=len, reverse=True))) or "(?!)"


def _settings_in_journal(run: Run) -> list[dict[str, Any]]:
    """A resume or a fork may have replaced an address, a key or a plug-in that the transcript still shows."""
    lines = SegmentReader(run.folder, allows_gaps=True).new_lines()
    return [orjson.loads(line)["settings"] for line in lines if line.startswith(b'{"settings":')]


def _values(settings: list[dict[str, Any]], *names: str) -> list[str]:
    pairs = (pair for values in settings for pair in flattened(values))
    return [value for key, value in pairs if key.rpartition(".")[2] in names and isinstance(value, str)]


def _keys(variables: list[str]) -> Iterator[str]:
    """A short value, such as a local server's `none`, is a word that a transcript may well hold."""
    for name, value in os.environ.items():
        if (name in variables and len(value) >= 8) or (SECRET_VARIABLE.search(name.upper()) and len(value) >= 16):
            yield value.strip()


def _addresses(hosts: set[str]) -> re.Pattern[str]:
    names = hosts | {host.rpartition(":")[0] for host in hosts}
    unmistakable = {name for name in names if not name.isalpha()}  # a host that is called `model` is also a word
    in_a_url = rf"\b\w+://(?:{_any_of(names)}|localhost|\d+\.\d+\.\d+\.\d+)"
    return re.compile(rf"(?:{in_a_url}|(?<![\w.-])(?:{_any_of(unmistakable)}))(?![\w-]){_REST}", re.IGNORECASE)


def _places(run: Run) -> list[str]:
    outputs = [str(run.outputs), run.outputs.path]
    return [*outputs, *map(str, (Path.cwd(), Path.home(), ROOT)), sys.prefix, sys.base_prefix]


def _paths(known: list[str]) -> re.Pattern[str]:
    """The `known` ones may hold spaces, or be relative. Any other is told by how it begins."""
    known = [*known, *(path.rpartition("/")[0] for path in known if path.startswith("/"))]
    with_folders = [path.rstrip("/") for path in known if re.search(r"[/\\]", path.strip("/"))]
    tops = set(_USUAL_TOP_FOLDERS)
    with suppress(OSError):
        tops |= {folder.name for folder in Path("/").iterdir()}
    forms = [
        rf"(?:{_any_of(with_folders)})(?![\w-]){_REST}",
        rf"(?:~|/(?:{_any_of(tops)})|(?:file|s3|gs|az|abfs):/)/{_REST}",
        rf"[A-Z]:\\+Users(?:\\+{_LETTER}+)*",
        r"[\w./-]*/[\w-]+\.py:\w+",  # the plug-in of a fork's parent
    ]
    return re.compile(f"{_START}(?:{'|'.join(forms)})")


def _file_name(path: re.Match[str]) -> str:
    """A plug-in's or a model's own name tells the reader what was run."""
    name = _FILE_NAME.search(path[0])
    return f"[path]/{name[1]}" if name else "[path]"
