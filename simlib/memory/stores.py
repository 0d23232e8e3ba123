"""What a memory store is: a class whose public methods are an agent's tools."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from simlib.core.loading import built_in_or_import_path
from simlib.core.settings import Settings

BUILT_IN_STORES = ("scratchpad", "kv", "vector")
EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"


class MemorySettings(Settings):
    stores: tuple[Annotated[str, built_in_or_import_path(*BUILT_IN_STORES)], ...] = BUILT_IN_STORES
    """The memories that the agent has."""
    embedding_model: str = EMBEDDING_MODEL
    """A Hugging Face repository, or a folder, with tokenizer.json and onnx/model.onnx."""
    search_results: int = Field(3, ge=1, le=50)
    """How many notes `read_vector` returns."""


@dataclass(frozen=True)
class StoreContext:
    """What a store is given, if its constructor takes an argument."""

    agent_id: str
    settings: MemorySettings
    record: Callable[[str, str, str | None], None]
    """Takes "write" or "delete", a key and the text, and adds a row to `memory_snapshots`."""
    nearest: Callable[[dict[str, str], str, int], list[str]]
    """Takes texts by id, a query and a count, and gives the ids that are closest in meaning."""


def open_store(store: Callable[..., Any], context: StoreContext) -> list[Callable[..., Any]]:
    """A new store's tools."""
    instance = store(context) if inspect.signature(store).parameters else store()
    names = dict.fromkeys(name for base in reversed(type(instance).__mro__) for name in vars(base))
    public = (name for name in names if not name.startswith("_") and inspect.isfunction(getattr(type(instance), name)))
    return [getattr(instance, name) for name in public]
