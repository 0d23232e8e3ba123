"""Tools from typed functions: the signature is the schema and the docstring is the prompt."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from simlib.settings import suggest

MAX_INPUT_CHARS = 50_000
MAX_OUTPUT_CHARS = 100_000

Tool = Callable[..., str]

ARGUMENT_RULES = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class ToolError(Exception):
    """A refusal that goes back to the agent. Any other exception in a tool fails the run."""


class ToolResult(NamedTuple):
    text: str
    error: str | None = None

    @classmethod
    def refusal(cls, reason: str) -> "ToolResult":
        reason = reason[:2000]
        return cls(f"Error: {reason}", reason)


class Toolbox:
    """The tools of one agent."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools = {tool.__name__: (tool, _arguments_model(getattr(tool, "__func__", tool))) for tool in tools}
        self.specs = [_spec(arguments) for _, arguments in self._tools.values()]

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        if name not in self._tools:
            return ToolResult.refusal(f"You have no tool named {name[:80]!r}. {suggest(name, self._tools)}".strip())
        if sum(len(value) for value in arguments.values() if isinstance(value, str)) > MAX_INPUT_CHARS:
            return ToolResult.refusal(f"The arguments are longer than the limit of {MAX_INPUT_CHARS:,} characters.")
        tool, model = self._tools[name]
        try:
            checked = model.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, bad['loc']))}: {bad['msg']}" for bad in error.errors()[:5])
            problems = problems.replace("Value error, ", "")
            return ToolResult.refusal(f"{problems}. Call it as {name}({', '.join(model.model_fields)}).")
        try:
            text = tool(**checked.__dict__)
        except ToolError as error:
            return ToolResult.refusal(str(error))
        if len(text) > MAX_OUTPUT_CHARS:
            text = f"{text[:MAX_OUTPUT_CHARS]}\n[cut at {MAX_OUTPUT_CHARS:,} characters]"
        return ToolResult(text)


@cache
def _arguments_model(function: Tool) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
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
