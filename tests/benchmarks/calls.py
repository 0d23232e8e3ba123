"""CPU per model call with a full 30,000-token window: simlib, a bare SDK loop, and Inspect AI."""

import json
import tempfile
from collections import deque
from itertools import count
from pathlib import Path
from statistics import median

from tests.benchmarks.isolated import in_process
from tests.support.runs import NO_VECTORS
from tests.support.server import ModelServer, Raw, call, calls, completion

INSPECT_PYTHON = Path(".venv/inspect/bin/python")
ROUNDS = 3

# Two runs of different length are subtracted, which leaves the calls made on a full window.
SIMLIB = """
def cpu(messages):
    seconds, run = timed(values | {"limits": {"messages": messages, "tokens": None}}, time.process_time)
    return seconds, run.manifest.row_counts["model_calls"]
cpu(20)
(short, few), (long, many) = cpu(2000), cpu(4000)
print((long - short) / (many - few))
"""

BARE = """
import json, sys, time, openai
values = json.loads(sys.argv[1])
client, requests = openai.OpenAI(base_url=values["url"], api_key="none"), json.load(open(values["requests"]))
client.chat.completions.create(**requests[0])
started = time.process_time()
for request in requests:
    client.chat.completions.create(**request)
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


def measure():
    turns, recent = count(), deque(maxlen=300)
    tools = ("get_money_balance", "get_machine_inventory", "get_storage_inventory", "read_email", "wait_for_next_day")

    def respond(request):
        recent.append(request)
        turn = next(turns)
        reply = calls(call(tools[turn % len(tools)], f"call_{turn}"), content="Next I will check on the business. " * 4)
        prompt = sum(20 + len(message["content"] or "") // 4 for message in request["messages"])
        usage = {"prompt_tokens": 1000 + prompt, "completion_tokens": 40}
        usage["total_tokens"] = sum(usage.values())
        return Raw(200, completion(reply, {"messages": []}, **usage))

    server = ModelServer(respond, keep_requests=False)
    params = {
        "study": "vending",
        "days": 9999,
        "world": {"daily_fee": 0},
        "memory": NO_VECTORS,
        "model": server.model(),
    }
    ours, bare, inspect = [], [], []
    with tempfile.NamedTemporaryFile("w") as file:
        values = {"url": server.url, "requests": file.name}
        for _ in range(ROUNDS):
            ours.append(in_process(SIMLIB, params))
            Path(file.name).write_text(json.dumps(list(recent)))
            size = median(len(request["messages"]) for request in recent)
            bare.append(in_process(BARE, values, prelude=""))
            if INSPECT_PYTHON.exists():
                inspect.append(in_process(INSPECT, values, INSPECT_PYTHON, prelude=""))
    server.close()

    def against(theirs):
        ratio = median(other / own for own, other in zip(ours, theirs, strict=True))
        return f"{median(ours) * 1000:.2f} ms against {median(theirs) * 1000:.1f} ms: {ratio:.1f}x less"

    return [
        (f"CPU per model call ({size:.0f} messages), against a bare SDK loop", against(bare), "2x less, aim 4x"),
        (
            "The same, against Inspect AI",
            against(inspect) if inspect else "not installed: use make bench",
            "10x less, aim 20x",
        ),
    ]
