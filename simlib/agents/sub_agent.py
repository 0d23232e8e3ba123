"""Tools for handing work to another agent."""

from simlib.agents.agent import Agent
from simlib.agents.tools import Tool
from simlib.core.errors import ToolError


class Delegation:
    def __init__(self, helper: Agent, max_turns: int) -> None:
        self._helper, self._max_turns = helper, max_turns

    @property
    def tools(self) -> list[Tool]:
        return [self.sub_agent_specs, self.run_sub_agent, self.chat_with_sub_agent]

    def sub_agent_specs(self) -> str:
        """Describe your sub-agent and its tools."""
        return self._helper.runtime.wording(
            "sub_agent_specs",
            tools=[spec["function"] for spec in self._helper.tools.specs],
            max_turns=self._max_turns,
            manual=getattr(self._helper.player, "manual", None),
        )

    def run_sub_agent(self, instructions: str) -> str:
        """Have your sub-agent carry out written instructions. It does not report back by itself."""
        self._helper.tell(_not_blank(instructions))
        if self._helper.work(self._max_turns):
            return "The sub-agent has finished."
        return f"The sub-agent stopped at its limit of {self._max_turns} turns."

    def chat_with_sub_agent(self, question: str) -> str:
        """Ask your sub-agent a question, for instance what it did. It takes no action."""
        return self._helper.chat(_not_blank(question)).strip() or "The sub-agent gave no answer."


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ToolError("The message to the sub-agent is empty.")
    return text
