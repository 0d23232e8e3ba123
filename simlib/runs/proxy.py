"""A loopback address in OpenAI's format, through which a scaffold's calls reach the run's model."""

import secrets
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import orjson

from simlib.core.errors import Paused
from simlib.models.messages import NATIVE, Json, parse_json, without

MAX_REQUEST_BYTES = 32_000_000


class ModelProxy:
    """Its key opens this address alone, and only while the run is open."""

    def __init__(self, complete: Callable[[Json], Json]) -> None:
        """`complete` takes a request's body, and gives the gateway's reply."""
        self.api_key = key = f"simlib-{secrets.token_urlsafe(24)}"

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self) -> None:
                size = self.headers.get("Content-Length", "")
                if not secrets.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {key}".encode()):
                    self._refuse(401, "invalid_api_key", "Use game.api_key.")
                elif not self.path.endswith("/chat/completions"):
                    self._refuse(404, "not_found", "This address serves /chat/completions alone.")
                elif not size.isdecimal() or int(size) > MAX_REQUEST_BYTES:
                    self._refuse(413, "too_large", f"A request needs a Content-Length up to {MAX_REQUEST_BYTES:,}.")
                else:
                    self._answer(self.rfile.read(int(size)))

            def _answer(self, content: bytes) -> None:
                try:
                    body = parse_json(content)
                    completion = _completion(complete(body))
                except Paused as pause:
                    code = "context_length_exceeded" if pause.reason == "context_overflow" else pause.reason
                    self._refuse(400, code, str(pause))  # a 400, so that no client tries again
                except Exception as error:  # if it stops the run, the scaffold's game raises it again
                    self._refuse(400, "invalid_request", str(error))
                else:
                    is_streamed = body.get("stream")
                    self._send(200, _as_events(completion) if is_streamed else orjson.dumps(completion), is_streamed)

            def _refuse(self, status: int, code: str, message: str) -> None:
                self.close_connection = True
                error = {"message": message, "type": "invalid_request_error", "code": code}
                self._send(status, orjson.dumps({"error": error}))

            def _send(self, status: int, content: bytes, is_streamed: object = False) -> None:
                self.send_response(status)
                self.send_header("Content-Type", "text/event-stream" if is_streamed else "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.send_header("Connection", "close" if self.close_connection else "keep-alive")
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.base_url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _completion(reply: Json) -> Json:
    message, bill = without(reply["message"], [NATIVE]), reply["bill"]
    usual = "tool_calls" if "tool_calls" in message else "stop"
    finish_reason = bill["finish_reason"] if bill["finish_reason"] in ("length", "content_filter") else usual
    sent = bill["prompt_tokens"] or bill["context_tokens"]
    return {
        "id": f"chatcmpl-{secrets.token_hex(8)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": bill["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": sent,
            "completion_tokens": bill["total_tokens"] - sent,
            "total_tokens": bill["total_tokens"],
        },
    }


def _as_events(completion: Json) -> bytes:
    """The reply is whole before it is journalled, so a stream is one piece."""
    [choice] = completion["choices"]
    delta = choice.pop("message")
    calls = [call | {"index": index} for index, call in enumerate(delta.get("tool_calls", ()))]
    choice["delta"] = delta | ({"tool_calls": calls} if calls else {})
    return b"data: %b\n\ndata: [DONE]\n\n" % orjson.dumps(completion | {"object": "chat.completion.chunk"})
