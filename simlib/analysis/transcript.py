"""An agent's messages, a page at a time, marked with what had left its window."""

from typing import Any

import orjson

from simlib.analysis.html import BOX, MUTED, Html, paragraph, tag, verbatim
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.theme import BLUE, GREEN, GREY, ORANGE, PURPLE
from simlib.analysis.words import count
from simlib.core.errors import InputError
from simlib.core.settings import suggest

PAGE_MESSAGES = 30
ROLE_COLOURS = {"system": GREY, "user": ORANGE, "assistant": BLUE, "tool": GREEN, "summary": PURPLE}

_MATCHING = """
    from messages where agent_id = $agent and ($day::int is null or day = $day)
    and ($search = '' or contains(lower(concat(content, ' ', tool_calls, ' ', reasoning)), lower($search)))"""


def agent_ids(run: OneRun) -> list[str]:
    """Those who have a transcript: sub-agents last, and numbers in their natural order."""
    query = "select agent_id from messages group by agent_id order by 'sub' in agent_id, length(agent_id), agent_id"
    return run.sql(query)["agent_id"].to_list()


def transcript(
    run: OneRun,
    agent: str | None = None,
    *,
    day: int | None = None,
    search: str = "",
    turn: int | None = None,
    page: int | None = None,
) -> Html:
    """One page of messages. The window is as it was at `turn`, whose page opens, or else at the last turn of `day`."""
    agents = agent_ids(run)
    if not agents:
        return paragraph("Nothing has been said yet.")
    agent = agent or agents[0]
    if agent not in agents:
        raise InputError(f"{run.run_id} has no agent {agent}. {suggest(agent, agents)}")
    which = {"agent": agent, "day": day, "search": search}
    found = first_row(
        run, f"select count(*) as total, count(*) filter (seq < $turn) as earlier {_MATCHING}", which | {"turn": turn}
    )
    if not found["total"]:
        return paragraph(f"No message of {agent} matches.")
    pages = -(-found["total"] // PAGE_MESSAGES)
    page = max(min(page or found["earlier"] // PAGE_MESSAGES + 1, pages), 1)
    rows = run.sql(f"{_MATCHING} order by seq limit {PAGE_MESSAGES} offset {(page - 1) * PAGE_MESSAGES}", which)
    moment = first_row(
        run,
        """select seq, day, window_start from messages
           where agent_id = $agent and role = 'assistant' and coalesce(seq <= $turn, day <= $day, true)
           order by seq desc limit 1""",
        {"agent": agent, "turn": turn, "day": day},
    )
    lead = paragraph(f"{count(found['total'], 'message')} of {agent}; page {page} of {pages}.", _window_text(moment))
    return tag("div", lead, *(_message(row, moment, row["seq"] == turn) for row in rows.iter_rows(named=True)))


def bubble(role: str, header: str, text: str, style: str = "", reasoning: str | None = None) -> Html:
    style = f"{BOX};border-left:4px solid {ROLE_COLOURS[role]};margin:6px 0;{style}"
    thought = (
        [tag("details", tag("summary", "Reasoning"), verbatim(reasoning), style=MUTED, open="")] if reasoning else []
    )
    return tag("div", tag("div", header, style=MUTED), *thought, verbatim(text), style=style)


def _window_text(moment: dict[str, Any]) -> str:
    if not moment:
        return ""
    when = f"At turn {moment['seq']} (day {moment['day']})"
    if not moment["window_start"]:
        return f"{when} nothing had left the window."
    return f"{when} the messages before {moment['window_start']} had left the window; they are shaded."


def _message(row: dict[str, Any], moment: dict[str, Any], is_chosen: bool) -> Html:
    facts = [f"{row['seq']}", f"day {row['day']}", row["role"]]
    if row["role"] == "assistant":
        seen = f"from message {row['window_start']} on" if row["window_start"] else "its whole history"
        facts.append(f"saw {seen}, {row['context_tokens']:,} tokens")
    has_left = row["role"] != "system" and row["seq"] < moment.get("window_start", 0)
    facts += [f"out of the window at turn {moment['seq']}"] if has_left else []
    calls = [f"{call['name']}({call['arguments']})" for call in orjson.loads(row["tool_calls"] or "[]")]
    style = ("background:#8882;" if has_left else "") + (f"outline:2px solid {BLUE}" if is_chosen else "")
    return bubble(
        row["role"], " · ".join(facts), "\n".join(filter(None, [row["content"], *calls])), style, row["reasoning"]
    )
