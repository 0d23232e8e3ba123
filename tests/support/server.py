"""A server of all three APIs on loopback, whose replies a test writes."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import rules
from tests.support.routes import ROUTES, api_of, as_sse, as_the_agent_has_it

EVENT_STREAM = {"Content-Type": "text/event-stream"}


@dataclass
class Raw:
    """A response. A completion or an error is put in the form of the API that was called; any other body is not.

    An iterator for a body is sent piece by piece; None drops the connection.
    """

    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


@dataclass
class Broken:
    """A streamed reply whose last events never come. An `error` event may come in their place."""

    message: dict
    error: dict | None = None


def call(name, call_id="", /, **arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def calls(*tool_calls, **fields):
    return {"role": "assistant", "content": None, "tool_calls": list(tool_calls), **fields}


def says(content):
    return {"role": "assistant", "content": content if isinstance(content, str | None) else json.dumps(content)}


def completion(message, request, **usage):
    """A whole response. Unless told otherwise it counts four characters to a token."""
    counted = {
        "prompt_tokens": len(json.dumps([request["messages"], request.get("tools")])) // 4,
        "completion_tokens": 20,
    }
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if message.get("tool_calls") else "stop"}
    head = {"id": "reply", "object": "chat.completion", "created": 0, "model": "test-model"}
    return head | {"choices": [choice], "usage": counted | usage}


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class ModelServer:
    """`respond` takes a request, shaped as a chat completion on any API, and returns an assistant message or a Raw.

    A request that breaks a provider's rule gets a 400. `requests` holds what `respond` saw; `bodies`, what came.
    """

    api = None
    """The one that `model` names, unless it is told another."""

    def __init__(self, respond, keep_requests=True):
        self.respond, self.requests, self.bodies, self.headers, self.errors = respond, [], [], [], []
        self.cache = None
        """Set it to a `rules.Cache` to have the usage counted by the providers' rules."""
        self._keep_requests = keep_requests
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                headers = {name.lower(): value for name, value in self.headers.items()}
                try:
                    reply = owner.answer(ROUTES[api_of(self.path)], body, headers)
                except Exception as error:
                    owner.errors.append(error)
                    reply = Raw(400, {"error": {"message": f"the test's server raised {error!r}"}})
                self.send(reply)

            def send(self, reply):
                if reply.body is None:
                    self.close_connection = True
                    return
                self.send_response(reply.status)
                for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                    self.send_header(name, value)
                if isinstance(reply.body, Iterator):
                    self.send_header("Connection", "close")
                    pieces = reply.body
                else:
                    pieces = [reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()]
                    self.send_header("Content-Length", str(len(pieces[0])))
                self.end_headers()
                for piece in pieces:
                    self.wfile.write(piece)

            def log_message(self, *_):
                pass

        self._listener = _Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._listener.server_port}/v1"
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, route, body, headers):
        try:
            request, signature = route.read(body)
            rules.check_results(request["messages"])
        except rules.Refused as refusal:
            return Raw(400, route.error(400, {"error": {"message": str(refusal)}}))
        request = as_the_agent_has_it(request)
        if self._keep_requests:
            self.requests.append(request)
            self.bodies.append(body)
            self.headers.append(headers)
        reply = self.respond(request)
        if isinstance(reply, Broken):
            *events, _, _, _ = route.events(route.reply(completion(reply.message, request), signature))
            return Raw(200, as_sse(events + [reply.error] * bool(reply.error)), EVENT_STREAM)
        if not isinstance(reply, Raw):
            reply = Raw(200, completion(reply, request, **self._counted(body)))
        match reply.body:
            case {"error": dict()}:
                return Raw(reply.status, route.error(reply.status, reply.body), reply.headers)
            case {"choices": [{"error": error}]} if route is not ROUTES["chat"]:
                return Raw(reply.status, route.error(reply.status, {"error": error}), reply.headers)
            case {"choices": choices}:
                whole = route.reply(reply.body, signature)
                if body.get("stream") and choices:
                    return Raw(reply.status, as_sse(route.events(whole)), reply.headers | EVENT_STREAM)
                return Raw(reply.status, whole, reply.headers)
        return reply

    def _counted(self, body):
        if self.cache is None:
            return {}
        sent, read, written = self.cache.count(body)
        return {"prompt_tokens": sent, "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written}}

    def model(self, **settings):
        """A `model:` block for this server."""
        api = {"api": self.api} if self.api else {}
        return {"name": "test-model", "base_url": self.url, "backoff_seconds": 0.001, **api, **settings}

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()
