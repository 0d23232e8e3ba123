"""An OpenAI-compatible server on loopback, whose replies a test writes."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response as it goes on the wire. An iterator for a body is sent piece by piece; None drops the connection."""

    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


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
    return {"id": "reply", "model": "test-model", "choices": [choice], "usage": counted | usage}


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class ModelServer:
    """`respond` takes a request's JSON and returns an assistant message or a Raw."""

    def __init__(self, respond, keep_requests=True):
        self.respond, self.requests, self.headers, self.errors = respond, [], [], []
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if keep_requests:
                    owner.requests.append(request)
                    owner.headers.append({name.lower(): value for name, value in self.headers.items()})
                try:
                    reply = owner.respond(request)
                except Exception as error:
                    owner.errors.append(error)
                    reply = Raw(400, {"error": {"message": f"the test's responder raised {error!r}"}})
                self.send(reply if isinstance(reply, Raw) else Raw(200, completion(reply, request)))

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

    def model(self, **settings):
        """A `model:` block for this server."""
        return {"name": "test-model", "base_url": self.url, "backoff_seconds": 0.001, **settings}

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()
