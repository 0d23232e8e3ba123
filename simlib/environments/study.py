"""What a study gives the core: one `Study`, with a simulation that can be stepped day by day."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from simlib.agents.agent import Agent
from simlib.agents.equipment import extra_tools
from simlib.agents.players import ScriptedPlayer
from simlib.agents.runtime import Runtime
from simlib.agents.tools import Tool, Toolbox
from simlib.analysis.grading import claim_graders
from simlib.core.loading import load, locate
from simlib.core.money import ScoreFormat
from simlib.environments.params import RunParams
from simlib.store.frames import Graders
from simlib.store.tables import Table

if TYPE_CHECKING:
    from simlib.environments.presentation import Presentation

RESIGN = "resign-game"
"""The call with which an outside player gives up its seat. The hyphen keeps it apart from every tool's name."""


class Simulation:
    """A world and its agents. A small study needs only `play_day` and `score`."""

    allows_resigning = False

    def __init__(self, params: Any, runtime: Runtime) -> None:
        self.params, self.runtime = params, runtime
        self.agents: list[Agent] = []
        self._system_prompts: dict[str, str] = {}

    @property
    def day(self) -> int:
        return self.runtime.journal.day

    def add_agent(self, id: str, system: str, tools: Iterable[Tool] = ()) -> Agent:
        """`id` is one of `params.roles()`. With no model, a script that abstains plays it."""
        toolbox = Toolbox([*tools, *extra_tools(self.runtime, id)])
        self.agents.append(agent := Agent(self.runtime, id, self.params.roles()[id], toolbox.specs, toolbox.call))
        self._system_prompts[id] = system
        self._set_up(agent)
        return agent

    def record(self, table: str, /, **columns: object) -> None:
        """Add a row for today to one of the study's tables."""
        declared: Mapping[str, type] = next(
            (own.columns for own in self.params.definition.tables if own.name == table), {}
        )
        if unknown := columns.keys() - declared.keys():
            raise ValueError(f"The study's tables declare no {table}.{min(unknown)}.")
        self.runtime.journal.row(table, **columns)

    def configure(self, params: Any) -> None:
        """Take up the settings of a fork."""
        self.params = params
        for agent in self.agents:
            self._set_up(agent)

    def take_over(self) -> None:
        """At a sweep's start, after `configure`: tell the new players where they stand."""
        for agent in self.agents:
            agent.refuse_open_calls("Not run, since another player has taken over.")
            if state := self.present_state(agent.id):
                agent.tell(self.runtime.wording("taking_over", day=self.day, state=state))

    def begin_day(self) -> None:
        pass

    def play_day(self) -> None:
        """Let the agents act. Called again after each move of an outside player."""
        raise NotImplementedError

    def end_day(self) -> None:
        pass

    def end_reason(self, days_done: int) -> str | None:
        """Why the run is over, if it is."""
        cap = self.params.limits.messages
        if days_done >= self.params.days:
            return "completed"
        return "message_limit" if cap and any(len(agent.history.messages) >= cap for agent in self.agents) else None

    def score(self) -> float | None:
        raise NotImplementedError

    def own_score(self, agent_id: str) -> float | None:
        """One agent's score, where each has its own."""
        return self.score()

    def make_ready_for(self, tool: str) -> None:
        """Raise an InputError if this machine cannot run an outside player's call, before that is journalled."""

    def present_state(self, agent_id: str) -> str:
        """What a restarted scaffold, or a player that takes over, is told. It must change nothing.

        A sweep can start mid-run only in a study that has one.
        """
        return ""

    def _set_up(self, agent: Agent) -> None:
        system = "\n\n".join(filter(None, [self._system_prompts[agent.id], self.params.hint]))
        agent.set_up(self.params.setup(agent.id), system, ScriptedPlayer)


@dataclass(frozen=True)
class Score:
    name: str | Callable[[Any], str]
    """Or a function of the params that gives it."""
    format: ScoreFormat = "number"
    higher_is_better: bool = True

    def name_for(self, params: RunParams) -> str:
        return self.name if isinstance(self.name, str) else self.name(params)


@dataclass(frozen=True)
class Baselines:
    """The scripted runs that a sweep adds."""

    player: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    """Further settings that it has, whatever those of the player that it is set beside."""
    untreated: Mapping[str, Any] = field(default_factory=dict)
    """One value for each rule that is the treatment under test, and so does not keep runs from being compared."""

    def of(self, params: RunParams) -> dict[str, Any]:
        blanks = dict.fromkeys({"model", "agents", "hint", "scaffold", "prompts", "probes"} & vars(params).keys())
        return blanks | {"player": self.player, "tools": [], **self.changes}


@dataclass(frozen=True)
class Study:
    name: str
    simulation: type[Simulation]
    score: Score
    params: type[RunParams] = RunParams
    tables: Sequence[Table] = ()
    rules_version: int = 1
    """Raised, once a release, when the same params and replies would give other rows."""
    prompts: Path | None = None
    """A folder of templates, for `runtime.wording`."""
    answers: Sequence[type[BaseModel]] = ()
    """The typed answers, whose schemas are stored with a run as wording."""
    graders: Graders = field(default_factory=claim_graders)
    baselines: Baselines | None = None
    presentation: str | None = None
    """The import path of its `Presentation`, which is loaded only when something is drawn."""

    def presented(self) -> "Presentation":
        from simlib.environments.presentation import Presentation  # charts are slow to import

        return load(locate(self.presentation)) if self.presentation else Presentation()
