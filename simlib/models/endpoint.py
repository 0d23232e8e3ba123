"""One HTTP attempt at an endpoint, whichever API it speaks."""

import os
import re
import ssl
import time
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
import orjson

from simlib.core.errors import Paused
from simlib.models.apis import APIS
from simlib.models.apis.fields import headers_of
from simlib.models.faults import Fault, classify, rejected_generation
from simlib.models.messages import NATIVE, TooDeep, parse_json
from simlib.models.settings import OPENAI_URL, ModelSettings
from simlib.models.spoiled import IN_A_ROW

MAX_REPLY_BYTES = 64_000_000  # a stream spends some 200 bytes on each token

# All three APIs put an event's JSON on one line. A full parser of event streams costs far more CPU.
_EVENT = re.compile(rb"^data: ?(\{.*)", re.MULTILINE)

_deadline: ContextVar[float] = ContextVar("deadline")


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates is slow, so runs share them."""
    return httpx2.create_ssl_context()


class Endpoint:
    def __init__(self, model: ModelSettings) -> None:
        self.model = model
        self.has_answered = self._has_worked = False
        self._key, self._api = model.api_key(), APIS[model.chosen_api]
        self._url, self._http = model.url + self._api.PATH, self._http_client()
        self._headers: dict[str, Any] = {"Content-Type": "application/json", **headers_of(model, self._key)}
        # Parsed and merged once, where `post` would do both on every call.
        self._parsed_url, self._all_headers = httpx2.URL(self._url), {**self._http.headers, **self._headers}
        # Anthropic's API is called directly, which saves an SDK's work on each request.
        self._sdk = None if model.chosen_api == "anthropic" else self._openai_client()

    def post(self, body: bytes) -> tuple[Any, Fault | None]:
        """A chat completion, or what came in its place and the fault. The key is blanked in either."""
        started = time.monotonic()
        try:
            response = self._send(body)
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            return None, self._no_reply(error.__cause__ if isinstance(error, openai.APIError) else error, started)
        self.has_answered = True
        is_stream = response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")
        try:
            events = map(parse_json, _EVENT.findall(response.content) if is_stream else ())
            content = self._api.assembled(events) if is_stream else parse_json(response.content)
        except TooDeep as error:
            message = f"The reply from {self.model.url} is {error}."
            return None, Fault("bad_reply", message, passing=True, tries=IN_A_ROW, may_be_billed=True)
        except ValueError:
            content = response.content.decode(errors="replace")
        if is_stream and content is None:
            return None, self._no_reply(EOFError("the stream stopped before its end"), started)
        completion = self._api.completion(content) if response.is_success else None
        content, usable = completion or content, completion is not None
        # A stand-in key for a local server may be an ordinary word, which a model is free to use.
        if self._key and not (usable and (len(self._key) < 7 or (self._key.isalpha() and len(self._key) < 16))):
            content = orjson.loads(self._blank(orjson.dumps(content).decode()))
        if not usable and (written := rejected_generation(response.status_code, content)) is not None:
            choice = {"message": {"content": written}, "finish_reason": "rejected"}
            content, usable = {"choices": [choice], NATIVE: []}, True
        if usable:
            self._has_worked = True
            return content, None
        fault = classify(response.status_code, response.headers, content, self.model, self._has_worked)
        fault.message += self._proxy_note
        fault.may_be_billed |= is_stream and fault.cause == "server_error"  # the work had begun
        return content, fault

    def close(self) -> None:
        self._http.close()

    def _send(self, body: bytes) -> httpx2.Response:
        _deadline.set(time.monotonic() + self.model.timeout_seconds)
        if self._sdk is None:
            return self._http.send(httpx2.Request("POST", self._parsed_url, content=body, headers=self._all_headers))
        try:
            options: openai.RequestOptions = {"headers": self._headers}
            return self._sdk.post(self._url, cast_to=httpx2.Response, content=body, options=options)
        except openai.APIStatusError as error:
            return error.response

    def _no_reply(self, cause: BaseException | None, started: float) -> Fault:
        is_unreached = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
        kind, detail = "unreachable" if is_unreached else "connection", f": {cause}"
        if isinstance(cause, httpx2.TimeoutException) and not is_unreached:
            kind, detail = "timeout", f" in {time.monotonic() - started:.0f} s (model.timeout_seconds)."
        message = self._blank(f"No reply from {self.model.url}{detail}{self._proxy_note}")
        # Once the request is sent, the endpoint may have done the work.
        return Fault(kind, message, passing=True, may_be_billed=not is_unreached)

    def _openai_client(self) -> openai.OpenAI:
        url, key = self.model.url, self._key or "none"
        sdk = openai.OpenAI(
            base_url=url, api_key=key, max_retries=0, timeout=self._http.timeout, http_client=self._http
        )
        # Each header costs CPU on every call, and these only describe the SDK.
        unwanted = [name for name in sdk.default_headers if name.lower().startswith("x-stainless")]
        unwanted += ["x-stainless-retry-count", "x-stainless-read-timeout"]
        if url != OPENAI_URL:  # the SDK takes headers from the environment, and those are meant for OpenAI alone
            unwanted += ["OpenAI-Organization", "OpenAI-Project", "Authorization", *sdk._custom_headers]
        self._headers = dict.fromkeys(unwanted, openai.omit) | self._headers
        return sdk

    def _http_client(self) -> httpx2.Client:
        """A proxy could not reach this machine's own loopback address, so none is used for it."""
        host = urlsplit(self.model.url).hostname or ""
        is_local = host in ("localhost", "::1") or re.fullmatch(r"127(\.\d+){3}", host) is not None
        proxies = [name for name, url in os.environ.items() if url and re.fullmatch("(all|https?)_proxy", name.lower())]
        self._proxy_note = f"\nA proxy is set by {' and '.join(proxies)}." if proxies and not is_local else ""
        hooks = {"response": [self._read_in_time]}
        timeout = httpx2.Timeout(self.model.timeout_seconds, connect=min(self.model.timeout_seconds, 15))
        try:
            return httpx2.Client(
                verify=_tls(), timeout=timeout, trust_env=not is_local, follow_redirects=False, event_hooks=hooks
            )
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            # The error's own text may hold the proxy's password.
            need = (
                "A SOCKS proxy needs: pip install socksio." if isinstance(error, ImportError) else "Check its address."
            )
            names = " or ".join([*proxies, *(name for name in os.environ if name.lower() == "no_proxy")])
            raise Paused("proxy", f"The proxy settings in {names} cannot be used. {need}") from None

    def _blank(self, text: str) -> str:
        if not self._key or len(self._key) < 6:
            return text
        return text.replace(orjson.dumps(self._key).decode()[1:-1], "[key]")

    def _read_in_time(self, response: Any) -> None:
        """Whole, as nothing is acted on before it is journalled. A socket's own timeout restarts with every byte."""
        deadline, content = _deadline.get(), bytearray()
        response.request.extensions["timeout"]["read"] = max(deadline - time.monotonic(), 0.01)
        for chunk in response.stream:
            content += chunk
            if time.monotonic() > deadline:
                raise httpx2.ReadTimeout("deadline")
            if len(content) > MAX_REPLY_BYTES:
                raise httpx2.ReadError(f"the reply is over {MAX_REPLY_BYTES:,} bytes")
        # llama.cpp hangs up after a stream without saying so, and the next request would be lost on that connection.
        if self.model.is_streamed and "llama.cpp" in response.headers.get("server", ""):
            response.extensions["network_stream"].close()
        response.stream.close()
        response.stream = httpx2.ByteStream(bytes(content))
