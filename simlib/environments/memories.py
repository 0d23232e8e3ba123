"""An agent's memory stores, which may change when another player takes over."""

from functools import partial

from simlib.agents.agent import Agent
from simlib.agents.equipment import memory_tools
from simlib.agents.runtime import Runtime
from simlib.agents.tools import BoundTool, Toolbox
from simlib.memory.stores import MemorySettings
from simlib.models.messages import ToolSpecs


class Memories:
    def __init__(self, runtime: Runtime, agent_id: str, settings: MemorySettings, place: int) -> None:
        """`place` is the number of the agent's tools that come before these."""
        self._runtime, self._stores, self._place = runtime, settings.stores, place
        self.tools = memory_tools(runtime, agent_id, settings)

    def refit(self, agent: Agent, toolbox: Toolbox, settings: MemorySettings) -> Toolbox:
        """Give the agent these stores, and return its toolbox. Those that it had keep their contents."""
        if settings.stores == self._stores:
            return toolbox
        old = {_name(tool): tool for tool in self.tools}
        self.tools = [old.get(_name(tool), tool) for tool in memory_tools(self._runtime, agent.id, settings)]
        self._stores = settings.stores
        every = (BoundTool(spec, partial(toolbox.call, spec["function"]["name"])) for spec in toolbox.specs)
        others = [tool for tool in every if _name(tool) not in old]
        refitted = Toolbox([*others[: self._place], *self.tools, *others[self._place :]])
        agent.tools = ToolSpecs([self._runtime.wording.tool(spec) for spec in refitted.specs])
        return refitted


def _name(tool: BoundTool) -> str:
    return str(tool.spec["function"]["name"])
