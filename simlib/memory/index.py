"""A chromadb collection of one agent's notes."""

import threading
import uuid
import weakref
from collections.abc import Mapping
from functools import cache
from typing import Any

from simlib.memory.embedder import load_embedder
from simlib.store.journal import Journal, digest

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


class Similarity:
    """Searches of one changing set of texts. Nothing is loaded until the first."""

    def __init__(self, embedding_model: str, journal: Journal, agent_id: str) -> None:
        self._embedding_model, self._journal, self._agent_id = embedding_model, journal, agent_id
        self._index: VectorIndex | None = None

    def nearest(self, texts: Mapping[str, str], query: str, count: int) -> list[str]:
        self._index = self._index or VectorIndex(self._embedding_model)
        return self._index.nearest(texts, query, count) if texts else []

    def journalled(self, purpose: str, texts: Mapping[str, str], query: str, count: int) -> list[str]:
        """The index breaks ties differently from build to build, so its answer is an input like a model's."""
        found = self._journal.input(
            self._agent_id, purpose, digest(query.encode()), lambda: self.nearest(texts, query, count)
        )
        return list(found["value"])
