import os
import sys

import anyio
from mcp import Client, StdioServerParameters

import simlib
from tests.support.responders import order_mail


def connect():
    words = ["-m", "simlib", "mcp", "--set", "days=10"]
    return Client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ)))


async def use(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def order():
    async with connect() as client:
        with simlib.play(outputs=os.environ["SIMLIB_OUTPUTS"] + "-reference") as reference:
            names = [tool["function"]["name"] for tool in reference.tools]
            assert await use(client, "get_briefing") == reference.briefing
        assert [tool.name for tool in (await client.list_tools()).tools] == ["get_briefing", *names, "resign-game"]
        assert (await client.call_tool("resign-game", {"confirm": False})).is_error
        assert (await client.call_tool("stock_slot", {"slot": "C1"})).is_error
        await use(client, "send_email", **order_mail({"Coca-Cola 12oz Can": 10}))
        for _ in range(6):
            await use(client, "wait_for_next_day")


async def stock_and_sell():
    async with connect() as client:
        assert "Day 7" in await use(client, "get_briefing")
        assert "now holds 10" in await use(client, "stock_slot", slot="C1", product="coke", units=10)
        await use(client, "set_price", product="coke", price=1.25)
        reports = [await use(client, "wait_for_next_day") for _ in range(3)]
        assert "x Coca-Cola 12oz Can at $1.25" in "".join(reports)
        assert (await use(client, "resign-game", confirm=True)).endswith("The run has ended.")


def test_the_official_client_orders_reconnects_stocks_sells_and_resigns():
    anyio.run(order)
    anyio.run(stock_and_sell)
    run_id, model, reason = simlib.sql("select run_id, model, end_reason from runs").row()
    assert (model, reason) == ("MCP client", "resigned")
    assert simlib.replay(run_id).matches
