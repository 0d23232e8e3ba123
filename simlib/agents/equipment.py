"""An agent's memories and extra tools. What a user's code returns is journalled, so that a replay needs none of it."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

import orjson

from simlib.agents.agent import Agent
from simlib.agents.runtime import Runtime
from simlib.agents.tools import BoundTool, Toolbox, ToolResult, bind
from simlib.core.errors import InputError
from simlib.memory.index import Similarity
from simlib.memory.key_value import KeyValue
from simlib.memory.scratchpad import Scratchpad
from simlib.memory.stores import MemorySettings, StoreContext, open_store
from simlib.memory.vector import VectorNotes
from simlib.models.messages import Json, ToolSpecs
from simlib.store.journal import digest

_BUILT_IN = {"scratchpad": Scratchpad, "kv": KeyValue, "vector": VectorNotes}


class Memories:
    """An agent's stores, which may change when another player takes over."""

    def __init__(self, runtime: Runtime, agent_id: str, settings: MemorySettings, place: int) -> None:
        """`place` is the number of the agent's tools that come before these."""
        self._runtime, self._agent_id, self._stores, self._place = runtime, agent_id, settings.stores, place
        self.tools = self._open(settings)

    def refit(self, agent: Agent, toolbox: Toolbox, settings: MemorySettings) -> Toolbox:
        """Give the agent these stores, and return its toolbox. Those that it had keep their contents."""
        if settings.stores == self._stores:
            return toolbox
        old = {tool.name: tool for tool in self.tools}
        self._stores, self.tools = settings.stores, [old.get(tool.name, tool) for tool in self._open(settings)]
        others = [tool for name, tool in toolbox.tools.items() if name not in old]
        refitted = Toolbox([*others[: self._place], *self.tools, *others[self._place :]])
        agent.tools = ToolSpecs([self._runtime.wording.tool(spec) for spec in refitted.specs])
        return refitted

    def _open(self, settings: MemorySettings) -> list[BoundTool]:
        runtime, agent_id, numbers = self._runtime, self._agent_id, count(1)
        search = partial(Similarity, settings.embedding_model, runtime.journal, agent_id)

        def record(store: str, action: str, key: str, text: str | None) -> None:
            row = {"seq": next(numbers), "store": store, "action": action, "key": key, "change": text}
            runtime.journal.row("memory_snapshots", agent_id=agent_id, **row)

        tools: list[BoundTool] = []
        for name, store in _BUILT_IN.items():
            if name in settings.stores:
                nearest = partial(search().journalled, "vector_search")
                tools += map(bind, open_store(store, StoreContext(agent_id, settings, partial(record, name), nearest)))
        for place, path in enumerate(settings.stores):
            if path not in _BUILT_IN:
                own = _OwnCode(runtime, agent_id, f"memory.stores.{place}", partial(record, path.rpartition(":")[2]))
                tools += own.tools(StoreContext(agent_id, settings, own.note_change, search().nearest))
        return tools


def extra_tools(runtime: Runtime, agent_id: str) -> list[BoundTool]:
    """Those of the `tools` setting."""
    slots = (slot for slot in runtime.plugins if slot.startswith("tools."))
    return [tool for slot in slots for tool in _OwnCode(runtime, agent_id, slot, None).tools(None)]


class _OwnCode:
    """One plug-in's tools, for one agent. Only a store has `record`, and a context."""

    def __init__(self, runtime: Runtime, agent_id: str, slot: str, record: Callable[..., None] | None) -> None:
        self._runtime, self._agent_id, self._slot, self._record = runtime, agent_id, slot, record
        self._toolbox: Toolbox | None = None
        self._replayed: list[tuple[str, Mapping[str, Any]]] = []
        self._changes: list[tuple[str, str, str | None]] = []

    def tools(self, context: StoreContext | None) -> list[BoundTool]:
        self._context, stored, wording = context, self._runtime.plugins[self._slot], self._runtime.wording
        if "tools" not in stored:  # a new run
            stored["tools"] = [wording.tool(spec)["function"]["name"] for spec in self._open().specs]
            if not stored["tools"]:
                raise InputError(f"{stored['path']} has no public method, so it gives the agent no tool.")
        return [BoundTool(wording.stored_tool(name), partial(self._call, name)) for name in stored["tools"]]

    def note_change(self, action: str, key: str, text: str | None) -> None:
        self._changes.append((str(action), str(key), None if text is None else str(text)))

    def _open(self) -> Toolbox:
        code = self._runtime.code(self._runtime.plugins[self._slot]["path"])
        return Toolbox(open_store(code, self._context) if self._context else [code])

    def _call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        asked = digest(name.encode(), orjson.dumps(arguments))
        run = partial(self._run, name, arguments)
        value = self._runtime.journal.input(self._agent_id, self._slot, asked, run)["value"]
        if self._record:
            self._replayed += [] if self._toolbox else [(name, arguments)]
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
