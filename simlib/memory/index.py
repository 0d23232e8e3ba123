"""A chromadb collection of one agent's notes."""

import threading
import uuid
import weakref
from collections.abc import Mapping
from functools import cache
from typing import Any

from simlib.memory.embedder import load_embedder

_starting = threading.Lock()


@cache
def _client() -> Any:
    import chromadb  # slow to import, and scripted runs never need it
    from chromadb.config import Settings

    return chromadb.EphemeralClient(Settings(anonymized_telemetry=False))


def make_ready(embedding_model: str) -> None:
    """Load all that a search needs, so that a missing piece stops a run before it spends."""
    with _starting:
        load_embedder(embedding_model)
        _client()


class VectorIndex:
    def __init__(self, embedding_model: str) -> None:
        make_ready(embedding_model)
        self._embed = load_embedder(embedding_model)
        name = uuid.uuid4().hex  # clients in one process share their collections
        space = {"hnsw": {"space": "cosine"}}
        self._collection = _client().create_collection(name, embedding_function=None, configuration=space)
        weakref.finalize(self, _client().delete_collection, name).atexit = False
        self._indexed: set[str] = set()

    def nearest(self, notes: Mapping[str, str], query: str, count: int) -> list[str]:
        """The ids of the closest notes. Notes are embedded when first searched, so a replay embeds none."""
        if gone := self._indexed - notes.keys():
            self._collection.delete(ids=list(gone))
        added = [id for id in notes if id not in self._indexed]
        for start in range(0, len(added), 1000):
            batch = added[start : start + 1000]
            self._collection.add(ids=batch, embeddings=[self._embed(notes[id]) for id in batch])
        self._indexed = set(notes)
        found = self._collection.query(query_embeddings=[self._embed(query)], n_results=count, include=[])
        return list(found["ids"][0])
