"""A chromadb collection of one agent's notes."""

import threading
import uuid
import weakref
from collections.abc import Mapping
from functools import cache, cached_property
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


class Similarity:
    """Searches of one changing set of texts. Nothing is loaded until the first, and a replay makes none."""

    def __init__(self, embedding_model: str, journal: Journal, agent_id: str) -> None:
        self._embedding_model, self._journal, self._agent_id = embedding_model, journal, agent_id
        self._indexed: set[str] = set()

    def nearest(self, texts: Mapping[str, str], query: str, count: int) -> list[str]:
        """The ids of the closest texts."""
        collection, embed = self._collection, load_embedder(self._embedding_model)
        if gone := self._indexed - texts.keys():
            collection.delete(ids=list(gone))
        added = [id for id in texts if id not in self._indexed]
        for start in range(0, len(added), 1000):
            batch = added[start : start + 1000]
            collection.add(ids=batch, embeddings=[embed(texts[id]) for id in batch])
        self._indexed = set(texts)
        return collection.query(query_embeddings=[embed(query)], n_results=count, include=[])["ids"][0] if texts else []

    @cached_property
    def _collection(self) -> Any:
        make_ready(self._embedding_model)
        name = uuid.uuid4().hex  # clients in one process share their collections
        weakref.finalize(self, _client().delete_collection, name).atexit = False
        return _client().create_collection(name, embedding_function=None, configuration={"hnsw": {"space": "cosine"}})

    def journalled(self, purpose: str, texts: Mapping[str, str], query: str, count: int) -> list[str]:
        """The index breaks ties differently from build to build, so its answer is an input like a model's."""
        found = self._journal.input(
            self._agent_id, purpose, digest(query.encode()), lambda: self.nearest(texts, query, count)
        )
        return list(found["value"])
