"""OpenAI's chat format. A line is one window: what an agent had in view, and its turns until the next trim."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile

import orjson

from simlib.agents.calls import admit
from simlib.agents.history import History
from simlib.core.errors import SimlibError
from simlib.core.wording import Wording
from simlib.environments.registry import STUDIES
from simlib.models.messages import Json
from simlib.runs.engine import Engine
from simlib.runs.export.outgoing import Outgoing
from simlib.runs.results import Run
from simlib.runs.stored import stored_params
from simlib.runs.transcripts import Row
from simlib.store.journal import Recording

# A window that slides at every turn would be written again for each. So a trim begins a line only once the last has
# grown by this share of what it began with.
_LEAST_GROWTH = 0.25


def chat_lines(outgoing: Outgoing) -> bytes:
    start, transcripts = Recording.read_start(outgoing.run.folder), outgoing.transcripts
    # Format 1 did not store its wording.
    trimmed = outgoing.redact(str(Wording(start.wording)("trimmed", summary=""))) if start.wording else None
    everyones = sorted((row for rows in transcripts.values() for row in rows), key=lambda row: row["seq"])
    tools, lines = _tools_by_agent(outgoing.run, start, outgoing.agents), []
    for agent in outgoing.agents:
        offered = {"tools": outgoing.redact(tools[agent])} if tools[agent] else {}
        for messages in _windows(everyones if outgoing.is_shared else transcripts[agent], agent, trimmed):
            lines.append(orjson.dumps({"messages": messages, **offered}, option=orjson.OPT_APPEND_NEWLINE))
    return b"".join(lines)


def _windows(history: list[Row], agent: str, trimmed: str | None) -> Iterator[list[Json]]:
    """Each of the agent's turns is in one line without a `weight`. Where it is only context, its weight is 0."""
    said: list[Row] = []
    notes: list[Row] = []
    system: list[Row] = []
    opening: list[Row] = []
    line: list[Json] = []
    window_start = written = began_with = grown = 0
    began_at: object = None
    for row in history:
        if row["role"] == "system":
            system, grown = ([row], began_with) if row["agent_id"] == agent else (system, grown)
            continue
        if row["role"] == "summary":
            notes.append(row)
            continue
        if row["role"] == "assistant":
            if row["window_start"] != window_start:  # notes that came with a trim stand for what it dropped
                window_start, opening = row["window_start"], notes
            else:
                said += notes
            notes = []
        if row["role"] == "assistant" and row["agent_id"] == agent:
            if began_at != (system, window_start) and grown >= began_with * _LEAST_GROWTH:
                yield from [line] if line else []
                kept = said[bisect_left(said, window_start, key=lambda row: row["seq"]) :]
                kept = list(dropwhile(lambda row: row["role"] == "tool", kept))  # a result cannot come without its call
                notice = [{"role": "user", "content": trimmed}] if window_start and trimmed and not opening else []
                line = [*map(_as_context, (*system, *opening)), *notice, *map(_as_context, kept)]
                began_at, grown = (system, window_start), 0
                began_with = sum(row["tokens"] for row in (*system, *opening, *kept))
            else:
                line += map(_as_context, said[written:])
            line.append(_message(row))
            written = len(said) + 1
        said.append(row)
        grown += row["tokens"]
    yield from [line] if line else []


def _as_context(row: Row) -> Json:
    return _message(row) | ({"weight": 0} if row["role"] == "assistant" else {})


def _message(row: Row) -> Json:
    if row["role"] == "tool":
        return {"role": "tool", "tool_call_id": row["tool_call_id"], "content": row["content"]}
    if row["role"] != "assistant":
        return {"role": "system" if row["role"] == "system" else "user", "content": row["content"]}
    calls = [
        {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": call["arguments"]}}
        for call in row["tool_calls"]
    ]
    reply = {"role": "assistant", "content": row["content"]} | ({"tool_calls": calls} if calls else {})
    return admit(reply, History(), None)[0].data  # as it was sent back, since endpoints refuse a malformed call


def _tools_by_agent(run: Run, start: Recording, agents: list[str]) -> dict[str, list[Json]]:
    """A run stores its tools, but only its study knows who had which. An export runs no plug-in to find out."""
    if start.wording and run.manifest.study in STUDIES:
        with suppress(SimlibError):  # older rules
            params = stored_params(run.manifest, start.settings[1], {}, with_code=False)
            return {agent.id: list(agent.tools.specs) for agent in Engine(start, params).simulation.agents}
    return {agent: list(start.wording.get("tools", {}).values()) for agent in agents}
