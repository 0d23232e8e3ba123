"""The scripted sub-agent, which follows instructions written one to a line."""

import re

from simlib.agents.players import ScriptedPlayer, news, say, tool_call
from simlib.models.messages import Json, Request

Job = tuple[str, Json]

_FORMS = {
    "stock_slot": "Stock {slot} with {units} x {product}",
    "empty_slot": "Empty {slot}",
    "set_price": "Price {product} at ${price}",
    "collect_cash": "Collect the cash",
}
_PATTERNS = {
    tool: re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.{1,100}?)", re.escape(form)) + r"\.?", re.IGNORECASE)
    for tool, form in _FORMS.items()
}


def instructions(jobs: list[Job]) -> str:
    return "\n".join(_FORMS[tool].format(**arguments) for tool, arguments in jobs)


class ScriptedSubAgent(ScriptedPlayer):
    manual = "It is a script, not an LLM, and understands only lines of these forms:\n" + "\n".join(_FORMS.values())

    def __init__(self) -> None:
        self._last_job = "I have had no job yet."

    def move(self, request: Request) -> Json:
        if request.purpose == "chat":
            return say(self._last_job)
        if request.messages[-1].role != "user":
            self._last_job = news(request.messages)
            return say("Done.")
        calls = [call for line in request.messages[-1].content.splitlines() for call in _calls(line.strip())]
        if not calls:
            self._last_job = f"I understood none of my last instructions. {self.manual}"
            return say(self._last_job)
        return {"role": "assistant", "content": None, "tool_calls": calls}


def _calls(line: str) -> list[Json]:
    for tool, pattern in _PATTERNS.items():
        if found := pattern.fullmatch(line):
            return list(tool_call(tool, found.groupdict())["tool_calls"])
    return []
