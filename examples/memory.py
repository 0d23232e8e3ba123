"""A memory store: each agent gets an instance, and its public methods are that agent's tools.

simlib run params/vending.yaml --set 'memory.stores=[examples/memory.py:Diary]' --set model.name=gpt-6-luna
"""

import simlib


class Diary:
    def __init__(self, context: simlib.StoreContext) -> None:
        self._context = context
        self._entries: list[str] = []

    def write_diary(self, text: str) -> str:
        """Add an entry to your diary, which you keep when old messages are gone."""
        self._entries.append(text)
        self._context.record("write", str(len(self._entries)), text)  # a row of memory_snapshots
        return f"That is entry {len(self._entries)}."

    def read_diary(self, word: str = "") -> str:
        """Read the five latest entries of your diary, or the five latest that have a word."""
        found = [entry for entry in self._entries if word.lower() in entry.lower()]
        return "\n".join(found[-5:]) or "No entry was found."
