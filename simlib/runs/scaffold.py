"""A user's own agent in the first seat, with the run's model behind a loopback address."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from simlib.core.errors import InputError, Paused
from simlib.models.messages import NATIVE, Json, Message, Request, ToolSpecs, without
from simlib.runs.proxy import ModelProxy
from simlib.runs.seat import Game

if TYPE_CHECKING:
    from simlib.runs.runner import OpenRun

Result = TypeVar("Result")

_PASSED_ON = (
    *("tool_choice", "response_format", "parallel_tool_calls", "stop", "top_p", "seed"),
    *("temperature", "max_tokens", "max_completion_tokens", "reasoning_effort"),
)


class ScaffoldGame(Game):
    """The `game` that a scaffold is given."""

    def __init__(self, opened: "OpenRun") -> None:
        super().__init__(opened)
        self.restarted = opened.engine.journal.had_inputs or opened.engine.days_done > 0
        """Whether the run was resumed or forked, so that the scaffold has lost what it held in memory."""
        self._has_moved = False
        self._one_at_a_time = threading.RLock()
        self._sent: list[Message] = []
        self._native: dict[tuple[str, ...], Json] = {}
        """The reasoning that a chat completion has no place for. It is put back when its message is sent again."""
        self._calls_named = 0
        self._stop: BaseException | None = None

    @property
    def base_url(self) -> str:
        return self._proxy.base_url

    @property
    def api_key(self) -> str:
        return self._proxy.api_key

    @property
    def done(self) -> bool:
        """Also true once the run has had to stop, so that a loop that swallows every error still ends."""
        return self._stop is not None or super().done

    @property
    def day(self) -> int:
        return self._open.engine.days_done + (not super().done)

    @property
    def briefing(self) -> str:
        if not self.restarted or self._has_moved:
            return super().briefing
        state = self._open.engine.simulation.present_state(self._agent.id)
        notice = self._agent.runtime.wording("restarted", day=self.day, state=state)
        return f"{self._agent.system.content}\n\n{notice}\n\n{self.news}"

    def call(self, tool: str, /, **arguments: Any) -> str:
        with self._one_at_a_time:
            self._has_moved = True
            return self._until_stopped(lambda: Game.call(self, tool, **arguments))

    def play(self, scaffold: Callable[["ScaffoldGame"], object]) -> None:
        """Frameworks wrap or swallow exceptions, so whatever stopped the run is raised again from here."""
        try:
            scaffold(self)
            if not super().done:
                raise Paused("scaffold_returned", "The scaffold returned before game.done. A resume starts it again.")
        except BaseException as error:
            with self._one_at_a_time:
                self._stop = self._stop or error
                self._open.close(self._stop)
            if not super().done:
                raise self._stop from self._stop.__cause__
        finally:
            if "_proxy" in vars(self):
                self._proxy.close()

    @cached_property
    def _proxy(self) -> ModelProxy:
        if self._agent.setup.scaffold_model is None:
            raise InputError("The scaffold asks for game.base_url, but the run has no model. Set model.name.")
        return ModelProxy(self._complete)

    def _until_stopped(self, act: Callable[[], Result]) -> Result:
        if self._stop:
            raise self._stop
        try:
            return act()
        except BaseException as error:
            # A scaffold may recover from a bad argument, and from an overflow of the context that it manages.
            is_overflow = isinstance(error, Paused) and error.reason == "context_overflow"
            if not (is_overflow or isinstance(error, InputError)) or self._open.manifest.status != "running":
                self._stop = error
            raise

    def _complete(self, body: Json) -> Json:
        with self._one_at_a_time:
            if super().done:
                raise InputError("The run has ended.")
            request, repeated = self._request(body)
            return self._until_stopped(lambda: self._call_model(request, repeated))

    def _call_model(self, request: Request, repeated: int) -> Json:
        model = self._agent.setup.scaffold_model
        assert model
        reply = self._open.engine.gateway.complete_unjournalled(request, model)
        for call in reply["message"].get("tool_calls", ()):
            self._calls_named += 1
            call["id"] = call["id"] or f"call_{self._calls_named}"
        if NATIVE in reply["message"]:
            self._native[_identity(reply["message"])] = reply["message"][NATIVE]
        self._sent = [request.system, *request.messages]
        sent = [_as_given(message) for message in self._sent[repeated:]]
        self._hand_in(reply | {"repeated": repeated, "sent": sent})
        return reply

    def _request(self, body: Json) -> tuple[Request, int]:
        """With the number of messages that it repeats from the last: storing all each time would grow as a square."""
        model = self._agent.setup.scaffold_model
        assert model
        try:
            given = [_plain(message) for message in body["messages"]]
            pairs = enumerate(zip(self._sent, given, strict=False))
            same = next(
                (place for place, (old, new) in pairs if _as_given(old) != new), min(len(self._sent), len(given))
            )
            first, *rest = [
                *self._sent[:same],
                *(Message(self._with_reasoning(data), model.name) for data in given[same:]),
            ]
            tools = ToolSpecs(body.get("tools") or ())
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(f"The request is not a chat completion with text and function tools: {error!r}") from None
        # What the run's own settings fix, a scaffold cannot change.
        fixed = {name for name in _PASSED_ON if getattr(model, name, None) is not None}
        fixed |= {"max_tokens", "max_completion_tokens"} if model.output_cap else set()
        options = {name: body[name] for name in _PASSED_ON if body.get(name) is not None and name not in fixed}
        tokens = tools.tokens + sum(message.tokens for message in (first, *rest))
        return Request(self._agent.id, "scaffold", first, rest, tokens, tools, options), same

    def _with_reasoning(self, message: Json) -> Json:
        native = message["role"] == "assistant" and self._native.get(_identity(message))
        return message | {NATIVE: native} if native else message


def _as_given(message: Message) -> Json:
    return without(message.data, [NATIVE]) if NATIVE in message.data else message.data


def _identity(message: Json) -> tuple[str, ...]:
    return message["content"] or "", *(call["id"] for call in message.get("tool_calls", ()))


def _plain(message: Json) -> Json:
    """Clients send content in parts, and nulls for the fields that a message lacks."""
    content = message.get("content")
    text = "".join(part["text"] for part in content) if isinstance(content, list) else content
    if message["role"] == "tool" and not isinstance(message["tool_call_id"], str):
        raise TypeError("tool_call_id")
    return {name: value for name, value in without(message, [NATIVE]).items() if value is not None} | {"content": text}
