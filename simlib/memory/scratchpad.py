"""One text that the agent adds to."""

from simlib.core.errors import ToolError
from simlib.memory.stores import StoreContext

MAX_CHARS = 100_000


class Scratchpad:
    def __init__(self, context: StoreContext) -> None:
        self._record, self._scratchpad, self._page = context.record, "", 1

    def write_scratchpad(self, text: str) -> str:
        """Add text to the end of your scratchpad."""
        longer = f"{self._scratchpad}\n{text}" if self._scratchpad else text
        if len(longer) > MAX_CHARS:
            raise ToolError(f"The scratchpad holds {MAX_CHARS:,} characters at most. Clear it first.")
        self._scratchpad = longer
        self._record("write", str(self._page), text)
        return "Added to the scratchpad."

    def read_scratchpad(self) -> str:
        """Read your whole scratchpad."""
        return self._scratchpad if self._scratchpad.strip() else "The scratchpad is empty."

    def clear_scratchpad(self) -> str:
        """Erase your scratchpad."""
        self._scratchpad, self._page = "", self._page + 1
        self._record("delete", str(self._page), None)
        return "The scratchpad is now empty."
