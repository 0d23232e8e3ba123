"""Reading the YAML that users write."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from simlib.errors import InputError
from simlib.settings import suggest

MAX_FILE_BYTES = 256_000
MAX_VALUES = 100_000


def read_yaml(path: str | Path) -> Any:
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        neighbours = sorted(str(other) for other in path.parent.glob("*.y*ml"))
        raise InputError(f"Cannot read {path}: {error.strerror}. {suggest(path, neighbours)}".strip()) from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    return parse_yaml(content, str(path))


def parse_yaml(content: str | bytes, source: str) -> Any:
    try:
        document = YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        problem = str(error.problem)
        if isinstance(error, DuplicateKeyError):
            problem = problem.partition(" with value")[0].replace("found duplicate key ", "") + " is set twice"
        elif "'\\t'" in problem:
            problem = "YAML is indented with spaces, not tabs"
        elif isinstance(content, bytes) and "\xa0".encode() in content:
            problem += " (the file holds a non-breaking space, which YAML does not take for a space)"
        raise InputError(f"{source}, line {error.problem_mark.line + 1}: {problem}.") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{source} is not YAML in UTF-8: {str(error).splitlines()[0]}") from None
    _refuse_explosion(document, source)
    return document


def _refuse_explosion(document: Any, source: str) -> None:
    """Aliases let a small file stand for a huge or endless document."""
    pending, seen = [document], 0
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
            seen += len(value)
        if seen > MAX_VALUES:
            raise InputError(f"{source} expands to more than the limit of {MAX_VALUES:,} values.")
