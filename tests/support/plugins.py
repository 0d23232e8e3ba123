"""The examples as settings, and a stand-in for a model that uses them."""

from pathlib import Path

from tests.support.responders import schema_name
from tests.support.server import call, calls, says

SCAFFOLD = "examples/scaffold.py:play"
TOOL = "examples/tool.py:units_to_order"
POLICY = "examples/policy.py:keep_lessons"
MEMORY = "examples/memory.py:Diary"
STUDY = "examples/study.py:STUDY"

LESSON = "Order early."
VENDING = {"study": "vending", "days": 4, "memory": {"stores": []}}
EQUIPPED = VENDING | {
    "tools": [TOOL],
    "memory": {"stores": [MEMORY]},
    "context": {"policy": POLICY, "max_tokens": 5000},
}

_DAILY_CALLS = {
    "get_money_balance": {},
    "units_to_order": {"sold_per_day": 2, "in_stock": 8},
    "write_diary": {"text": "Sold nothing."},
    "read_diary": {},
}


def diligent(request):
    """Each day it uses whichever of the examples' tools it has, at such length that a small window fills."""
    if schema_name(request):
        return says({"code": 1234})
    if "tools" not in request:
        return says(LESSON)
    made = [made["function"]["name"] for message in request["messages"] for made in message.get("tool_calls", ())]
    if made and made[-1] != "wait_for_next_day":
        return calls(call("wait_for_next_day"))
    offered = {tool["function"]["name"] for tool in request["tools"]}
    wanted = (call(name, **arguments) for name, arguments in _DAILY_CALLS.items() if name in offered)
    return calls(*wanted, content="Let me think. " * 250)


def edit(import_path, old, new):
    file = Path(import_path.partition(":")[0])
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def results_of(run, tool):
    return run.sql("select result from tool_calls where tool = ? order by seq", [tool])["result"].to_list()
