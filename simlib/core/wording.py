"""A run's wording: its templates, tool descriptions and answer schemas. It is stored, so later edits leave it alone."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import orjson
from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel

from simlib.core.errors import InputError
from simlib.core.facts import Fact, Text, facts_of
from simlib.core.money import usd
from simlib.core.settings import suggest
from simlib.core.yaml_files import MAX_FILE_BYTES, read_yaml, user_path

TOOL_DESCRIPTIONS = "tools.yaml"

Answer = TypeVar("Answer", bound=BaseModel)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Templates may come from a received run, so they get no way to run code or to build a huge value."""

    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "*" and isinstance(left, int | float) and isinstance(right, int | float):
            return left * right
        raise TemplateError(f"{operator} can only multiply numbers")


_SANDBOX = _Sandbox(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_SANDBOX.filters["usd"] = usd


class Wording:
    def __init__(self, stored: dict[str, Any]) -> None:
        """Tools and answers that `stored` lacks are added to it, which is how a new run collects its own."""
        self._stored = stored

    def __call__(self, name: str, /, **values: Any) -> Text:
        """A template's text. Its facts are the values, under its name, and the facts of any text among them."""
        try:
            text = _compiled(self._stored["templates"][name]).render(values).strip()
        except TemplateError as error:
            raise InputError(f"The template {name}.jinja cannot be filled in: {error}") from None
        return Text(text, [Fact(name, values), *(fact for value in values.values() for fact in facts_of(value))])

    def tool(self, spec: dict[str, Any]) -> dict[str, Any]:
        name = spec["function"]["name"]
        if description := self._stored["descriptions"].get(name):
            spec = spec | {"function": spec["function"] | {"description": description}}
        return dict(self._stored["tools"].setdefault(name, spec))

    def stored_tool(self, name: str) -> dict[str, Any]:
        return dict(self._stored["tools"][name])

    def answer(self, schema: type[Answer]) -> type[Answer]:
        """The same class, or one that presents the schema as it was when the run began."""
        stored = self._stored["answers"].get(schema.__name__)
        return schema if stored in (None, _json_schema(schema)) else _presented_as(schema, orjson.dumps(stored))


def read_wording(folders: Iterable[Path], answers: Sequence[type[BaseModel]], own: str | None) -> dict[str, Any]:
    """Today's wording, with the files of the user's `own` folder in place of those of the same name."""
    templates = {file.stem: file.read_text("utf-8") for folder in folders for file in sorted(folder.glob("*.jinja"))}
    schemas = {schema.__name__: _json_schema(schema) for schema in answers}
    wording: dict[str, Any] = {"templates": templates, "tools": {}, "answers": schemas, "descriptions": {}}
    if own is None:
        return wording
    if not (folder := user_path(own)).is_dir():
        raise InputError(f"prompts: {own} is not a folder.")
    for file in sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")):
        if file.name == TOOL_DESCRIPTIONS:
            wording["descriptions"] = _descriptions(file)
        elif file.suffix == ".jinja" and file.stem in templates:
            templates[file.stem] = _replacement(file, templates[file.stem])
        elif file.suffix != ".md":
            known = [TOOL_DESCRIPTIONS, *(f"{name}.jinja" for name in templates)]
            raise InputError(f"prompts: {file} replaces no built-in file. {suggest(file.name, known)}")
    return wording


def _descriptions(file: Path) -> dict[str, str]:
    content = read_yaml(file)
    if not isinstance(content, Mapping) or not all(isinstance(text, str) and text for text in content.values()):
        raise InputError(f"prompts: {file} must give a description for each tool's name.")
    return {str(name): " ".join(text.split()) for name, text in content.items()}


def _replacement(file: Path, built_in: str) -> str:
    """A mistake is found now, since the template may first be needed far into a paid run."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"prompts: {file} is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    try:
        source = file.read_text("utf-8-sig")
        _compiled(source)
    except UnicodeDecodeError:
        raise InputError(f"prompts: {file} is not text in UTF-8.") from None
    except TemplateSyntaxError as error:
        raise InputError(f"prompts: {file}, line {error.lineno}: {error.message}") from None
    used, given = (meta.find_undeclared_variables(_SANDBOX.parse(text)) for text in (source, built_in))
    for name in sorted(used - given):
        raise InputError(f"prompts: {file} uses {name}, which it is not given. {suggest(name, sorted(given))}".strip())
    return source


@lru_cache(maxsize=1024)
def _compiled(source: str) -> Template:
    template = _SANDBOX.from_string(source)
    template.globals = dict(template.globals)  # Jinja copies them for each text, and its own mapping is slow to copy
    return template


@cache
def _json_schema(schema: type[BaseModel]) -> dict[str, Any]:
    return schema.model_json_schema()


@cache
def _presented_as(schema: Any, stored: bytes) -> Any:
    members = {
        "__doc__": orjson.loads(stored).get("description"),
        "model_json_schema": classmethod(lambda *_, **__: orjson.loads(stored)),
    }
    return type(schema.__name__, (schema,), members)
