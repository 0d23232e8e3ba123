"""What a study gives the core: its params, its tables and a simulation that can be stepped day by day."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from pydantic import Field, model_validator

from simlib.agents.agent import Agent
from simlib.agents.runtime import Runtime
from simlib.agents.settings import AgentOverride, Casting, ContextSettings
from simlib.models.settings import Limits, ModelSettings
from simlib.settings import Settings, suggest
from simlib.store.tables import Table

MAX_DAYS = 10_000


class RunParams(Settings):
    """The settings that all studies share."""

    PLAYERS: ClassVar[tuple[str, ...]] = ()
    FORKABLE: ClassVar[tuple[str, ...]] = (
        "days",
        "model",
        "player",
        "agents",
        "hint",
        "context",
        "limits",
        "concurrency",
    )

    LOOKING_TOOL: ClassVar[str | None] = None
    """A tool without arguments that changes nothing. An estimate's busy player keeps calling it."""

    study: str
    seed: int = Field(1, ge=0, lt=2**63)
    days: int = Field(365, ge=1, le=MAX_DAYS)
    model: ModelSettings | None = None
    """Leave out for the scripted players."""
    player: str = ""
    """Which scripted player, when there is no model."""
    agents: dict[str, AgentOverride] = Field(default_factory=dict)
    """An agent's own model, player or context, by role or by id. The id wins."""
    hint: str | None = Field(None, max_length=10_000)
    """A message to the agents, kept in their system prompt."""
    context: ContextSettings = ContextSettings()
    limits: Limits = Limits()
    concurrency: int = Field(8, ge=1, le=64)
    """The most model calls in flight for one run. It does not change the result."""

    def roles(self) -> dict[str, str]:
        """The role of each agent, by id."""
        raise NotImplementedError

    def casting(self, agent_id: str) -> Casting:
        return self._overridden(Casting(self.model, self.player, self.context), agent_id)

    def contestants(self) -> list[Casting]:
        """Those whose play is scored."""
        return [self.casting(agent_id) for agent_id in self.roles()]

    @property
    def label(self) -> str:
        return " + ".join(dict.fromkeys(casting.label for casting in self.contestants()))

    @property
    def most_days(self) -> int:
        return self.days

    def models(self) -> dict[str, ModelSettings]:
        """Every model that the run calls, by the key of its settings."""
        found = {}
        for agent_id, role in self.roles().items():
            if model := self.casting(agent_id).model:
                own = [name for name in (agent_id, role) if name in self.agents and self.agents[name].model]
                found[f"agents.{own[0]}.model" if own else "model"] = model
        return found

    def with_outside_player(self, player: str) -> dict[str, Any]:
        """The overrides that give the first seat to an outside player."""
        return {f"agents.{next(iter(self.roles()))}": {"player": player, "model": None}}

    def data_files(self) -> dict[str, Any]:
        """The checked content of the files that the params name. It is stored with the run."""
        return {}

    def make_ready(self) -> None:
        """Fetch whatever else a live run needs, before it spends anything."""

    def rules(self) -> dict[str, Any]:
        """The settings that must be equal for two scores to be comparable."""
        return self.model_dump(
            mode="json", include={"study": True, "days": True, "world": True, "limits": {"messages"}}
        )

    def _overridden(self, casting: Casting, agent_id: str) -> Casting:
        for name in dict.fromkeys((self.roles()[agent_id], agent_id)):
            if name in self.agents:
                casting = casting.overridden(self.agents[name])
        return casting

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        roles = self.roles()
        names = dict.fromkeys([*roles.values(), *roles])
        for name in self.agents.keys() - names.keys():
            raise ValueError(f"agents.{name} is no role or agent of this run. {suggest(name, names)}".rstrip("."))
        players = {"player": self.player} | {f"agents.{name}.player": own.player for name, own in self.agents.items()}
        for key, player in players.items():
            if player is not None and player not in self.PLAYERS:
                raise ValueError(f"{key} cannot be {player[:40]!r}. {suggest(player, self.PLAYERS)}".rstrip("."))
        return self


class Simulation(Protocol):
    """A world and its agents. `runtime.journal.day` is the day being played."""

    @property
    def agents(self) -> Iterable[Agent]: ...

    def configure(self, params: Any) -> None:
        """Take up the settings of a fork."""

    def begin_day(self) -> None: ...

    def play_day(self) -> None:
        """Let the agents act. Called again after each move of an outside player."""

    def end_day(self) -> None: ...

    def end_reason(self, days_done: int) -> str | None:
        """Why the run is over, if it is."""

    def score(self) -> float | None: ...


@dataclass(frozen=True)
class Study:
    name: str
    rules_version: int
    """Raised whenever the same params and replies would give other tables."""
    params: type[RunParams]
    tables: tuple[Table, ...]
    simulation: Callable[[Any, Runtime], Simulation]
    score_name: Callable[[Any], str]
