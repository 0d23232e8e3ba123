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
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return create_model(function.__name__, __doc__=inspect.getdoc(function), __config__=config, **fields)


@cache
def _spec(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    # Titles repeat the names, and every request would pay for them.
    properties = {
        name: {key: value for key, value in field.items() if key != "title"}
        for name, field in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
    description = " ".join(schema["description"].split())
    return {
        "type": "function",
        "function": {"name": model.__name__, "description": description, "parameters": parameters},
    }
