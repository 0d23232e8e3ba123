"""The test server's three routes. Each shows a responder a chat completion, and puts its reply in the API's form."""

import json
import re

from simlib.models.apis.prompt import ASSISTANT_GAP, BETWEEN_MESSAGES, USER_GAP
from tests.support import rules

_SHAPE = re.compile(r"\n\nReply with (\w+) JSON alone(\.|, an instance of this schema: .*)\Z")


def as_the_agent_has_it(request):
    """Without what is added on the way: the joins and gaps that make roles alternate, and the shapes of answers."""
    messages, asked = [], None
    for message in request["messages"]:
        if message["role"] == "user" and message != USER_GAP:
            text = _text(message["content"])
            asked = _SHAPE.search(text)
            parts = (text[: asked.start()] if asked else text).split(BETWEEN_MESSAGES)
            messages += [message | {"content": part} for part in parts]
        elif message not in (ASSISTANT_GAP, USER_GAP):
            asked = None
            messages.append(message | {"content": _text(message.get("content"))})
    named = {"response_format": {"type": "json_schema", "json_schema": {"name": asked[1]}}} if asked else {}
    return request | {"messages": messages} | named


def _text(content):
    return "".join(part["text"] for part in content) if isinstance(content, list) else content


def _call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _calls_in(message):
    """The id, name and arguments of each."""
    older = [{"function": message["function_call"]}] if "function_call" in message else []
    calls = message.get("tool_calls", older)
    return [(call.get("id", ""), call["function"]["name"], call["function"]["arguments"]) for call in calls]


def _set(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def _pieces(text):
    """A few tokens at a time, as providers send them; more of a long text, to keep the tests quick."""
    size = max(16, len(text) // 20)
    return [text[start : start + size] for start in range(0, len(text) or 1, size)]


def _others(completion):
    return {name: value for name, value in completion.items() if name not in ("choices", "usage", "object")}


def _takes_any_order(body):
    return re.match(r"claude|gpt-\d", body["model"])


class Chat:
    def read(self, body):
        """The request as a chat completion, and what reasoning in the reply is to be signed with."""
        rules.check_template(body["messages"])
        return body, None

    def reply(self, completion, signature):
        return completion

    def error(self, status, body):
        return body

    def events(self, whole):
        [choice], head = whole["choices"], _others(whole) | {"object": "chat.completion.chunk"}
        deltas = [{"role": "assistant"}]
        for name, value in choice["message"].items():
            if name == "tool_calls":
                for index, call in enumerate(value):
                    first, *rest = _pieces(call["function"]["arguments"])
                    deltas.append(
                        {name: [call | {"index": index, "function": call["function"] | {"arguments": first}}]}
                    )
                    deltas += [{name: [{"index": index, "function": {"arguments": piece}}]} for piece in rest]
            elif name != "role":
                deltas += [{name: piece} for piece in (_pieces(value) if isinstance(value, str) else [value])]
        for delta in deltas:
            yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        yield head | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


class Responses:
    def read(self, body):
        seal = rules.check_responses(body)
        messages = [{"role": "system", "content": body["instructions"]}] if "instructions" in body else []
        for item in body["input"]:
            if item["type"] == "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
            elif item.get("role", "assistant") != "assistant":
                messages.append({"role": item["role"], "content": item["content"]})
            else:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                if item["type"] == "reasoning":
                    messages[-1]["reasoning_content"] = item["summary"][0]["text"]
                elif item["type"] == "message":
                    messages[-1]["content"] = _text(item["content"])
                else:
                    messages[-1].setdefault("tool_calls", []).append(
                        _call(item["call_id"], item["name"], item["arguments"])
                    )
        rules.check_template([] if _takes_any_order(body) else messages)
        choice, shape = body.get("tool_choice"), body.get("text", {}).get("format")
        tools = [
            {key: tool[key] for key in ("name", "description", "parameters") if key in tool}
            for tool in body.get("tools", ())
        ]
        return _set(
            model=body["model"],
            messages=messages,
            tools=[{"type": "function", "function": tool} for tool in tools] or None,
            tool_choice={"type": "function", "function": choice} if isinstance(choice, dict) else choice,
            response_format=shape and {"type": shape["type"], shape["type"]: shape},
            max_tokens=body.get("max_output_tokens"),
            temperature=body.get("temperature"),
            reasoning_effort=body.get("reasoning", {}).get("effort"),
        ), seal

    def reply(self, completion, seal):
        output, ending = [], "stop"
        for choice in completion["choices"]:
            message, ending = choice["message"], choice["finish_reason"]
            tie = f"_after_{seal}" if (thought := message.get("reasoning_content")) else f"_{seal}"
            if thought:
                summary = [{"type": "summary_text", "text": thought}]
                output.append({"type": "reasoning", "id": f"rs_{seal}", "summary": summary, "encrypted_content": seal})
            if message["content"] is not None:
                content = [{"type": "output_text", "text": message["content"], "annotations": []}]
                phase = {"phase": "commentary" if _calls_in(message) else "final_answer"} if thought else {}
                said = {"type": "message", "id": f"msg{tie}", "role": "assistant", "status": "completed"}
                output.append(said | phase | {"content": content})
            for place, (call_id, name, arguments) in enumerate(_calls_in(message)):
                call = {"type": "function_call", "id": f"fc{place}{tie}", "call_id": call_id, "status": "completed"}
                output.append(call | {"name": name, "arguments": arguments})
        is_whole = ending == "stop" or (ending == "tool_calls" and output)
        reason = "max_output_tokens" if ending == "length" else ending
        counts = completion.get("usage") or {}
        sent, written = counts.get("prompt_tokens"), counts.get("completion_tokens")
        usage = _set(cost=counts.get("cost")) | {
            "input_tokens": sent,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}
            | counts.get("prompt_tokens_details", {}),
            "output_tokens": written,
            "output_tokens_details": counts.get("completion_tokens_details", {"reasoning_tokens": 0}),
            "total_tokens": counts.get("total_tokens", (sent or 0) + (written or 0)),
        }
        return _others(completion) | {
            **{"object": "response", "created_at": 0, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
            "status": "completed" if is_whole else "incomplete",
            "incomplete_details": None if is_whole else {"reason": reason},
            "error": None,
            "output": output if completion["choices"] else None,
            "usage": usage if counts else None,
        }

    def error(self, status, body):
        return body

    def events(self, whole):
        for number, event in enumerate(self._events(whole)):
            yield event | {"sequence_number": number}

    def _events(self, whole):
        yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
        for index, item in enumerate(whole["output"]):
            empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
            yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
            where = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "message":
                [part], where = item["content"], where | {"content_index": 0}
                yield {"type": "response.content_part.added", "part": part | {"text": ""}, **where}
                for piece in _pieces(part["text"]):
                    yield {"type": "response.output_text.delta", "delta": piece, "logprobs": [], **where}
            elif isinstance(item.get("arguments"), str):
                for piece in _pieces(item["arguments"]):
                    yield {"type": "response.function_call_arguments.delta", "delta": piece, **where}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{whole['status']}", "response": whole}


_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ERROR_TYPES = {401: "authentication", 402: "billing", 404: "not_found", 429: "rate_limit", 529: "overloaded"}


class Anthropic:
    def read(self, body):
        rules.require("max_tokens" in body, "max_tokens: Field required")
        signature = rules.check_claude(body)
        messages = [{"role": "system", "content": _text(body["system"])}] if "system" in body else []
        for turn in body["messages"]:
            said = {"role": "assistant", "content": None}
            messages += [said] if turn["role"] == "assistant" else []
            for block in rules.blocks_of([turn]):
                if block["type"] == "tool_result":
                    messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]})
                elif turn["role"] == "user":
                    messages.append({"role": "user", "content": block["text"]})
                elif block["type"] == "tool_use":
                    arguments = json.dumps(block["input"], separators=(",", ":"), ensure_ascii=False)
                    said.setdefault("tool_calls", []).append(_call(block["id"], block["name"], arguments))
                else:
                    said["content" if block["type"] == "text" else "reasoning_content"] = block[block["type"]]
        rules.check_template([] if _takes_any_order(body) else messages)
        choice, output = body.get("tool_choice", {}), body.get("output_config", {})
        tools = [
            _set(name=tool["name"], description=tool.get("description"), parameters=tool["input_schema"])
            for tool in body.get("tools", ())
        ]
        schema = output.get("format", {}).get("schema")
        return _set(
            model=body["model"],
            messages=messages,
            tools=[{"type": "function", "function": tool} for tool in tools] or None,
            tool_choice={"type": "function", "function": choice} if "name" in choice else choice.get("type"),
            response_format=schema and {"type": "json_schema", "json_schema": {"name": schema["title"]}},
            max_tokens=body["max_tokens"],
            temperature=body.get("temperature"),
            reasoning_effort=output.get("effort"),
        ), signature

    def reply(self, completion, signature):
        content, ending = [], None
        for choice in completion["choices"]:
            message, ending = choice["message"], choice["finish_reason"]
            if thought := message.get("reasoning_content"):
                content.append({"type": "thinking", "thinking": thought, "signature": signature})
            if message["content"] is not None:
                content.append({"type": "text", "text": message["content"]})
            for call_id, name, arguments in _calls_in(message):
                content.append(
                    {"type": "tool_use", "id": call_id, "name": name, "input": _object_if_it_is_one(arguments)}
                )
        counts = completion.get("usage") or {}
        cache = {"cached_tokens": 0, "cache_write_tokens": 0} | counts.get("prompt_tokens_details", {})
        sent, thought = counts.get("prompt_tokens"), counts.get("completion_tokens_details", {}).get("reasoning_tokens")
        usage = _set(
            input_tokens=sent and sent - sum(cache.values()),
            cache_read_input_tokens=cache["cached_tokens"],
            cache_creation_input_tokens=cache["cache_write_tokens"],
            output_tokens=counts.get("completion_tokens"),
            output_tokens_details=thought and {"thinking_tokens": thought},
            total_tokens=counts.get("total_tokens"),
            cost=counts.get("cost"),
        )
        return _others(completion) | {
            **{"type": "message", "role": "assistant", "stop_sequence": None},
            "content": content if completion["choices"] else None,
            "stop_reason": _STOP_REASONS.get(ending, ending),
            "usage": usage if counts else None,
        }

    def error(self, status, body):
        kind = _ERROR_TYPES.get(status, "invalid_request" if 400 <= status < 500 else "api")
        return {"type": "error", "error": {"type": f"{kind}_error"} | body["error"]}

    def events(self, whole):
        usage = whole["usage"] or {}
        begun = {"content": [], "stop_reason": None, "usage": usage and usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": whole | begun}
        yield {"type": "ping"}
        for index, block in enumerate(whole["content"]):
            if block["type"] == "tool_use":
                written = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
                empty, deltas = {"input": {}}, [("input_json", "partial_json", piece) for piece in _pieces(written)]
            else:
                names = [name for name in ("text", "thinking", "signature") if name in block]
                empty = dict.fromkeys(names, "")
                deltas = [
                    (name, name, piece)
                    for name in names
                    for piece in ([block[name]] if name == "signature" else _pieces(block[name]))
                ]
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for kind, name, piece in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", name: piece}}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage.get("output_tokens")}}
        yield {"type": "message_stop"}


def _object_if_it_is_one(arguments):
    """A stream can carry any text as a tool's input."""
    try:
        return value if isinstance(value := json.loads(arguments), dict) else arguments
    except (ValueError, TypeError, RecursionError):
        return arguments or ""


ROUTES = {"chat": Chat(), "responses": Responses(), "anthropic": Anthropic()}


def api_of(path):
    return "responses" if path.endswith("/responses") else "anthropic" if path.endswith("/messages") else "chat"


def as_sse(events):
    def lines(event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"

    return "".join(map(lines, events)).encode()
