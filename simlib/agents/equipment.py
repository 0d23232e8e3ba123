"""An agent's memories and extra tools. What a user's code returns is journalled, so that a replay needs none of it."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

import orjson

from simlib.agents.runtime import Runtime
from simlib.agents.tools import BoundTool, Toolbox, ToolResult, bind
from simlib.core.errors import InputError
from simlib.memory.index import Similarity
from simlib.memory.key_value import KeyValue
from simlib.memory.scratchpad import Scratchpad
from simlib.memory.stores import MemorySettings, StoreContext, open_store
from simlib.memory.vector import VectorNotes
from simlib.models.messages import Json
from simlib.store.journal import digest

_BUILT_IN = {"scratchpad": Scratchpad, "kv": KeyValue, "vector": VectorNotes}

Change = tuple[str, str, str | None]


def memory_tools(runtime: Runtime, agent_id: str, settings: MemorySettings) -> list[BoundTool]:
    numbers = count(1)

    def record(store: str, action: str, key: str, text: str | None) -> None:
        row = {"seq": next(numbers), "store": store, "action": action, "key": key, "change": text}
        runtime.journal.row("memory_snapshots", agent_id=agent_id, **row)

    def search() -> Similarity:
        return Similarity(settings.embedding_model, runtime.journal, agent_id)

    tools: list[BoundTool] = []
    for name, store in _BUILT_IN.items():
        if name in settings.stores:
            nearest = partial(search().journalled, "vector_search")
            tools += map(bind, open_store(store, StoreContext(agent_id, settings, partial(record, name), nearest)))
    for place, path in enumerate(settings.stores):
        if path not in _BUILT_IN:
            own = _OwnCode(runtime, agent_id, f"memory.stores.{place}", partial(record, path.rpartition(":")[2]))
            context = StoreContext(agent_id, settings, own.note_change, search().nearest)
            tools += own.tools(partial(open_store, context=context), has_state=True)
    return tools


def extra_tools(runtime: Runtime, agent_id: str) -> list[BoundTool]:
    """Those of the `tools` setting."""
    own = (_OwnCode(runtime, agent_id, slot, None) for slot in runtime.plugins if slot.startswith("tools."))
    return [tool for code in own for tool in code.tools(lambda function: [function], has_state=False)]


class _OwnCode:
    """One plug-in's tools, for one agent."""

    def __init__(self, runtime: Runtime, agent_id: str, slot: str, record: Callable[..., None] | None) -> None:
        self._runtime, self._agent_id, self._slot, self._record = runtime, agent_id, slot, record
        self._toolbox: Toolbox | None = None
        self._replayed: list[tuple[str, Mapping[str, Any]]] = []
        self._changes: list[Change] = []

    def tools(self, functions_of: Callable[[Any], list[Any]], has_state: bool) -> list[BoundTool]:
        stored, wording = self._runtime.plugins[self._slot], self._runtime.wording
        self._open: Callable[[], Toolbox] = lambda: Toolbox(functions_of(self._runtime.code(stored["path"])))
        self._has_state = has_state
        if "tools" not in stored:  # a new run
            stored["tools"] = [wording.tool(spec)["function"]["name"] for spec in self._open().specs]
            if not stored["tools"]:
                raise InputError(f"{stored['path']} has no public method, so it gives the agent no tool.")
        return [BoundTool(wording.stored_tool(name), partial(self._call, name)) for name in stored["tools"]]

    def note_change(self, action: str, key: str, text: str | None) -> None:
        self._changes.append((str(action), str(key), None if text is None else str(text)))

    def _call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        asked = digest(name.encode(), orjson.dumps(arguments))
        run = partial(self._run, name, arguments)
        value = self._runtime.journal.input(self._agent_id, self._slot, asked, run)["value"]
        if self._toolbox is None and self._has_state:
            self._replayed.append((name, arguments))
        if self._record:
            for change in value["changes"]:
                self._record(*change)
        return ToolResult(value["text"], value["error"])

    def _run(self, name: str, arguments: Mapping[str, Any]) -> Json:
        if self._toolbox is None:
            self._toolbox = self._open()
            for earlier in self._replayed:  # after a resume, this is how a store gets its contents back
                self._toolbox.call(*earlier)
        self._changes.clear()
        return self._toolbox.call(name, arguments)._asdict() | {"changes": list(self._changes)}
