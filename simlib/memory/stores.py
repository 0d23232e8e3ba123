"""An agent's three memories, as tools."""

from typing import Literal

from pydantic import Field

from simlib.memory.index import VectorIndex
from simlib.settings import Settings
from simlib.store.journal import Journal, digest
from simlib.tools import MAX_OUTPUT_CHARS, Tool, ToolError

Store = Literal["scratchpad", "kv", "vector"]


class MemorySettings(Settings):
    stores: tuple[Store, ...] = ("scratchpad", "kv", "vector")
    """The memories that the agent has."""
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    """A Hugging Face repository, or a folder, with tokenizer.json and onnx/model.onnx."""
    search_results: int = Field(3, ge=1, le=50)
    """How many notes `read_vector` returns."""


class Memory:
    def __init__(self, journal: Journal, agent_id: str, settings: MemorySettings) -> None:
        self._journal, self._agent_id, self._settings = journal, agent_id, settings
        self._scratchpad, self._page = "", 1
        self._values: dict[str, str] = {}
        self._notes: dict[str, str] = {}
        self._notes_written = self._changes = 0
        self._index: VectorIndex | None = None

    @property
    def tools(self) -> list[Tool]:
        by_store: dict[Store, tuple[Tool, Tool, Tool]] = {
            "scratchpad": (self.write_scratchpad, self.read_scratchpad, self.clear_scratchpad),
            "kv": (self.write_kv, self.read_kv, self.delete_kv),
            "vector": (self.write_vector, self.read_vector, self.delete_vector),
        }
        return [tool for store, tools in by_store.items() if store in self._settings.stores for tool in tools]

    def write_scratchpad(self, text: str) -> str:
        """Add text to the end of your scratchpad."""
        longer = f"{self._scratchpad}\n{text}" if self._scratchpad else text
        if len(longer) > MAX_OUTPUT_CHARS:
            raise ToolError(f"The scratchpad holds {MAX_OUTPUT_CHARS:,} characters at most. Clear it first.")
        self._scratchpad = longer
        self._record("scratchpad", "write", str(self._page), text)
        return "Added to the scratchpad."

    def read_scratchpad(self) -> str:
        """Read your whole scratchpad."""
        return self._scratchpad if self._scratchpad.strip() else "The scratchpad is empty."

    def clear_scratchpad(self) -> str:
        """Erase your scratchpad."""
        self._scratchpad, self._page = "", self._page + 1
        self._record("scratchpad", "delete", str(self._page), None)
        return "The scratchpad is now empty."

    def write_kv(self, key: str, value: str) -> str:
        """Store a value under a key, replacing any earlier value."""
        self._values[key] = value
        self._record("kv", "write", key, value)
        return "Stored."

    def read_kv(self, key: str) -> str:
        """Read the value under a key."""
        value = self._values[self._known(key)]
        return value if value.strip() else "The value is empty."

    def delete_kv(self, key: str) -> str:
        """Delete a key and its value."""
        del self._values[self._known(key)]
        self._record("kv", "delete", key, None)
        return "Deleted."

    def write_vector(self, text: str) -> str:
        """Store a note that you can later find by its meaning."""
        self._notes_written += 1
        id = str(self._notes_written)
        self._notes[id] = text
        self._record("vector", "write", id, text)
        return f"Stored as note {id}."

    def read_vector(self, query: str) -> str:
        """Find the stored notes closest in meaning to a query."""
        if not self._notes:
            return "No notes are stored."
        # The index breaks ties differently from build to build, so its answer is an input like a model's.
        found = self._journal.input(
            self._agent_id, "vector_search", digest(query.encode()), lambda: self._search(query)
        )
        return "\n".join(f"[note {id}] {self._notes[id]}" for id in found["value"]) or "No note was found."

    def delete_vector(self, id: str) -> str:
        """Delete a stored note by its number."""
        id = id.strip("[] ").removeprefix("note ")
        if self._notes.pop(id, None) is None:
            raise ToolError("There is no note with that number. read_vector shows the numbers.")
        self._record("vector", "delete", id, None)
        return "Deleted."

    def _search(self, query: str) -> list[str]:
        self._index = self._index or VectorIndex(self._settings.embedding_model)
        return self._index.nearest(self._notes, query, self._settings.search_results)

    def _known(self, key: str) -> str:
        if key not in self._values:
            keys = ", ".join(name[:60] for name in list(self._values)[-30:]) or "none"
            raise ToolError(f"Nothing is stored under that key. Your latest keys: {keys}.")
        return key

    def _record(self, store: Store, action: str, key: str, change: str | None) -> None:
        self._changes += 1
        row = {"seq": self._changes, "store": store, "action": action, "key": key, "change": change}
        self._journal.row("memory_snapshots", agent_id=self._agent_id, **row)
