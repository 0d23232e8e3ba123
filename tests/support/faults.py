"""What failing endpoints send."""

import json

from tests.support.server import Raw, calls, completion, says


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def failing_from(number, fault, respond):
    """Answers the first requests, then gives `fault` until `.mended` is set."""

    def server(request):
        server.seen += 1
        if server.seen <= number or server.mended:
            return respond(request)
        return fault(request, respond(request)) if callable(fault) else fault

    server.seen, server.mended = 0, False
    return server


PASSING = [
    error(408, "timeout"),
    error(429, "Rate limit reached: too many tokens per minute", {"Retry-After": "0"}),
    error(500, "oops"),
    error(402, "in-flight budget", {"Retry-After": "0"}),
    Raw(502, b"<html>Bad gateway</html>"),
    Raw(503, [{"error": {"code": 503, "message": "overloaded", "status": "UNAVAILABLE"}}]),
    error(200, "provider returned error", code=502),
    Raw(200, {"id": "x", "choices": []}),
    Raw(200, {"choices": [{"finish_reason": "error", "error": {"code": 502}, "message": {"content": "half a"}}]}),
    Raw(200, b"   "),
    Raw(200, b'{"choices": [{"mess'),
    Raw(body=None),
    error(500, "context length exceeded while the worker was restarting"),
    error(400, "Too many tokens, please wait before trying again."),
    Raw(504, b"Gateway Timeout"),
]


def finished_by(reason, message, request, **usage):
    reply = completion(message, request, **usage)
    reply["choices"][0]["finish_reason"] = reason
    return Raw(200, reply)


def emptied_by(reason, content=None):
    return lambda request, _: finished_by(reason, says(content), request)


def unparsed(template):
    """A server without the right parser leaves the model's calls in its text."""

    def spoil(request, reply):
        if "tool_calls" not in reply:
            return reply
        function = reply["tool_calls"][0]["function"]
        return says(template.replace("NAME", function["name"]).replace("ARGUMENTS", function["arguments"]))

    return spoil


def with_template_tokens(request, reply):
    named = [
        call | {"function": call["function"] | {"name": call["function"]["name"] + "<|channel|>commentary"}}
        for call in reply.get("tool_calls", ())
    ]
    return calls(*named) if named else reply


# Each takes the request and the reply that a healthy server would give.
SPOILERS = {
    "emptied by the cap": (emptied_by("length"), "output_cap"),
    "cut while thinking": (emptied_by("length", "<think>Let me see, the"), "output_cap"),
    "filtered": (emptied_by("content_filter", ""), "content_filter"),
    "out of room by another name": (emptied_by("model_length"), "output_cap"),
    "filtered by another name": (emptied_by("content_filter: PROHIBITED_CONTENT"), "content_filter"),
    "aborted": (emptied_by("abort"), "broken_off"),
    "no reason": (emptied_by(None), "broken_off"),
    "calls that are not there": (emptied_by("tool_calls"), "tool_parser"),
    "left in the thinking": (unparsed('<think><tool_call>{"name": "NAME"}</tool_call></think>'), "tool_parser"),
    "command": (unparsed('[{"tool_name": "NAME", "parameters": ARGUMENTS}]'), "tool_parser"),
    "hermes": (unparsed('<tool_call>\n{"name": "NAME", "arguments": ARGUMENTS}\n</tool_call>'), "tool_parser"),
    "mistral": (unparsed("[TOOL_CALLS]NAME[ARGS]ARGUMENTS"), "tool_parser"),
    "llama": (unparsed('{"name": "NAME", "parameters": ARGUMENTS}'), "tool_parser"),
    "qwen coder": (unparsed("I will do it.\n<function=NAME>\n</function>"), "tool_parser"),
    "pythonic": (unparsed("[NAME()]\nDone."), "tool_parser"),
    "harmony": (with_template_tokens, "tool_parser"),
}


def count(*parts):
    return len(json.dumps(parts)) // 4
