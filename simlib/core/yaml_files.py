"""Reading the YAML that users write."""

import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from simlib.core.errors import InputError
from simlib.core.settings import MAX_DEPTH, suggest

MAX_FILE_BYTES = 256_000
MAX_VALUES = 100_000
MAX_CHARS = 2_000_000


def user_path(path: str | os.PathLike[str]) -> Path:
    """With ~ expanded. The ~ of an unknown user stays, so that the path is simply not found."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def project_folder() -> Path:
    """Jupyter starts a kernel in notebooks/. It must find the runs that the command made, or it would pay again."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" and (here.parent / "params").is_dir() else here


def read_yaml(path: str | Path) -> Any:
    path = user_path(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except ValueError:
        raise InputError(f"{str(path)!r} is not a path.") from None
    except OSError as error:
        neighbours = sorted(str(other) for other in path.parent.glob("*.y*ml")) if len(str(path)) < 255 else []
        raise InputError(f"Cannot read {path}: {error.strerror}. {suggest(path, neighbours)}".strip()) from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    return parse_yaml(content, str(path))


def parse_yaml(content: str | bytes, source: str) -> Any:
    """A value that was left blank is read as empty text, so that it cannot pass for null."""
    yaml = YAML(typ="safe", pure=True)
    try:
        if (root := yaml.compose(content)) is None:
            return None
        _expanded_size(root, {}, 0, source)
        return yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        problem = str(error.problem)
        if isinstance(error, DuplicateKeyError):
            problem = problem.partition(" with value")[0].replace("found duplicate key ", "") + " is set twice"
        elif "'\\t'" in problem:
            problem = "YAML is indented with spaces, not tabs"
        elif isinstance(content, bytes) and "\xa0".encode() in content:
            problem += " (the file holds a non-breaking space, which YAML does not take for a space)"
        raise InputError(f"{source}, line {error.problem_mark.line + 1}: {problem}.") from None
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{source} expands to more than the limit of {MAX_DEPTH} levels.") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        raise InputError(f"{source} is not YAML 1.2 in UTF-8: {str(error).partition(chr(10))[0]}") from None


def _expanded_size(node: Any, sizes: dict[int, tuple[int, int]], depth: int, source: str) -> tuple[int, int]:
    """Values and characters. Aliases let a small file stand for a huge one, so it is measured before it is built."""
    if isinstance(node, ScalarNode):
        if node.value == "":
            node.tag = "tag:yaml.org,2002:str"
        return 1, len(node.value)
    if depth > MAX_DEPTH:  # as an alias inside its own anchor is
        raise RecursionError
    if id(node) not in sizes:
        children = [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
        parts = [_expanded_size(child, sizes, depth + 1, source) for child in children]
        values, chars = sizes[id(node)] = 1 + sum(part[0] for part in parts), sum(part[1] for part in parts)
        if values > MAX_VALUES or chars > MAX_CHARS:
            raise InputError(
                f"{source} expands to more than the limit of {MAX_VALUES:,} values or {MAX_CHARS:,} characters."
            )
    return sizes[id(node)]
