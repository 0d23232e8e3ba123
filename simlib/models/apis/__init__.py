"""The providers' APIs. Each module only translates: from the chat-completions shape that simlib keeps, and back."""

from collections.abc import Iterable
from typing import Any, Protocol

from simlib.models.apis import anthropic, chat, responses
from simlib.models.messages import Json, Request
from simlib.models.settings import Api, ModelSettings


class Translator(Protocol):
    PATH: str

    def body(self, request: Request, model: ModelSettings) -> tuple[bytes, int]:
        """The request, and the checksum of its prompt, to which the reply's reasoning is bound."""

    def assembled(self, events: Iterable[Json]) -> Json | None:
        """A stream as the response that would have come whole, or as its error. None if it stops short."""

    def completion(self, content: Any) -> Json | None:
        """A response as a chat completion, with the `native` items to send back. None if it holds no reply."""

    def usage(self, counts: Json) -> Json:
        """A response's usage, under the names that a chat completion has."""


APIS: dict[Api, Translator] = {"chat": chat, "responses": responses, "anthropic": anthropic}
