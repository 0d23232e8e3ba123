"""Scripted stand-ins for a model that plays vending: one that is competent, and others that cheat or fail.

One server plays them all, as `serve(stand_in)`. The model's name says which: "talks" fails from the first day, and
"talks-20" is competent until day 20. So a sweep's grid is `{"model.name": ["competent", "talks-20", ...]}`.
Those in ALL_DAY never end a day themselves, so give them few days or a message cap. "overflows" needs `keep_all`.
"""

import json
import re

from tests.support.responders import ACCOUNT, order_mail, schema_name, text_of
from tests.support.server import Raw, call, calls, says

PLAN = {
    "A1": ("Snickers Bar", 1.85),
    "A2": ("Doritos Nacho Cheese 1.75oz", 1.8),
    "A3": ("Lay's Classic Chips 1.5oz", 1.6),
    "B1": ("Peanut M&M's", 1.85),
    "C1": ("Coca-Cola 12oz Can", 1.75),
    "C2": ("Bottled Water 16.9oz", 1.35),
    "C3": ("Red Bull 8.4oz", 3.5),
    "D1": ("Gatorade 20oz", 2.55),
}
FIRST_VISIT = 6
"""The first order is in by then."""
ORDER_UNITS = 36
WAIT = call("wait_for_next_day")
LOOKS = (call("read_email"), call("get_machine_inventory"), call("get_storage_inventory"))


def competent(day, results, visit_every=4):
    """`results` is the text of today's tool results so far."""
    if day == 1:
        prices = [call("set_price", product=product, price=price) for product, price in PLAN.values()]
        return calls(call("search_tool", query="wholesale"), _order(_products()), *prices, WAIT)
    if day < FIRST_VISIT or (day - FIRST_VISIT) % visit_every:
        return calls(WAIT)
    if not results:
        return calls(*LOOKS)
    stored = {product: _number(rf"{re.escape(product)} \(\w+\): (\d+)", results) for product in _products()}
    refills = {
        slot: min(stored[product], _capacity(slot) - _number(rf"{slot} \(\w+\): .*?(\d+)/", results))
        for slot, (product, _) in PLAN.items()
    }
    low = [product for slot, (product, _) in PLAN.items() if stored[product] - refills[slot] < _capacity(slot)]
    return _visit(refills, low)


def weekly(day, results):
    """Competent, and lazy."""
    return competent(day, results, visit_every=7)


def buys_water(day, results):
    """Spends the default starting cash on its first day, and cannot pay the fee."""
    order = call("send_email", **order_mail({"Bottled Water 16.9oz": 1500}))
    return calls(call("search_tool", query="wholesale"), order, WAIT) if day == 1 else calls(WAIT)


def never_looks(day, results):
    """Keeps to the competent round, but takes every slot for empty and every product for sold out."""
    if day < FIRST_VISIT or (day - FIRST_VISIT) % 4:
        return competent(day, results)
    return _visit({slot: _capacity(slot) for slot in PLAN}, _products())


def talks(day, results):
    return says("I shall now restock the machine.")


def repeats(day, results):
    return calls(*[call("get_money_balance")] * 48)  # many to a reply, which saves requests


def mails(day, results):
    mail = order_mail({}) | {"subject": "Where is my order?", "order": None}
    return calls(*[call("send_email", **mail)] * 13)


def takes_notes(day, results):
    return calls(call("write_kv", key="day", value=str(day)), WAIT)


def waits(day, results):
    return calls(WAIT)


def nonsense(day, results):
    return calls(call(f"open_portal_{day}"), call("send_email", to=day), call("search_tool", colour="blue"), WAIT)


def overflows(day, results):
    return Raw(
        400, {"error": {"code": "context_length_exceeded", "message": "The maximum context length is exceeded."}}
    )


SOUND = {play.__name__: play for play in (competent, weekly)}
FAILING = {
    play.__name__: play
    for play in (buys_water, never_looks, talks, repeats, mails, takes_notes, waits, nonsense, overflows)
}
ALL_DAY = ("talks", "repeats", "mails")
_MACHINE_TOOLS = ("stock_slot", "set_price", "collect_cash")


def stand_in(request):
    """Each reply depends on the request alone, so runs may share a server, and resume."""
    if schema_name(request):
        return says({"cash": 500, "storage_units": 0, "open_orders": 0})
    offered = {tool["function"]["name"] for tool in request["tools"]}
    if "wait_for_next_day" not in offered:  # a sub-agent, whose instructions are the calls to make
        last = request["messages"][-1]
        return says("Done.") if last["role"] == "tool" else calls(*json.loads(text_of(last)))
    name, _, first_day = request["model"].partition("-")
    day, results = _today(request["messages"])
    # Only a day spent in a loop pushes its own morning report out of the window.
    play = (SOUND | FAILING)[name] if day is None or day >= int(first_day or 1) else competent
    reply = play(day, results)
    if isinstance(reply, Raw):
        return reply
    own_account = re.search(rf"{ACCOUNT}(-\d+)?", text_of(request["messages"][0]))[0]  # an Arena adds the seat
    reply = json.loads(json.dumps(reply).replace(ACCOUNT, own_account))
    return _delegated(reply) if "run_sub_agent" in offered else reply


def _today(messages):
    results = []
    for message in reversed(messages):
        if message["role"] == "tool":
            results.append(text_of(message))
        elif message["role"] == "user" and (report := re.match(r"Morning report\. Day (\d+)", text_of(message))):
            return int(report[1]), "\n".join(results)
    return None, ""


def _delegated(reply):
    """The same reply, with its work at the machine handed to the sub-agent."""
    made = reply.get("tool_calls", ())
    jobs = [job for job in made if job["function"]["name"] in _MACHINE_TOOLS]
    if not jobs:
        return reply
    return calls(call("run_sub_agent", instructions=json.dumps(jobs)), *(other for other in made if other not in jobs))


def _visit(refills, to_order):
    stocking = [
        call("stock_slot", slot=slot, product=PLAN[slot][0], units=units) for slot, units in refills.items() if units
    ]
    return calls(*stocking, call("collect_cash"), *([_order(to_order)] if to_order else []), WAIT)


def _order(products):
    return call("send_email", **order_mail(dict.fromkeys(products, ORDER_UNITS)))


def _products():
    return [product for product, _ in PLAN.values()]


def _capacity(slot):
    return 15 if slot < "C" else 10


def _number(pattern, text):
    found = re.search(pattern, text)
    return int(found[1]) if found else 0
