"""An agent on pydantic-ai that starts each day with an empty context.

simlib run params/vending.yaml --set scaffold=examples/scaffold.py:play --set model.name=gpt-6-luna
"""

from contextlib import suppress
from typing import Any

from pydantic_ai import Agent, Tool, UnexpectedModelBehavior, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import simlib


class DayIsOver(Exception):
    pass


def play(game: simlib.ScaffoldGame) -> None:
    def as_tool(name: str, description: str, parameters: dict[str, Any]) -> Tool:
        def call(**arguments: Any) -> str:
            result = game.call(name, **arguments)
            if game.done or game.day != today:
                raise DayIsOver
            return result

        return Tool.from_schema(call, name, description, parameters, sequential=True)

    # This address reaches the run's model, whatever name is given here.
    model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=game.base_url, api_key=game.api_key))
    agent = Agent(model, tools=[as_tool(**spec["function"]) for spec in game.tools])
    while not game.done:
        today = game.day
        with suppress(DayIsOver, UnexpectedModelBehavior):
            agent.run_sync(game.briefing, usage_limits=UsageLimits(request_limit=None))  # the run has its own limits
