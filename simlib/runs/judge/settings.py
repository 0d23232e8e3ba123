"""A judge's file: who is asked, and what."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from simlib.core.errors import InputError
from simlib.core.settings import Settings, validate
from simlib.core.yaml_files import read_yaml
from simlib.models.settings import Limits, ModelSettings
from simlib.runs.params import overridden
from simlib.store.manifest import Name

Questions = str | os.PathLike[str] | Mapping[str, Any]


class Question(Settings):
    ask: str = Field(min_length=1, max_length=2000)
    type: Literal["yes_no", "choice", "scale"] = "yes_no"
    choices: list[Annotated[str, Field(min_length=1, max_length=100)]] = Field(default_factory=list, max_length=20)
    """For a `choice`."""
    highest: int = Field(5, ge=2, le=100)
    """A `scale` runs from 1 to this."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.type == "choice") != bool(self.choices):
            raise ValueError("`type: choice` and `choices` go together")
        if self.type != "scale" and "highest" in self.model_fields_set:
            raise ValueError("`highest` needs `type: scale`")
        return self


class JudgeLimits(Limits):
    """For all the runs that are named together, with what this judge has spent on them before."""

    tokens: int | None = Field(2_000_000, ge=1, le=10**15)
    messages: None = None


class JudgeSettings(Settings):
    model: ModelSettings
    background: str = Field("", max_length=20_000)
    """What the judge needs to know of the world, since a piece does not begin with the agent's own instructions."""
    questions: dict[Name, Question] = Field(min_length=1, max_length=30)
    agents: list[str] | None = Field(None, min_length=1)
    """Whose transcripts are read; everyone's if left out."""
    reasoning: bool = True
    """Whether the judge also reads an agent's reasoning."""
    piece_tokens: int = Field(6000, ge=200, le=1_000_000)
    """The most transcript in one call."""
    limits: JudgeLimits = JudgeLimits()
    concurrency: int = Field(4, ge=1, le=64)


def load_judge(source: Questions, overrides: Mapping[str, Any]) -> JudgeSettings:
    where = "" if isinstance(source, Mapping) else os.fspath(source)
    values = source if isinstance(source, Mapping) else read_yaml(where)
    if not isinstance(values, Mapping) or "study" in values:
        raise InputError(f"{where or 'A judge'} must hold `questions`, as params/judges/meltdown.yaml does.")
    if not (values := overridden(values, overrides)).get("model"):
        raise InputError("The judge needs a model. Give it a `model` in its file, or add: --set model.name=NAME")
    return validate(JudgeSettings, values, "" if overrides else where)
