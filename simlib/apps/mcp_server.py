"""A game over the Model Context Protocol, on stdio. The client gets a model's tools and texts, and may resign."""

from typing import Any

import anyio
from mcp import stdio_server, types
from mcp.server.lowlevel import Server

from simlib.core.errors import SimlibError
from simlib.runs.seat import Game

# Many clients never show a server's instructions to their model.
_BRIEFING = types.Tool(
    name="get_briefing",
    description="Read your task and the latest news. Call this first. It takes no time.",
    input_schema={"type": "object", "properties": {}},
)


def serve(game: Game) -> None:
    """Answer one client until it disconnects."""
    one_at_a_time = anyio.Lock()

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(name=move["name"], description=move["description"], input_schema=move["parameters"])
            for move in game.moves
        ]
        return types.ListToolsResult(tools=[_BRIEFING, *tools])

    def answer(name: str, arguments: dict[str, Any]) -> str:
        try:
            return game.briefing if name == _BRIEFING.name else game.call(name, **arguments)
        except SimlibError as error:
            return f"Error: {error}"

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        async with one_at_a_time:
            text = await anyio.to_thread.run_sync(answer, params.name, params.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=text.startswith("Error: "))

    async def listen() -> None:
        server = Server("simlib", instructions=game.briefing, on_list_tools=list_tools, on_call_tool=call_tool)
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(listen)
