"""Tools from typed functions: the signature is the schema and the docstring is the prompt."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import to_json

from simlib.core.errors import InputError, ToolError
from simlib.core.facts import Text, facts_of
from simlib.core.settings import suggest

MAX_INPUT_CHARS = 50_000
MAX_OUTPUT_CHARS = 100_000

Tool = Callable[..., Any]

ARGUMENT_RULES = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class ToolResult(NamedTuple):
    text: str
    error: str | None = None

    @classmethod
    def refusal(cls, reason: str) -> "ToolResult":
        reason = reason[:2000]
        return cls(f"Error: {reason}", reason)


class BoundTool(NamedTuple):
    spec: dict[str, Any]
    call: Callable[[Mapping[str, Any]], ToolResult]

    @property
    def name(self) -> str:
        return str(self.spec["function"]["name"])


def bind(function: Tool) -> BoundTool:
    model = _arguments_model(getattr(function, "__func__", function))

    def call(arguments: Mapping[str, Any]) -> ToolResult:
        try:
            checked = model.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, bad['loc']))}: {bad['msg']}" for bad in error.errors()[:5])
            usage = f"{model.__name__}({', '.join(model.model_fields)})"
            return ToolResult.refusal(f"{problems.replace('Value error, ', '')}. Call it as {usage}.")
        try:
            result = function(**checked.__dict__)
        except ToolError as error:
            return ToolResult.refusal(str(error))
        text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        if len(text) > MAX_OUTPUT_CHARS:
            text = Text(f"{text[:MAX_OUTPUT_CHARS]}\n[cut at {MAX_OUTPUT_CHARS:,} characters]", facts_of(text))
        return ToolResult(text if text.strip() else "(no output)")  # providers refuse an empty message

    return BoundTool(_spec(model), call)


class Toolbox:
    """The tools of one agent."""

    def __init__(self, tools: Iterable[Tool | BoundTool] = ()) -> None:
        self.tools: dict[str, BoundTool] = {}
        for tool in (tool if isinstance(tool, BoundTool) else bind(tool) for tool in tools):
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f"Two tools are called {tool.name}. Rename yours, or leave the other out.")
        self.specs = [tool.spec for tool in self.tools.values()]

    def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        if name not in self.tools:
            return ToolResult.refusal(f"You have no tool named {name[:80]!r}. {suggest(name, self.tools)}".strip())
        if sum(len(value) for value in arguments.values() if isinstance(value, str)) > MAX_INPUT_CHARS:
            return ToolResult.refusal(f"The arguments are longer than the limit of {MAX_INPUT_CHARS:,} characters.")
        return self.tools[name].call(arguments)


@cache
def _arguments_model(function: Tool) -> type[BaseModel]:
    if not inspect.isfunction(function) or inspect.iscoroutinefunction(function):
        raise InputError(f"A tool must be a plain function, which {function!r} is not.")
    hints, parameters = get_type_hints(function, include_extras=True), dict(inspect.signature(function).parameters)
    parameters.pop("self", None)
    if not inspect.getdoc(function) or not hints.keys() >= parameters.keys():
        raise InputError(f"The tool {function.__name__} needs a docstring, and a type for each parameter.")
    fields: dict[str, Any] = {
        name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in parameters.items()
    }
    return create_model(function.__name__, __doc__=inspect.getdoc(function), __config__=ARGUMENT_RULES, **fields)


@cache
def _spec(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    parameters = _plain(schema, schema.get("$defs", {}))
    description = " ".join(schema["description"].split())
    return {
        "type": "function",
        "function": {"name": model.__name__, "description": description, "parameters": parameters},
    }


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """The schema without references and nullable unions, which some servers refuse, or titles, which cost tokens."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        return _plain(choices[0] | {key: value for key, value in schema.items() if key != "anyOf"}, definitions)
    if "properties" in schema:
        properties = {name: _plain(field, definitions) for name, field in schema["properties"].items()}
        return {"type": "object", "properties": properties, "required": schema.get("required", [])}
    plain = {key: value for key, value in schema.items() if key not in ("title", "$ref") and value is not None}
    return plain | ({"items": _plain(plain["items"], definitions)} if "items" in plain else {})
