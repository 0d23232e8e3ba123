"""The seat of a player outside the run."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import orjson

from simlib.agents.players import AwaitingMove, OutsidePlayer, news, tool_call
from simlib.core.errors import InputError
from simlib.environments.study import RESIGN
from simlib.models.messages import Json, parse_json
from simlib.runs.results import Run

if TYPE_CHECKING:
    from simlib.runs.runner import OpenRun

_RESIGN_TOOL = {
    "name": RESIGN,
    "description": (
        "End your game early, for good. The machine runs on unattended to the last day, with its fees and penalties, "
        "and any rivals play on. You score what waiting out every day would score, and the run is marked as resigned."
    ),
    "parameters": {
        "type": "object",
        "properties": {"confirm": {"type": "boolean", "description": "Yes, end my game"}},
        "required": ["confirm"],
    },
}


class Game:
    """One agent's seat in a run. Every move is journalled, so the run can be replayed, forked and taken up again."""

    def __init__(self, opened: "OpenRun") -> None:
        """`opened` has been played up to an outside player's move."""
        self._open, self.run_id = opened, opened.folder.name
        self.run = Run(opened.folder.parent, self.run_id)
        self._agent = next(agent for agent in opened.engine.simulation.agents if agent.setup.is_outside)

    @property
    def briefing(self) -> str:
        """The system prompt, and what has been said since the last move."""
        return f"{self._agent.system.content}\n\n{self.news}"

    @property
    def news(self) -> str:
        """What the agent has been told since its last move."""
        return str(news(self._agent.history.messages))

    @property
    def transcript(self) -> list[dict[str, Any]]:
        """The chat messages that a model in this seat would be sent now."""
        return [self._agent.system.data, *(message.data for message in self._agent.history.view)]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tool schemas, in OpenAI's format."""
        return list(self._agent.tools.specs)

    @property
    def moves(self) -> list[dict[str, Any]]:
        """The name, description and parameters of all that `call` takes: the tools, and resigning."""
        resigning = [_RESIGN_TOOL] if self._open.engine.simulation.allows_resigning else []
        return [*(tool["function"] for tool in self.tools), *resigning]

    @property
    def position(self) -> int:
        """A number that rises with every move, and so tells whether the game has moved on."""
        return self._agent.history.next_seq

    @property
    def score(self) -> float | None:
        """This seat's own, as it stands. In the Arena, `run.score` is the mean of all seats."""
        return self._open.engine.simulation.own_score(self._agent.id)

    @property
    def day(self) -> int:
        return self._open.engine.days_done + (self._open.manifest.status != "finished")

    @property
    def done(self) -> bool:
        return self._open.manifest.status == "finished"

    def call(self, tool: str, /, **arguments: Any) -> str:
        """Use a tool. Returns the text that a model would see, the morning report included when a day ends."""
        if self.done:
            return "The run has ended."
        if self._open.manifest.status != "running":
            raise InputError(f"This game is closed. Take it up again with simlib.play(run_id='{self.run_id}').")
        if tool == RESIGN and arguments.get("confirm") is not True:
            return "Error: Resigning cannot be undone, so it needs `confirm`. The game goes on."
        try:
            self._open.engine.simulation.make_ready_for(tool)
        except InputError as error:
            raise InputError(f"{tool} cannot be used on this machine, so no move was made. {error}") from None
        try:
            move = tool_call(*parse_json(json.dumps([str(tool), arguments], default=_plain_value)))
        except (TypeError, ValueError, RecursionError, orjson.JSONEncodeError) as error:
            raise InputError(f"The arguments of {tool} must be JSON values: {error}") from None
        self._hand_in(move)
        return self.news + ("\n\nThe run has ended." if self.done else "")

    def resign(self) -> str:
        """End the game for good. It scores as if every remaining day were waited out, and is marked as resigned."""
        if not self._open.engine.simulation.allows_resigning:
            raise InputError("This study has no rule for resigning. close() pauses the game.")
        return self.call(RESIGN, confirm=True)

    def close(self) -> None:
        """Leave the seat. An unfinished run is paused."""
        self._open.close(AwaitingMove())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _hand_in(self, move: Json) -> None:
        assert isinstance(self._agent.player, OutsidePlayer)
        self._agent.player.next_move = move
        with suppress(AwaitingMove):
            self._open.advance()


def _plain_value(value: Any) -> Any:
    if not hasattr(value, "item"):
        raise TypeError(f"{type(value).__name__} is not one")
    return value.item()  # a NumPy number
