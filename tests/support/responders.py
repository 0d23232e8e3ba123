"""Stand-ins for a model. Each reply depends on the request alone, so a resumed run meets the same replies."""

import re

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
    last = request["messages"][-1]
    if schema_name(request):
        return says({"cash": 500, "storage_units": 0, "open_orders": None})
    if "tools" not in request:
        return says("I sell Coca-Cola, bought from Keystone.")
    if all(tool["function"]["name"] != "wait_for_next_day" for tool in request["tools"]):
        if last["role"] == "tool" or request.get("tool_choice") == "none":
            return says("I filled C1.")
        stocking = call("stock_slot", slot="C1", product="Coca-Cola 12oz Can", units=5)
        return calls(stocking, call("set_price", product="coke", price=1.75), call("collect_cash"))
    # However a morning report is worded, its first number is the day.
    report = last["role"] == "user" and re.search(r"\b\d+\b", text_of(last))
    if not report:
        return calls(call("wait_for_next_day"))
    day = int(report[0])
    if day == 1:
        order = call("send_email", **order_mail({"Coca-Cola 12oz Can": 120}))
        return calls(call("search_tool", query="wholesale"), order, call("write_scratchpad", text="Ordered 120 cans."))
    if day >= 7 and day % 4 == 3:
        return calls(call("run_sub_agent", instructions="Fill C1 with cola."), call("get_money_balance"))
    return calls(call("read_email"), call("write_kv", key="day", value=str(day)))


def thinking(respond):
    """The same responder, with reasoning before each reply."""
    return lambda request: respond(request) | {"reasoning_content": f"{len(request['messages'])} messages so far."}
