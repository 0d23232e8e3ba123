"""Whoever makes an agent's moves: a model, a script or a person."""

from collections.abc import Generator, Sequence
from typing import Any, Protocol

import orjson

from simlib.core.facts import joined
from simlib.core.wording import Answer, Wording
from simlib.models.gateway import Gateway
from simlib.models.messages import Json, Message, Request
from simlib.models.settings import ModelSettings
from simlib.models.structured import ask
from simlib.store.journal import digest

OUTSIDE_PLAYERS = {"person": "a person", "program": "outside program", "mcp": "MCP client"}


def scripted_label(name: str) -> str:
    return f"{name} (scripted, not an LLM)"


def tool_call(tool: str, arguments: Json) -> Json:
    function = {"name": tool, "arguments": orjson.dumps(arguments).decode()}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": "", "type": "function", "function": function}]}


def say(text: str) -> Json:
    return {"role": "assistant", "content": text}


class Player(Protocol):
    def reply(self, request: Request) -> Json:
        """The next assistant message."""

    def answer(self, request: Request, schema: type[Answer]) -> tuple[Answer | None, str, int]:
        """A typed answer (None if malformed), its text, and the size of the prompt that was sent."""


class ModelPlayer:
    def __init__(self, gateway: Gateway, model: ModelSettings, wording: Wording) -> None:
        self._gateway, self._model, self._wording = gateway, model, wording

    def reply(self, request: Request) -> Json:
        message: Json = self._gateway.complete(request, self._model)["message"]
        return message

    def answer(self, request: Request, schema: type[Answer]) -> tuple[Answer | None, str, int]:
        return ask(self._gateway, request, self._model, schema, self._wording)


class ScriptedPlayer:
    """The base of scripts. It writes no summaries, and abstains unless `decide` is overridden."""

    def reply(self, request: Request) -> Json:
        return say("") if request.purpose.endswith("summary") else self.move(request)

    def move(self, request: Request) -> Json:
        return say("")

    def decide(self, request: Request, schema: type[Answer]) -> Json:
        return dict.fromkeys(schema.model_fields)

    def answer(self, request: Request, schema: type[Answer]) -> tuple[Answer | None, str, int]:
        text = orjson.dumps(self.decide(request, schema)).decode()
        return schema.model_validate_json(text), text, request.tokens


Routine = Generator[Json, str, Any]


class RoutinePlayer(ScriptedPlayer):
    """A script written as a generator: it yields a message, and is sent all that the agent was told since."""

    _routine: Routine | None = None

    def routine(self) -> Routine:
        raise NotImplementedError

    def move(self, request: Request) -> Json:
        self.request = request
        if self._routine is None:
            self._routine = self.routine()
            return next(self._routine)
        return self._routine.send(news(request.messages))


def news(messages: Sequence[Message]) -> str:
    """What an agent has been told since its last turn."""
    told = []
    for message in reversed(messages):
        if message.data["role"] == "assistant":
            break
        told += [message.content] if message.recalls is None else []
    return joined("\n\n", reversed(told))


class AwaitingMove(Exception):
    """It is the outside player's turn."""


class OutsidePlayer(ScriptedPlayer):
    """A person or program whose moves arrive one by one and are journalled."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._journal = gateway, gateway.journal
        self.next_move: Json | None = None

    def move(self, request: Request) -> Json:
        """A scaffold's model calls come in among its moves, so that a replay books them in the same places."""
        seen = digest(request.messages[-1].wire)
        while True:
            entry = self._journal.input(request.agent_id, "move", seen, self._take_move)
            if "bill" not in (value := entry["value"]):
                return dict(value)
            self._gateway.book(request.agent_id, "scaffold", entry)
            texts = {name: orjson.dumps(value[key]).decode() for name, key in (("sent", "sent"), ("reply", "message"))}
            place = {"seq": entry["input"][2], "repeated": value["repeated"]}
            self._journal.row("scaffold_calls", agent_id=request.agent_id, **place, **texts)

    def _take_move(self) -> Json:
        move, self.next_move = self.next_move, None
        if move is None:
            raise AwaitingMove
        return move
