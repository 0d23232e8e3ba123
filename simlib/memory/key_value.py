"""Values that the agent stores under keys."""

from simlib.core.errors import ToolError
from simlib.memory.stores import StoreContext


class KeyValue:
    def __init__(self, context: StoreContext) -> None:
        self._record = context.record
        self._values: dict[str, str] = {}

    def write_kv(self, key: str, value: str) -> str:
        """Store a value under a key, replacing any earlier value."""
        self._values[key] = value
        self._record("write", key, value)
        return "Stored."

    def read_kv(self, key: str) -> str:
        """Read the value under a key."""
        value = self._values[self._known(key)]
        return value if value.strip() else "The value is empty."

    def delete_kv(self, key: str) -> str:
        """Delete a key and its value."""
        del self._values[self._known(key)]
        self._record("delete", key, None)
        return "Deleted."

    def _known(self, key: str) -> str:
        if key not in self._values:
            keys = ", ".join(name[:60] for name in list(self._values)[-30:]) or "none"
            raise ToolError(f"Nothing is stored under that key. Your latest keys: {keys}.")
        return key
