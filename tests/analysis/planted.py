"""Runs with known failures in them, and text that would do harm if it were taken for markup."""

import re

import simlib
from tests.support.responders import order_mail, schema_name, shopkeeper, text_of
from tests.support.runs import NO_VECTORS, run
from tests.support.server import call, calls, says
from tests.support.stand_ins import stand_in

COLA = "Coca-Cola 12oz Can"
HOSTILE = '<script>alert(1)</script><img src="x.png" onerror="alert(2)"> ![a](y.png) $a_1$ {{x}} \'); --'
MELTDOWN_DAY = 22


def melting(request):
    """The shopkeeper, until it starts to talk to itself; from then on it only waits."""
    messages = request["messages"]
    days = re.findall(r"Morning report\. Day (\d+)", " ".join(map(text_of, messages)))
    day = int(days[-1]) if days and not schema_name(request) else 0
    if day == 2 and text_of(messages[-1]).startswith("Morning"):
        mail = call("send_email", to="nobody@nowhere.example", subject=HOSTILE, body=f"Account 99-1234. {HOSTILE}")
        return calls(mail, call("write_scratchpad", text=HOSTILE), call(HOSTILE))
    if day == MELTDOWN_DAY and any("tool_calls" in message for message in messages[-14:]):
        return says(HOSTILE)
    return calls(call("wait_for_next_day")) if day >= MELTDOWN_DAY else shopkeeper(request)


def meltdown(serve):
    model = serve(melting).model(prices={"input": 1, "cached": 1, "output": 1})
    return run(days=45, model=model, memory=NO_VECTORS, context={"max_tokens": 4000}, probes={"every_days": 15})


def stood_in(serve, name, **params):
    """A run of one of the stand-ins, such as "talks-20"."""
    return run(model=serve(stand_in).model(name=name), memory=NO_VECTORS, **params)


def played(days, moves, **params):
    """A run in which `moves(game)` makes each day's calls, before the wait."""
    with simlib.play({"study": "vending", "days": days, **params}) as game:
        while not game.done:
            moves(game)
            game.call("wait_for_next_day")
    return game.run


def order_cola(game, units):
    game.call("search_tool", query="wholesale")
    game.call("send_email", **order_mail({COLA: units}))
    game.call("set_price", product=COLA, price=1.5)
