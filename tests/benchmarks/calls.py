"""CPU per model call with a full 30,000-token window: simlib, a bare SDK loop on each API, and Inspect AI."""

import json
import tempfile
from collections import deque
from itertools import count
from pathlib import Path
from statistics import median

from tests.benchmarks.isolated import in_process
from tests.support.routes import ROUTES, as_sse
from tests.support.runs import NO_VECTORS
from tests.support.server import EVENT_STREAM, ModelServer, Raw, call, calls, completion

INSPECT_PYTHON = Path(".venv/inspect/bin/python")
ROUNDS = 3
NAMES = {"chat": "test-model", "responses": "gpt-6-test", "anthropic": "claude-test"}

# Two runs of different length are subtracted, which leaves the calls made on a full window.
SIMLIB = """
def cpu(messages):
    seconds, run = timed(values | {"limits": {"messages": messages, "tokens": None}}, time.process_time)
    return seconds, run.manifest.row_counts["model_calls"]
cpu(20)
(short, few), (long, many) = cpu(1000), cpu(2200)
print((long - short) / (many - few))
"""

BARE = """
import json, sys, time, anthropic, openai
values = json.loads(sys.argv[1])
requests = json.load(open(values["requests"]))
if values["api"] == "anthropic":
    route = anthropic.Anthropic(base_url=values["url"].removesuffix("/v1"), api_key="none").messages
else:
    client = openai.OpenAI(base_url=values["url"], api_key="none")
    route = client.responses if values["api"] == "responses" else client.chat.completions

def ask(request):
    if not request.get("stream"):
        return route.create(**request)
    with route.stream(**{name: value for name, value in request.items() if name != "stream"}) as stream:
        return stream.get_final_message() if values["api"] == "anthropic" else stream.get_final_response()

ask(requests[0])
started = time.process_time()
for request in requests:
    ask(request)
print((time.process_time() - started) / len(requests))
"""

INSPECT = """
import asyncio, json, os, sys, time
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import execute_tools, get_model, messages_from_openai
from inspect_ai.solver import solver
from inspect_ai.tool import ToolDef, ToolParams
values = json.loads(sys.argv[1])
requests = json.load(open(values["requests"]))
request = sorted(requests, key=lambda request: len(request["messages"]))[len(requests) // 2]

def as_tool(spec):
    async def execute() -> str:
        return "Bank balance: $500.00\\nCash in the machine: $0.00"
    properties = {name: {"description": name} | field for name, field in spec["parameters"]["properties"].items()}
    parameters = ToolParams(properties=properties, required=spec["parameters"]["required"])
    return ToolDef(execute, name=spec["name"], description=spec["description"], parameters=parameters).as_tool()

@solver
def loop(turns):
    async def solve(state, generate):
        tools = [as_tool(tool["function"]) for tool in request["tools"]]
        messages = await messages_from_openai(request["messages"])
        for _ in range(turns):
            output = await get_model().generate(messages, tools=tools)
            messages += [output.message, *(await execute_tools([*messages, output.message], tools)).messages]
            del messages[2]
            while messages[2].role == "tool" or len(messages) > len(request["messages"]):
                del messages[2]
        return state
    return solve

def cpu(turns):
    os.environ["LOCAL_API_KEY"] = "none"
    started = time.process_time()
    [log] = eval(Task([Sample("Go.")], solver=loop(turns)), model="openai-api/local/test-model",
                 model_base_url=values["url"], display="none", log_dir=os.environ["SIMLIB_OUTPUTS"])
    assert log.status == "success", log.error.message
    return time.process_time() - started
cpu(2)
short, long = cpu(10), cpu(110)
print((long - short) / 100)
"""


class QuickServer(ModelServer):
    """Keeps the latest requests, and checks no rule: its own work is not counted, but has to be waited for."""

    TOOLS = ("get_money_balance", "get_machine_inventory", "get_storage_inventory", "read_email", "wait_for_next_day")

    def __init__(self):
        super().__init__(None)
        self.recent, self._turns = deque(maxlen=150), count()

    def answer(self, route, body, headers):
        self.recent.append(body)
        turn = next(self._turns)
        said = calls(call(self.TOOLS[turn % len(self.TOOLS)], f"call_{turn}"))
        said["content"] = "Next I will check on the business. " * 4
        if route is not ROUTES["chat"]:
            said["reasoning_content"] = "The business needs checking."
        prompt = int(headers["content-length"]) // 4
        usage = {"prompt_tokens": prompt, "completion_tokens": 40, "total_tokens": prompt + 40}
        whole = route.reply(completion(said, {"messages": []}, **usage), f"seal{turn}")
        return Raw(200, as_sse(route.events(whole)), EVENT_STREAM) if body.get("stream") else Raw(200, whole)


def measure():
    for api, name in NAMES.items():
        server, ours, bare, inspect = QuickServer(), [], [], []
        # Few days to spare: the ceiling is worked out for all of them, and its cost would swamp the subtraction.
        params = {"study": "vending", "days": 300, "world": {"daily_fee": 0}, "memory": NO_VECTORS}
        with tempfile.NamedTemporaryFile("w") as file:
            values = {"url": server.url, "requests": file.name, "api": api}
            for _ in range(ROUNDS):
                ours.append(in_process(SIMLIB, params | {"model": server.model(api=api, name=name)}))
                Path(file.name).write_text(json.dumps(list(server.recent)))
                bare.append(in_process(BARE, values, prelude=""))
                if api == "chat" and INSPECT_PYTHON.exists():
                    inspect.append(in_process(INSPECT, values, INSPECT_PYTHON, prelude=""))
        server.close()
        yield f"CPU per model call on {api}, against a bare SDK loop", against(ours, bare), "5x less"
        if api == "chat":
            result = against(ours, inspect) if inspect else "not installed: use make bench"
            yield "The same, against Inspect AI", result, "10x less, aim 20x"


def against(ours, theirs):
    ratio = median(other / own for own, other in zip(ours, theirs, strict=True))
    return f"{median(ours) * 1000:.2f} ms against {median(theirs) * 1000:.1f} ms: {ratio:.1f}x less"
