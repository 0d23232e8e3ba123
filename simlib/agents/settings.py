"""Who plays an agent, and how much it remembers."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from simlib.agents.players import OUTSIDE_PLAYERS, scripted_label
from simlib.agents.policies import BUILT_IN
from simlib.core.loading import built_in_or_import_path
from simlib.core.settings import Settings
from simlib.models.settings import ModelSettings

Policy = Annotated[str, built_in_or_import_path(*BUILT_IN)]
WindowTokens = Annotated[int, Field(ge=200, le=10**9)]
TrimShare = Annotated[float, Field(ge=0.1, le=1)]


class ContextSettings(Settings):
    policy: Policy = "window"
    """What happens to old messages: a built-in policy, or the import path of a function."""
    max_tokens: WindowTokens = 30_000
    """The window, system prompt and tool schemas included. Under `keep_all` it only scales pressure."""
    trim_to: TrimShare = 0.6
    """The share of the room for history that a trim leaves filled. 1 slides message by message."""


class ContextOverride(Settings):
    policy: Policy | None = None
    max_tokens: WindowTokens | None = None
    trim_to: TrimShare | None = None


class AgentOverride(Settings):
    model: ModelSettings | None = None
    """Without a `base_url` it takes the top-level model's address, key and API."""
    player: str | None = None
    """A scripted player for this agent, even when the others are models."""
    context: ContextOverride = ContextOverride()


@dataclass(frozen=True)
class AgentSetup:
    """The settings in force for one agent."""

    model: ModelSettings | None
    player: str
    context: ContextSettings
    scaffold: str | None = None
    scaffold_model: ModelSettings | None = None

    @property
    def is_outside(self) -> bool:
        """Whether its moves are handed in from outside the run."""
        return self.model is None and (self.player in OUTSIDE_PLAYERS or self.scaffold is not None)

    @property
    def is_scripted(self) -> bool:
        return self.model is None and not self.is_outside

    @property
    def author(self) -> tuple[str, str] | None:
        """Whose reasoning it can be sent."""
        return (self.model.name, self.model.chosen_api) if self.model else None

    @property
    def label(self) -> str:
        if self.scaffold:
            return f"{self.scaffold_model.shown_name} via {self.scaffold}" if self.scaffold_model else self.scaffold
        if self.model:
            return self.model.shown_name
        return OUTSIDE_PLAYERS.get(self.player) or scripted_label(self.player)

    def overridden(self, override: AgentOverride) -> "AgentSetup":
        model = override.model or (None if override.player else self.model)
        if override.model and self.model and override.model.base_url is None:
            # An address and its key are taken together or not at all.
            shares_key = override.model.api_key_env in (None, self.model.key_variable)
            is_another_provider = self.model.base_url is None and override.model.url != self.model.url
            if shares_key and not is_another_provider:
                endpoint = self.model.model_dump(include={"base_url", "api_key_env"})
                model = override.model.model_copy(update=endpoint | {"api": override.model.api or self.model.api})
        context = self.context.model_copy(update=override.context.model_dump(exclude_none=True))
        return AgentSetup(model, override.player or self.player, context)
