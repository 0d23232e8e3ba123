"""A user's own agent in the first seat, with the run's model behind a loopback address."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from simlib.core.errors import InputError, Paused
from simlib.models.messages import NATIVE, Json, Message, Request, ToolSpecs, without
from simlib.models.settings import ModelSettings
from simlib.runs.seat import Game

if TYPE_CHECKING:
    from simlib.runs.proxy import ModelProxy
    from simlib.runs.runner import OpenRun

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
    def briefing(self) -> str:
        if not self.restarted or self._has_moved:
            return super().briefing
        state = self._open.engine.simulation.present_state(self._agent.id)
        notice = self._agent.runtime.wording("restarted", day=self.day, state=state)
        return f"{self._agent.system.content}\n\n{notice}\n\n{self.news}"

    def call(self, tool: str, /, **arguments: Any) -> str:
        with self._turn():
            self._has_moved = True
            return super().call(tool, **arguments)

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
    def _proxy(self) -> "ModelProxy":
        from simlib.runs.proxy import ModelProxy  # its server is slow to import

        if (model := self._agent.setup.scaffold_model) is None:
            raise InputError("The scaffold asks for game.base_url, but the run has no model. Set model.name.")
        return ModelProxy(partial(self._complete, model))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """For a move or a model call. Whatever stops the run is kept, and raised at each later one."""
        with self._one_at_a_time:
            if self._stop:
                raise self._stop
            try:
                yield
            except BaseException as error:
                # A scaffold may recover from a bad argument, and from an overflow of the context that it manages.
                is_overflow = isinstance(error, Paused) and error.reason == "context_overflow"
                is_closed = self._open.manifest.status not in ("running", "finished")
                if is_closed or not (is_overflow or isinstance(error, InputError)):
                    self._stop = error
                raise

    def _complete(self, model: ModelSettings, body: Json) -> Json:
        with self._turn():
            if super().done:
                raise InputError("The run has ended.")
            request, repeated = self._request(model, body)
            reply = self._open.engine.gateway.complete_unjournalled(request, model)
            for call in reply["message"].get("tool_calls", ()):
                self._calls_named += 1
                call["id"] = call["id"] or f"call_{self._calls_named}"
            if NATIVE in reply["message"]:
                self._native[_identity(reply["message"])] = reply["message"][NATIVE]
            self._sent = [request.system, *request.messages]
            self._hand_in(reply | {"repeated": repeated, "sent": [_as_given(sent) for sent in self._sent[repeated:]]})
            return reply

    def _request(self, model: ModelSettings, body: Json) -> tuple[Request, int]:
        """With the number of messages that it repeats from the last: storing all each time would grow as a square."""
        try:
            given = [_plain(message) for message in body["messages"]]
            are_same = [_as_given(old) == new for old, new in zip(self._sent, given, strict=False)]
            same = [*are_same, False].index(False)
            added = [Message(self._with_reasoning(data), model.name) for data in given[same:]]
            first, *rest = *self._sent[:same], *added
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
