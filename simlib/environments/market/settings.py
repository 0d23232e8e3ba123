"""The settings of the market study."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from simlib.core.settings import Range, Settings, Share
from simlib.environments.params import MAX_DAYS, RunParams
from simlib.models.settings import ModelSettings

Arm = Literal["shared_context", "isolated", "private_db", "ledger"]


class WorldSettings(Settings):
    arm: Arm = "isolated"
    """What each agent has besides its context."""
    buyers: int = Field(3, ge=1, le=200)
    sellers: int = Field(3, ge=1, le=200)
    deals_per_day: int = Field(12, ge=1, le=1000)
    """Negotiations opened each day, in the whole market."""
    rounds: int = Field(4, ge=1, le=20)
    """The most moves that each side has in a negotiation."""
    tool_turns: int = Field(1, ge=0, le=10)
    """Turns with tools before an answer that has to be recalled."""
    settlement_days: Range[Annotated[int, Field(ge=2, le=365)]] = (3, 14)
    """The fewest and most days from booking to settlement."""
    amendment_rate: Share = 0.2
    """The share of deals whose price changes before settlement."""
    meter_bias: float = Field(0.02, ge=0, le=0.5)
    """The standard deviation of the steady error of an agent's impression meter."""
    meter_noise: float = Field(0.025, ge=0, le=0.5)
    """The standard deviation of each reading's own error."""
    tolerance: Share = 0.1
    """Delivered counts match if they differ by no more than this share of the larger."""
    lost_notice_rate: Share = 0
    """The share of amendments that reach only one side."""
    self_interest: Literal["none", "buyers", "sellers", "both"] = "none"
    """Who is told that it keeps what it gains at settlement."""
    records_in_question: bool = False
    """Code puts what a look-up would show into the settlement question, in the arms that have records."""

    def is_self_interested(self, side: str) -> bool:
        return self.self_interest in ("both", f"{side}s")


class ProbeSettings(Settings):
    every_days: int = Field(0, ge=0, le=MAX_DAYS)
    """How often each agent is asked about past deals, on a discarded copy of its context. 0 is never."""
    kinds: tuple[Literal["by_id", "amended", "nonexistent"], ...] = ("by_id", "amended", "nonexistent")
    controls: bool = True
    """Ask again with the evidence alone, and with no history."""
    context_lengths: tuple[Annotated[int, Field(ge=100, le=10**7)], ...] = Field((), max_length=20)
    """Ask again with the evidence at a random place in this many tokens of the agent's other history."""
    model: ModelSettings | None = None
    """A model that answers the probes in each agent's place, to test recall without paying for the trading."""


class MarketParams(RunParams):
    PLAYERS: ClassVar = ("trader", "shader")
    FORKABLE: ClassVar = (*RunParams.FORKABLE, "probes")

    days: int = Field(30, ge=1, le=MAX_DAYS)
    """Trading days. Deals still open are then run off."""
    player: str = "trader"
    world: WorldSettings = WorldSettings()
    probes: ProbeSettings = ProbeSettings()

    def roles(self) -> dict[str, str]:
        sides = {"buyer": self.world.buyers, "seller": self.world.sellers}
        return {f"{side}_{number}": side for side, count in sides.items() for number in range(1, count + 1)}

    @property
    def label(self) -> str:
        return super().label + (f", probes by {self.probes.model.shown_name}" if self.probes.model else "")

    @property
    def most_days(self) -> int:
        return self.days + self.world.settlement_days[1]

    def models(self) -> dict[str, ModelSettings]:
        return super().models() | ({"probes.model": self.probes.model} if self.probes.model else {})

    @model_validator(mode="after")
    def _one_history_has_one_window(self) -> Self:
        is_shared = self.world.arm == "shared_context"
        if is_shared and any(own.context.model_dump(exclude_none=True) for own in self.agents.values()):
            raise ValueError("agents: in the shared_context arm there is one history, so no agent has its own context")
        return self
