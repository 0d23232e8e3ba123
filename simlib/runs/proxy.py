"""A loopback address in OpenAI's format, through which a scaffold's calls reach the run's model."""

import secrets
import socket
import threading
import time
from collections.abc import Callable

import orjson
import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response

from simlib.core.errors import Paused
from simlib.models.messages import NATIVE, Json, parse_json, without

MAX_REQUEST_BYTES = 32_000_000


class ModelProxy:
    """Its key opens this address alone, and only while the run is open."""

    def __init__(self, complete: Callable[[Json], Json]) -> None:
        """`complete` takes a request's body, and gives the gateway's reply."""
        self._complete, self.api_key = complete, f"simlib-{secrets.token_urlsafe(24)}"
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.base_url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        config = uvicorn.Config(request_response(self._answer), log_config=None, access_log=False, lifespan="off")
        self._server = uvicorn.Server(config)
        threading.Thread(target=self._server.run, args=([listener],), daemon=True).start()

    def close(self) -> None:
        self._server.should_exit = True

    async def _answer(self, request: Request) -> Response:
        key, size = request.headers.get("authorization", ""), request.headers.get("content-length", "")
        if not secrets.compare_digest(key.encode(), f"Bearer {self.api_key}".encode()):
            return _refusal(401, "invalid_api_key", "Use game.api_key.")
        if not request.url.path.endswith("/chat/completions"):
            return _refusal(404, "not_found", "This address serves /chat/completions alone.")
        if not size.isdecimal() or int(size) > MAX_REQUEST_BYTES:
            return _refusal(413, "too_large", f"A request needs a Content-Length up to {MAX_REQUEST_BYTES:,}.")
        try:
            body = parse_json(await request.body())
            completion = _completion(self._complete(body))
        except Paused as pause:
            code = "context_length_exceeded" if pause.reason == "context_overflow" else pause.reason
            return _refusal(400, code, str(pause))  # a 400, so that no client tries again
        except Exception as error:  # if it stops the run, the scaffold's game raises it again
            return _refusal(400, "invalid_request", str(error))
        if body.get("stream"):
            return Response(_as_events(completion), media_type="text/event-stream")
        return Response(orjson.dumps(completion), media_type="application/json")


def _refusal(status: int, code: str, message: str) -> Response:
    error = {"message": message, "type": "invalid_request_error", "code": code}
    return Response(orjson.dumps({"error": error}), status, media_type="application/json")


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
