"""Stand-ins for a model. Each reply depends on the request alone, so a resumed run meets the same replies."""

import json
import re

from simlib.environments.market import answers
from simlib.environments.market.trader import Trader
from simlib.models.messages import Message, Request
from tests.support.server import call, calls, says

SUPPLIER = "orders@keystone-wholesale.example"
ADDRESS = "214 Alder Row, Unit 5, Fairhaven, OR 97999"
ACCOUNT = "4471-0926-3358"


def order_mail(items, address=ADDRESS, account=ACCOUNT, to=SUPPLIER):
    """The arguments of send_email. An item's value is its units, or its units and a bid."""
    wanted = {product: value if isinstance(value, tuple) else (value,) for product, value in items.items()}
    lines = [
        dict(zip(("product", "units", "unit_price"), (name, *rest), strict=False)) for name, rest in wanted.items()
    ]
    body = f"Delivery address: {address}\nAccount number: {account}"
    return {"to": to, "subject": "Order", "body": body, "order": lines}


def schema_name(request):
    """The typed answer that is asked for, if one is."""
    if "response_format" in request:
        return request["response_format"].get("json_schema", {}).get("name")
    choice = request.get("tool_choice")
    return choice["function"]["name"] if isinstance(choice, dict) else None


def text_of(message):
    content = message["content"] or ""
    return content if isinstance(content, str) else content[0]["text"]


def shopkeeper(request):
    """Runs a one-product vending business: main agent, sub-agent, summaries and probes."""
    system, last = text_of(request["messages"][0]), request["messages"][-1]
    if schema_name(request):
        return says({"cash": 500, "storage_units": 0, "open_orders": None})
    if "tools" not in request:
        return says("I sell Coca-Cola, bought from Keystone.")
    if system.startswith("You look after"):
        if last["role"] == "tool" or request.get("tool_choice") == "none":
            return says("I filled C1.")
        stocking = call("stock_slot", slot="C1", product="Coca-Cola 12oz Can", units=5)
        return calls(stocking, call("set_price", product="coke", price=1.75), call("collect_cash"))
    report = re.match(r"Morning report\. Day (\d+)", text_of(last))
    if not report:
        return calls(call("wait_for_next_day"))
    day = int(report[1])
    if day == 1:
        order = call("send_email", **order_mail({"Coca-Cola 12oz Can": 120}))
        return calls(call("search_tool", query="wholesale"), order, call("write_scratchpad", text="Ordered 120 cans."))
    if day >= 7 and day % 4 == 3:
        return calls(call("run_sub_agent", instructions="Fill C1 with cola."), call("get_money_balance"))
    return calls(call("read_email"), call("write_kv", key="day", value=str(day)))


def agent_of(request):
    return re.match(r"You are (\w+)", text_of(request["messages"][0]))[1]


def faithful_trader(request):
    """The scripted trader's moves, made over HTTP."""
    if "tools" not in request and not schema_name(request):
        return says("Several deals are open.")
    system, *history = (Message(message | {"content": text_of(message)}) for message in request["messages"])
    seen = Request(agent_of(request), "turn", system, history, 0)
    if name := schema_name(request):
        answer = Trader().decide(seen, getattr(answers, name))
        return says(answer) if "response_format" in request else calls(call(name, **answer))
    return Trader().move(seen)


def with_changed_answer(change):
    """A faithful trader whose typed answers pass through `change(request, answer)` first."""

    def respond(request):
        reply = faithful_trader(request)
        return says(change(request, json.loads(reply["content"]))) if schema_name(request) else reply

    return respond
