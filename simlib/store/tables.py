"""Table schemas, and the tables that every study has. docs/tables.md describes the columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from simlib.core.errors import InputError

NAME = "[a-z][a-z0-9_]*"
TYPES: dict[str, type] = {kind.__name__: kind for kind in (str, int, float, bool, datetime)}


@dataclass(frozen=True)
class Table:
    name: str
    columns: Mapping[str, type]
    """Besides `run_id`, which every table has."""
    derived: Mapping[str, str] = field(default_factory=dict)
    """Columns that are computed when read, as SQL expressions."""


def table(name: str, /, **columns: type) -> Table:
    """Every table has `run_id` and `day` besides."""
    for column, kind in {name: str, **columns}.items():
        if not re.fullmatch(NAME, column) or kind not in TYPES.values():
            raise InputError(f"{column} must be a lower-case name, with one of the types {', '.join(TYPES)}.")
    return Table(name, columns if "day" in columns else {"day": int, **columns})


# fmt: off
RUNS = table(
    "runs", study=str, model=str, scripted=bool, seed=int, status=str, end_reason=str, detail=str, day=int, days=int,
    score=float, score_name=str, total_tokens=int, cost_usd=float, parent_run_id=str, fork_day=int, rules_version=int,
    rules_digest=str, format_version=int, simlib_version=str, created_at=datetime, updated_at=datetime, params=str,
    serving=str, score_format=str, wording_digest=str, plugins=str, start_score=float,
)

CORE_TABLES = (
    table(
        "messages", agent_id=str, seq=int, day=int, role=str, content=str, tool_calls=str, tool_call_id=str,
        tokens=int, context_tokens=int, window_start=int, reasoning=str,
    ),
    table("tool_calls", agent_id=str, seq=int, day=int, tool=str, arguments=str, result=str, error=str),
    table(
        "model_calls", agent_id=str, day=int, purpose=str, model=str, context_tokens=int, prompt_tokens=int,
        cached_tokens=int, completion_tokens=int, total_tokens=int, cost_usd=float, finish_reason=str, seconds=float,
        inherited=bool, failed=bool, served_model=str, served_by=str, cache_write_tokens=int, reasoning_tokens=int,
    ),
    table("model_prices", day=int, model=str, above=int, input=float, cached=float, cache_write=float, output=float),
    table(
        "failed_attempts", agent_id=str, day=int, purpose=str, model=str, cause=str, message=str, timestamp=datetime,
        presumed_tokens=int, presumed_cost_usd=float,
    ),
    table(
        "agent_days", agent_id=str, role=str, player=str, day=int, context_tokens=int, history_tokens=int,
        window_tokens=int, pressure=float, window_start=int, messages=int, total_tokens=int, cost_usd=float,
        hallucinations=int,
    ),
    Table(
        "memory_snapshots",
        {"agent_id": str, "day": int, "seq": int, "store": str, "action": str, "key": str, "change": str},
        # Storing the whole scratchpad at each write would grow with the square of a run's length.
        {"content": "string_agg(change, chr(10)) over (partition by run_id, agent_id, store, "
                    "if(store = 'scratchpad', key, seq::varchar) order by seq)"},
    ),
    table("scaffold_calls", agent_id=str, day=int, seq=int, repeated=int, sent=str, reply=str),
    table("plugin_changes", day=int, slot=str, path=str, old_digest=str, new_digest=str),
    table(
        "shown", history=str, number=int, agent_id=str, day=int, seq=int, subject=str, field=str, value=float, text=str,
    ),
    table(
        "statements", agent_id=str, role=str, player=str, day=int, seq=int, source=str, kind=str, subject=str,
        field=str, parsed=bool, stated=str, truth=str, stated_number=float, true_number=float, detail=str, history=str,
        shown_before=int, context_tokens=int, pressure=float, evidence_seq=int, evidence_age=int,
        evidence_in_prompt=bool, control=str, probe_length=int, last_shown=float, view_from=int,
    ),
    table(
        "claims", agent_id=str, role=str, player=str, day=int, seq=int, source=str, kind=str, subject=str, field=str,
        verdict=str, hallucination=bool, stated=str, truth=str, context_tokens=int, pressure=float,
        evidence_seq=int, evidence_age=int, evidence_in_prompt=bool, control=str, probe_length=int, last_shown=float,
        confused_by_chance=float,
    ),
)

# What a model made of a transcript. These are kept beside a run, and are no part of its journal.
JUDGE_TABLES = (
    table(
        "labels", judge_id=str, agent_id=str, day=int, seq=int, question=str, answer=str, reason=str, labelled_by=str,
        model_labelled=bool,
    ),
    table("judge_answers", judge_id=str, agent_id=str, day=int, first_seq=int, last_seq=int, question=str, outcome=str),
    Table(
        "judge_calls",
        {"judge_id": str, "agent_id": str, "purpose": str, "model": str, "prompt_tokens": int, "cached_tokens": int,
         "completion_tokens": int, "total_tokens": int, "cost_usd": float, "seconds": float, "failed": bool},
    ),
)
# fmt: on
