"""One HTTP attempt at an OpenAI-compatible endpoint."""

import ssl
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any

import httpx2
import openai
import orjson

from simlib.models.faults import Fault, classify
from simlib.models.messages import parse_json
from simlib.models.settings import OPENAI_URL, ModelSettings

MAX_REPLY_BYTES = 16_000_000

_deadline: ContextVar[float] = ContextVar("deadline")


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates is slow, so runs share them."""
    return httpx2.create_ssl_context()


class Endpoint:
    def __init__(self, model: ModelSettings) -> None:
        self.model = model
        self.has_answered = False
        self._key = model.api_key()
        http = httpx2.Client(verify=_tls(), follow_redirects=False, event_hooks={"response": [self._hold_to_deadline]})
        self._client = openai.OpenAI(
            base_url=model.url,
            api_key=self._key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(model.timeout_seconds, connect=min(model.timeout_seconds, 15)),
            http_client=http,
        )
        # The SDK takes headers from the environment, and those are meant for OpenAI alone.
        headers: dict[str, Any] = {"Content-Type": "application/json"}
        if model.url != OPENAI_URL:
            inherited = {"OpenAI-Organization", "OpenAI-Project", *self._client._custom_headers}
            headers = dict.fromkeys(inherited, openai.omit) | headers
            headers["Authorization"] = f"Bearer {self._key}" if self._key else openai.omit
        # Each header costs CPU on every call, and these only describe the SDK.
        chatter = [name for name in self._client.default_headers if name.lower().startswith("x-stainless")]
        self._headers = (
            dict.fromkeys([*chatter, "x-stainless-retry-count", "x-stainless-read-timeout"], openai.omit) | headers
        )
        self._url = f"{model.url}/chat/completions"

    def post(self, body: bytes) -> tuple[Any, Fault | None]:
        """The response's JSON with the key blanked, and the fault if it holds no usable reply."""
        started = time.monotonic()
        try:
            response = self._send(body)
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            if isinstance(cause, httpx2.TimeoutException):
                waited = time.monotonic() - started
                message = f"No reply from {self.model.url} in {waited:.0f} s (model.timeout_seconds)."
                return None, Fault("timeout", message, passing=True)
            kind = "unreachable" if isinstance(cause, httpx2.ConnectError) else "connection"
            return None, Fault(kind, self._blank(f"No reply from {self.model.url}: {cause}"), passing=True)
        self.has_answered = True
        try:
            content = parse_json(response.content)
        except ValueError:
            content = response.content.decode(errors="replace")
        usable = response.is_success and _holds_a_reply(content)
        # A stand-in key for a local server may be an ordinary word, which a model is free to use.
        if self._key and not (usable and (len(self._key) < 7 or (self._key.isalpha() and len(self._key) < 16))):
            content = orjson.loads(self._blank(orjson.dumps(content).decode()))
        return content, None if usable else classify(response.status_code, response.headers, content, self.model)

    def close(self) -> None:
        self._client.close()

    def _send(self, body: bytes) -> httpx2.Response:
        _deadline.set(time.monotonic() + self.model.timeout_seconds)
        try:
            options: openai.RequestOptions = {"headers": self._headers}
            return self._client.post(self._url, cast_to=httpx2.Response, content=body, options=options)
        except openai.APIStatusError as error:
            return error.response

    def _blank(self, text: str) -> str:
        if not self._key or len(self._key) < 6:
            return text
        return text.replace(orjson.dumps(self._key).decode()[1:-1], "[key]")

    def _hold_to_deadline(self, response: httpx2.Response) -> None:
        """A socket timeout restarts with every byte, so keep-alive bytes could hold a call for ever."""
        deadline = _deadline.get()
        response.request.extensions["timeout"]["read"] = max(deadline - time.monotonic(), 0.01)
        response.stream = _DeadlineStream(response.stream, deadline)


class _DeadlineStream(httpx2.SyncByteStream):
    def __init__(self, stream: Any, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            size += len(chunk)
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("deadline")
            if size > MAX_REPLY_BYTES:
                raise httpx2.ReadError(f"the reply is over {MAX_REPLY_BYTES:,} bytes")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _holds_a_reply(content: Any) -> bool:
    match content:
        case {"choices": [{"message": dict()} as choice, *_]}:
            return not (content.get("error") or choice.get("error") or choice.get("finish_reason") == "error")
    return False
