"""The base of every settings model, and validation errors in words that name the setting."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from simlib.core.errors import InputError
from simlib.core.money import whole_cents

MAX_DEPTH = 50

Dollars = Annotated[float, Field(ge=0, le=1e9), AfterValidator(whole_cents)]
Share = Annotated[float, Field(ge=0, le=1)]


def _in_order(pair: tuple[Any, Any]) -> tuple[Any, Any]:
    if pair[0] > pair[1]:
        raise ValueError("must be [least, most]")
    return pair


Bound = TypeVar("Bound")
Range = Annotated[tuple[Bound, Bound], AfterValidator(_in_order)]


class Settings(BaseModel):
    """Settings that refuse unknown keys."""

    MAY_BE_BLANK: ClassVar = True
    """Whether a section with all its lines commented out means the defaults."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_yaml_value(cls, value: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields[info.field_name or ""]
        if isinstance(value, bool) and bool not in (field.annotation, *get_args(field.annotation)):
            raise ValueError("true and false are not values of this setting")
        is_section = isinstance(field.default, Settings) or get_origin(field.annotation) is dict
        is_text = field.annotation in (str, str | None)
        if isinstance(value, str) and not value and not is_text:
            if not (is_section and getattr(field.default, "MAY_BE_BLANK", True)):
                raise ValueError("is blank. Give it a value, write null, or leave it out")
            value = None
        return {} if value is None and is_section else value


S = TypeVar("S", bound=Settings)


def validate(model: type[S], values: Any, source: str = "") -> S:
    """Build `model`, or raise an InputError with a line for each bad setting."""
    refuse_unstorable(values)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines = [_explain(model, problem) for problem in error.errors()[:10]]
        raise InputError((f"{source}: " if source else "") + "\n".join(lines)) from None


def refuse_unstorable(value: Any, key: str = "", depth: int = 0) -> None:
    """Settings are stored as JSON, which has limits of its own."""
    if depth > MAX_DEPTH:
        raise InputError(f"{key[:60]}... is nested deeper than the limit of {MAX_DEPTH} levels.")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise InputError(f"{key} is too large: a whole number can have 64 bits.")
    if isinstance(value, str) and not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise InputError(f"{key} is not valid Unicode text.")
    if isinstance(value, Mapping | list | tuple):
        for name, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            refuse_unstorable(inner, f"{key}.{name}".lstrip("."), depth + 1)


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    choices = list(choices)
    if near := get_close_matches(str(word).lower()[:100], choices, n=1):
        return f"Did you mean {near[0]}?"
    return f"Choose from: {', '.join(choices[:30])}." if choices else ""


def find_all(kind: type[S], value: object, path: str = "") -> Iterator[tuple[str, S]]:
    """Every settings object of one kind inside `value`, with its dotted key."""
    if isinstance(value, kind):
        yield path, value
    elif isinstance(value, Settings | Mapping):
        for key, inner in dict(value).items():
            yield from find_all(kind, inner, f"{path}.{key}".lstrip("."))


def _explain(model: type[Settings], problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    match problem["type"]:
        case "extra_forbidden" | "invalid_key":
            return f"{key} is not a setting. {_nearest_key(model, problem['loc'])}"
        case "missing":
            return f"{key} is missing."
        case "literal_error":
            choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{key} cannot be {reprlib.repr(problem['input'])}. {suggest(problem['input'], choices)}"
        case "model_type":
            inner = next(iter(_section(model, problem["loc"]).model_fields))
            return f"{key or 'The file'} takes a group of settings, such as {f'{key}.{inner}'.lstrip('.')}."
        case "value_error":  # the value is left out: it may be a key pasted in the wrong place
            return f"{key}: {message}." if key else f"{message}."
        case "string_type":
            return f"{key} must be text; put it in quotes."
    return f"{key}: {message.replace('Input should', 'must')}, not {reprlib.repr(problem['input'])}."


def _inner_model(annotation: Any) -> type[Settings] | None:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Settings):
        return annotation
    return next(filter(None, map(_inner_model, get_args(annotation))), None)


def _section(model: type[Settings], location: tuple[int | str, ...]) -> type[Settings]:
    for part in location:
        if part in model.model_fields:
            model = _inner_model(model.model_fields[str(part)].annotation) or model
    return model


def dotted_keys(model: type[Settings]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield name
        if get_origin(field.annotation) not in (dict, list) and (inner := _inner_model(field.annotation)):
            yield from (f"{name}.{key}" for key in dotted_keys(inner))


def _nearest_key(model: type[Settings], location: tuple[int | str, ...]) -> str:
    prefix = "".join(f"{part}." for part in location[:-1])
    word = str(location[-1]).lower()[:100]
    siblings = list(_section(model, location[:-1]).model_fields)
    # The right name in the wrong section is as common as a typo.
    elsewhere = {key.rpartition(".")[2]: key for key in sorted(dotted_keys(model), key=len, reverse=True)}
    keys = elsewhere | {name: prefix + name for name in siblings}
    close = get_close_matches(word, siblings, n=1, cutoff=0.75) or get_close_matches(word, keys, n=1)
    return f"Did you mean {keys[close[0]]}?" if close else f"Choose from: {', '.join(siblings)}."
