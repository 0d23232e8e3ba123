"""Playing a study from outside: your own agent, a person or an MCP client."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import orjson

from simlib.agents.players import OUTSIDE_PLAYERS, AwaitingMove, OutsidePlayer, news, tool_call
from simlib.creation import create_run, find_run
from simlib.environments.study import RunParams
from simlib.errors import InputError
from simlib.models.messages import parse_json
from simlib.params import ParamsSource, load_params
from simlib.repair import read_or_rebuild
from simlib.results import Run
from simlib.runner import OpenRun
from simlib.store.folder import Folder, Location


class Game:
    """One agent's seat in a run. Every move is journalled, so the run can be replayed, forked and taken up again."""

    def __init__(self, outputs: Folder, run_id: str, named: RunParams | None = None) -> None:
        self.run, self.run_id = Run(outputs, run_id), run_id
        manifest = read_or_rebuild(self.run.folder)
        if manifest.status == "finished":
            raise InputError(f"{run_id} has finished.")
        if not _outside_seats(load_params(manifest.params)):
            raise InputError(f"{run_id} has no seat for an outside player. Go on with: simlib resume {run_id}")
        self._open = OpenRun(self.run.folder, named=named)
        self._advance()
        seat = _outside_seats(self._open.engine.params)[0]
        self._agent = next(agent for agent in self._open.engine.simulation.agents if agent.id == seat)

    @property
    def briefing(self) -> str:
        """The system prompt, and what has been said since the last move."""
        return f"{self._agent.system.content}\n\n{self.news}"

    @property
    def news(self) -> str:
        """What the agent has been told since its last move."""
        return news(self._agent.history.messages)

    @property
    def transcript(self) -> list[dict[str, Any]]:
        """The chat messages that a model in this seat would be sent now."""
        return [self._agent.system.data, *(message.data for message in self._agent.history.view)]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tool schemas, in OpenAI's format."""
        return list(self._agent.tools.specs)

    @property
    def day(self) -> int:
        return self._open.engine.days_done + (not self.done)

    @property
    def done(self) -> bool:
        return self._open.manifest.status == "finished"

    def call(self, tool: str, /, **arguments: Any) -> str:
        """Use a tool. Returns the text that a model would see, the morning report included when a day ends."""
        if self.done:
            return "The run has ended."
        if self._open.manifest.status != "running":
            raise InputError(f"This game is closed. Take it up again with simlib.play(run_id='{self.run_id}').")
        player = self._agent.player
        assert isinstance(player, OutsidePlayer)
        try:
            move = parse_json(json.dumps([str(tool), arguments], default=_plain_value))
            player.next_move = tool_call(*move)
        except (TypeError, ValueError, RecursionError, orjson.JSONEncodeError) as error:
            raise InputError(f"The arguments of {tool} must be JSON values: {error}") from None
        self._advance()
        return self.news + ("\n\nThe run has ended." if self.done else "")

    def close(self) -> None:
        """Leave the seat. An unfinished run is paused."""
        self._open.close(AwaitingMove())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _advance(self) -> None:
        with suppress(AwaitingMove):
            self._open.advance()


def _plain_value(value: Any) -> Any:
    if not hasattr(value, "item"):
        raise TypeError(f"{type(value).__name__} is not one")
    return value.item()  # a NumPy number


def _outside_seats(params: RunParams) -> list[str]:
    castings = {agent_id: params.casting(agent_id) for agent_id in params.roles()}
    return [agent_id for agent_id, cast in castings.items() if cast.model is None and cast.player in OUTSIDE_PLAYERS]


def seat_params(source: ParamsSource, overrides: Mapping[str, Any], player: str) -> RunParams:
    """The params with an outside player in the first seat, unless they give it another."""
    params = load_params(source, overrides)
    if player not in params.PLAYERS:
        raise InputError(f"The {params.study} study has no seat for an outside player.")
    if _outside_seats(params):
        return params
    return load_params(params, params.with_outside_player(player))


def play(
    params: ParamsSource = None,
    /,
    *,
    outputs: Location = None,
    run_id: str | None = None,
    played_by: str = "program",
    **overrides: Any,
) -> Game:
    """Start a run in which you make the moves, or with `run_id` alone take one up again."""
    folder = Folder.outputs(outputs)
    if run_id and params is None and not overrides:
        return Game(folder, find_run(folder, run_id).name)
    checked = seat_params(params, overrides, played_by)
    return Game(folder, create_run(folder, checked, run_id).name, checked)
