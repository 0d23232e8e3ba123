"""The one loader of a user's code, by import path: FILE.py:NAME or package.module:NAME."""

import importlib
import importlib.util
import linecache
import re
import sys
import threading
import traceback
from dataclasses import dataclass
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import AfterValidator

from simlib.core.errors import InputError
from simlib.core.settings import suggest
from simlib.core.yaml_files import project_folder, user_path

_IMPORT_PATH = re.compile(r"(.+\.py|[\w.]+):[^\W\d]\w*")
_loading = threading.RLock()


def is_import_path(text: object) -> bool:
    return isinstance(text, str) and _IMPORT_PATH.fullmatch(text) is not None


def built_in_or_import_path(*built_in: str) -> AfterValidator:
    def check(text: str) -> str:
        if text not in built_in and not is_import_path(text):
            choices = f"{suggest(text, built_in)} Or give" if built_in else "Give"
            raise ValueError(f"cannot be {text[:60]!r}. {choices} an import path, such as my_file.py:name")
        return text

    return AfterValidator(check)


ImportPath = Annotated[str, built_in_or_import_path()]


@dataclass(frozen=True)
class Source:
    """The code behind an import path. It can be sent to a machine that lacks the file."""

    import_path: str
    file: str
    text: str

    @property
    def digest(self) -> str:
        return sha256(self.text.encode()).hexdigest()[:16]


def locate(import_path: str, file: str | None = None) -> Source:
    """Read the code, from `file` if it is known already. A module's parent packages are imported to find it."""
    place = import_path.rpartition(":")[0]
    try:
        if not place.endswith(".py"):
            found = importlib.util.find_spec(place)
            if found is None or not found.origin or not found.origin.endswith(".py"):
                raise ModuleNotFoundError(f"No Python module named {place!r}")
            file = found.origin
        path = user_path(file or place)
        path = (path if path.exists() else project_folder() / path).resolve()
        return Source(import_path, str(path), importlib.util.decode_source(path.read_bytes()))
    except FileNotFoundError:
        near = get_close_matches(path.name, [other.name for other in path.parent.glob("*.py")], 1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise InputError(f"Cannot read {import_path}: there is no {path}.{hint}") from None
    except (OSError, ModuleNotFoundError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read {import_path}: {getattr(error, 'strerror', None) or error}.") from None


def load(source: Source) -> Any:
    """Run the code, once for each version of it, and give the named thing."""
    place, _, name = source.import_path.rpartition(":")
    with _loading:
        module = _run_file(source) if place.endswith(".py") else _import(place, source)
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise InputError(f"{place} has no {name}. {suggest(name, own)}".strip())
    return getattr(module, name)


def _import(name: str, source: Source) -> ModuleType:
    module = importlib.import_module(name)
    # Python imports a module once, so an edit since then would be recorded and yet not run.
    if vars(module).setdefault("_simlib_digest", locate(source.import_path).digest) != source.digest:
        raise InputError(f"{name} is loaded here in another version than {source.file}. Restart, or install that one.")
    return module


def _run_file(source: Source) -> ModuleType:
    name = f"simlib_plugin_{sha256(source.file.encode()).hexdigest()[:8]}_{source.digest}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = source.file
        linecache.cache[source.file] = len(source.text), None, source.text.splitlines(keepends=True), source.file
        if (folder := str(Path(source.file).parent)) not in sys.path:
            sys.path.append(folder)  # for the files beside it
        try:
            exec(compile(source.text, source.file, "exec"), vars(module))
        except BaseException as error:
            del sys.modules[name]
            if not isinstance(error, Exception) or error.__traceback__ is None:
                raise
            own_frames = traceback.format_exception(type(error), error, error.__traceback__.tb_next)
            raise InputError(f"{source.import_path} cannot be loaded:\n{''.join(own_frames).rstrip()}") from None
    return sys.modules[name]
