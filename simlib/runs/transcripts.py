"""A stored run's messages, whole and in order, for those who read them outside SQL."""

from collections import defaultdict
from typing import Any

import orjson

from simlib.analysis.source import AGENT_ORDER
from simlib.core.errors import InputError
from simlib.core.settings import suggest
from simlib.runs.results import Run

Row = dict[str, Any]
Transcripts = dict[str, list[Row]]
"""By agent: rows of `messages`, with `tool_calls` as a list."""


def read_transcripts(run: Run) -> Transcripts:
    found: Transcripts = defaultdict(list)
    rows = run.sql(f"select * exclude (run_id) from messages order by {AGENT_ORDER}, seq")
    for row in rows.iter_rows(named=True):
        found[row["agent_id"]].append(row | {"tool_calls": orjson.loads(row["tool_calls"] or "[]")})
    return dict(found)


def require_agent(run: Run, transcripts: Transcripts, agent: str) -> None:
    if agent not in transcripts:
        raise InputError(f"{run.run_id} has no agent {agent[:60]}. {suggest(agent, transcripts)}".strip())
