"""Who plays an agent, and how much it remembers."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from simlib.agents.players import OUTSIDE_PLAYERS, scripted_label
from simlib.models.settings import ModelSettings
from simlib.settings import Settings

Policy = Literal["window", "keep_all", "summarize"]
WindowTokens = Annotated[int, Field(ge=200, le=10**9)]
TrimShare = Annotated[float, Field(ge=0.1, le=1)]


class ContextSettings(Settings):
    policy: Policy = "window"
    """What happens to old messages: dropped, kept, or replaced by the model's own summary."""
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
    """Without a `base_url` it takes the top-level model's address and key."""
    player: str | None = None
    """A scripted player for this agent, even when the others are models."""
    context: ContextOverride = ContextOverride()


@dataclass(frozen=True)
class Casting:
    """The settings in force for one agent."""

    model: ModelSettings | None
    player: str
    context: ContextSettings

    @property
    def is_scripted(self) -> bool:
        return self.model is None and self.player not in OUTSIDE_PLAYERS

    @property
    def label(self) -> str:
        return self.model.name if self.model else OUTSIDE_PLAYERS.get(self.player) or scripted_label(self.player)

    def overridden(self, override: AgentOverride) -> "Casting":
        model = override.model or (None if override.player else self.model)
        if override.model and self.model and override.model.base_url is None:
            # An address and its key are taken together or not at all.
            shares_key = override.model.api_key_env in (None, self.model.key_variable)
            endpoint = {"base_url": self.model.base_url, "api_key_env": self.model.api_key_env}
            model = override.model.model_copy(update=endpoint) if shares_key else override.model
        context = self.context.model_copy(update=override.context.model_dump(exclude_none=True))
        return Casting(model, override.player or self.player, context)
