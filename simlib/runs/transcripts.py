"""A stored run's messages, whole and in order, for those who read them outside SQL."""

from collections import defaultdict
from typing import Any

import orjson

from simlib.core.errors import InputError
from simlib.core.settings import suggest
from simlib.runs.results import Run

Row = dict[str, Any]
Transcripts = dict[str, list[Row]]
"""By agent: rows of `messages`, with `tool_calls` as a list."""


def read_transcripts(run: Run) -> Transcripts:
    """Sub-agents come last, and numbered agents in their natural order."""
    found: Transcripts = defaultdict(list)
    rows = run.sql(
        "select * exclude (run_id) from messages order by 'sub' in agent_id, length(agent_id), agent_id, seq"
    )
    for row in rows.iter_rows(named=True):
        found[row["agent_id"]].append(row | {"tool_calls": orjson.loads(row["tool_calls"] or "[]")})
    return dict(found)


def require_agent(run: Run, transcripts: Transcripts, agent: str) -> None:
    if agent not in transcripts:
        raise InputError(f"{run.run_id} has no agent {agent[:60]}. {suggest(agent, transcripts)}".strip())


def share_one_history(transcripts: Transcripts) -> bool:
    """Each history numbers its messages from 0, so agents who never repeat a number have one between them."""
    numbers = [row["seq"] for rows in transcripts.values() for row in rows]
    return len(transcripts) > 1 and len(set(numbers)) == len(numbers)
