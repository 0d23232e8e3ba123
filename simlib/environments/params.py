"""The settings that all studies share."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator

from simlib.agents.settings import AgentOverride, AgentSetup, ContextSettings
from simlib.core.loading import ImportPath, Source
from simlib.core.settings import Settings, suggest
from simlib.memory.index import make_ready
from simlib.memory.stores import EMBEDDING_MODEL
from simlib.models.settings import Limits, ModelSettings

if TYPE_CHECKING:
    from simlib.environments.study import Study

MAX_DAYS = 10_000


class RunParams(Settings):
    """The settings that all studies share."""

    PLAYERS: ClassVar[tuple[str, ...]] = ("abstainer",)
    FORKABLE: ClassVar[tuple[str, ...]] = (
        "days",
        "model",
        "player",
        "scaffold",
        "agents",
        "hint",
        "context",
        "limits",
        "concurrency",
    )
    AT_A_START: ClassVar[tuple[str, ...]] = ()
    """Further settings that `Simulation.configure` takes up when a sweep's players take over."""

    NOT_RULES: ClassVar[tuple[str, ...]] = ("memory", "probes")
    """Settings of the study's own that are about the agent or about measuring it, and so leave scores comparable."""
    LOOKING_TOOL: ClassVar[str | None] = None
    """A tool without arguments that changes nothing. An estimate's busy player keeps calling it."""

    study: str
    seed: int = Field(1, ge=0, lt=2**63)
    days: int = Field(365, ge=1, le=MAX_DAYS)
    model: ModelSettings | None = None
    """Leave out for the scripted players."""
    player: str = "abstainer"
    """Which scripted player, when there is no model."""
    scaffold: ImportPath | None = None
    """A function that plays the first seat, given the `game` of simlib.play."""
    tools: tuple[ImportPath, ...] = ()
    """Typed functions that the main agents get as tools."""
    prompts: str | None = Field(None, min_length=1)
    """A folder whose files replace the built-in wording of the same name."""
    agents: dict[str, AgentOverride] = Field(default_factory=dict)
    """An agent's own model, player or context, by role or by id. The id wins."""
    hint: str | None = Field(None, max_length=10_000)
    """A message to the agents, kept in their system prompt."""
    context: ContextSettings = ContextSettings()
    limits: Limits = Limits()
    concurrency: int = Field(8, ge=1, le=64)
    """The most model calls in flight for one run. It does not change the result."""

    _definition: "Study" = PrivateAttr()
    _sources: dict[str, Source] = PrivateAttr(default_factory=dict)

    @property
    def definition(self) -> "Study":
        return self._definition

    @property
    def sources(self) -> dict[str, Source]:
        """The code that has been read for its import paths, so that all checks and calls see one version."""
        return self._sources

    @property
    def embedding_model(self) -> str:
        return EMBEDDING_MODEL

    def roles(self) -> dict[str, str]:
        """The role of each agent, by id."""
        return {"agent": "agent"}

    def setup(self, agent_id: str) -> AgentSetup:
        setup = self._overridden(AgentSetup(self.model, self.player, self.context), agent_id)
        if self.scaffold and agent_id == next(iter(self.roles())):
            return replace(setup, model=None, player="scaffold", scaffold=self.scaffold, scaffold_model=setup.model)
        return setup

    def contestants(self) -> list[AgentSetup]:
        """Those whose play is scored."""
        return [self.setup(agent_id) for agent_id in self.roles()]

    @property
    def label(self) -> str:
        """Who plays: the contestants, and any other agent that is given a model or a script of its own."""
        contestants = self.contestants()
        labels = [setup.label for setup in contestants]
        models = {_model_name(setup) for setup in contestants}
        for agent_id, role in self.roles().items():
            setup = self.setup(agent_id)
            own = [name for name in (agent_id, role) if (it := self.agents.get(name)) and (it.model or it.player)]
            if own and setup not in contestants and models != {_model_name(setup)}:
                labels.append(f"{own[0]}: {setup.label}")
        return " + ".join(dict.fromkeys(labels))

    @property
    def is_scripted(self) -> bool:
        return all(self.setup(agent_id).is_scripted for agent_id in self.roles())

    @property
    def most_days(self) -> int:
        return self.days

    def models(self) -> dict[str, ModelSettings]:
        """Every model that the run calls, by the key of its settings."""
        found = {}
        for agent_id, role in self.roles().items():
            if model := (setup := self.setup(agent_id)).model or setup.scaffold_model:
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
        if any(self.setup(agent_id).context.policy == "retrieve" for agent_id in self.roles()):
            make_ready(self.embedding_model)

    def rules(self) -> dict[str, Any]:
        """The settings that must be equal for two scores to be comparable."""
        own = type(self).model_fields.keys() - RunParams.model_fields.keys() - set(self.NOT_RULES)
        rules = self.model_dump(mode="json", include=dict.fromkeys(["days", *own], True) | {"limits": {"messages"}})
        return rules | {"study": self.definition.name}

    def _overridden(self, setup: AgentSetup, agent_id: str) -> AgentSetup:
        for name in dict.fromkeys((self.roles()[agent_id], agent_id)):
            if name in self.agents:
                setup = setup.overridden(self.agents[name])
        return setup

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if self.scaffold and "program" not in self.PLAYERS:
            raise ValueError("scaffold: this study has no seat for an outside player")
        roles = self.roles()
        names = dict.fromkeys([*roles.values(), *roles])
        for name in self.agents.keys() - names.keys():
            raise ValueError(f"agents.{name} is no role or agent of this run. {suggest(name, names)}".rstrip("."))
        players = {"player": self.player} | {f"agents.{name}.player": own.player for name, own in self.agents.items()}
        for key, player in players.items():
            if player is not None and player not in self.PLAYERS:
                raise ValueError(f"{key} cannot be {player[:40]!r}. {suggest(player, self.PLAYERS)}".rstrip("."))
        return self


def _model_name(setup: AgentSetup) -> str | None:
    return model.shown_name if (model := setup.model or setup.scaffold_model) else None
