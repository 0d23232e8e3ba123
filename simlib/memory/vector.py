"""Notes that the agent finds again by their meaning."""

from simlib.core.errors import ToolError
from simlib.memory.stores import StoreContext


class VectorNotes:
    def __init__(self, context: StoreContext) -> None:
        self._context, self._record, self._notes_written = context, context.record, 0
        self._notes: dict[str, str] = {}

    def write_vector(self, text: str) -> str:
        """Store a note that you can later find by its meaning."""
        self._notes_written += 1
        id = str(self._notes_written)
        self._notes[id] = text
        self._record("write", id, text)
        return f"Stored as note {id}."

    def read_vector(self, query: str) -> str:
        """Find the stored notes closest in meaning to a query."""
        if not self._notes:
            return "No notes are stored."
        found = self._context.nearest(self._notes, query, self._context.settings.search_results)
        return "\n".join(f"[note {id}] {self._notes[id]}" for id in found) or "No note was found."

    def delete_vector(self, id: str) -> str:
        """Delete a stored note by its number."""
        id = id.strip("[] ").removeprefix("note ")
        if self._notes.pop(id, None) is None:
            raise ToolError("There is no note with that number. read_vector shows the numbers.")
        self._record("delete", id, None)
        return "Deleted."
