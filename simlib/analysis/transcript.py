"""An agent's messages around one turn, marked with what had left its window and with what was found in them."""

from collections import defaultdict
from typing import Any

import polars as pl

from simlib.analysis.html import BOX, MUTED, Html, link, notice, paragraph, tag, verbatim
from simlib.analysis.source import AGENT_ORDER, OneRun, first_row, share_one_history
from simlib.analysis.tables import Table, matching
from simlib.analysis.theme import BLUE, GREEN, GREY, ORANGE, PURPLE
from simlib.analysis.words import claim_text, count, spoken
from simlib.core.errors import InputError
from simlib.core.settings import suggest

BEFORE, AFTER = 12, 30
"""How many messages are shown before the chosen one, and from it on."""
ROLE_COLOURS = {"system": GREY, "user": ORANGE, "assistant": BLUE, "tool": GREEN, "summary": PURPLE}
_CHOSEN = "outline:3px solid #3b8fd0;scroll-margin:120px"
_AROUND_A_HIT = 70

TEXT_SQL = """concat_ws(chr(10), nullif(content, ''), nullif(array_to_string(list_transform(
    from_json(tool_calls, '[{"name": "varchar", "arguments": "varchar"}]'),
    lambda call: call.name || '(' || call.arguments || ')'), chr(10)), ''))"""
"""A row of `messages` as it is shown, and searched."""


def agent_ids(run: OneRun) -> list[str]:
    """Those who have a transcript."""
    query = f"select agent_id from messages group by agent_id order by {AGENT_ORDER}"
    return run.sql(query)["agent_id"].to_list()


def transcript(
    run: OneRun, agent: str | None = None, *, day: int | None = None, turn: int | None = None, probe: bool = False
) -> Html:
    """The messages around `turn`, or from the start of `day`. With `probe`, the probes after that turn are chosen."""
    if not (agents := agent_ids(run)):
        return paragraph("Nothing has been said yet.")
    agent = agent or agents[0]
    if agent not in agents:
        raise InputError(f"{run.run_id} has no agent {agent}. {suggest(agent, agents)}")
    is_shared = share_one_history(run)
    whose = {"agents": agents if is_shared else [agent]}
    last, first_of_day = run.sql(
        """select max(seq), min(seq) filter (day >= $day and agent_id = $agent)
           from messages where list_contains($agents, agent_id)""",
        whose | {"day": day or 0, "agent": agent},
    ).row(0)
    at = max(min(turn, last), 0) if turn is not None else last if first_of_day is None else first_of_day
    span = whose | {"start": at - (0 if turn is None and first_of_day is not None else BEFORE), "end": at + AFTER}
    within = "list_contains($agents, agent_id) and seq >= $start and seq < $end"
    rows = run.sql(f"select *, {TEXT_SQL} as text from messages where {within} order by seq", span).to_dicts()
    moment = first_row(
        run,
        """select seq, day, window_start from messages where list_contains($agents, agent_id) and role = 'assistant'
           order by seq < $at, abs(seq - $at) limit 1""",
        whose | {"at": at},
    )
    notes, probes = _found_in(run, within, span)
    parts = [paragraph("The agents share this one history." * is_shared, _window_text(moment))]
    parts += [_more(rows[0], -1, "Earlier messages")] if rows[0]["seq"] else []
    for row in rows:
        is_chosen = row["seq"] == at and turn is not None
        parts.append(_marked(_message(row, moment, is_shared, notes[row["seq"]]), is_chosen and not probe))
        if asked := probes[row["seq"]]:
            aside = tag("div", "Probes, on a copy of the context that was then thrown away", style=MUTED)
            parts.append(_marked(tag("div", aside, *asked, style=f"{BOX};border-style:dashed"), is_chosen and probe))
    parts += [_more(rows[-1], 1, "Later messages")] if rows[-1]["seq"] < last else []
    return tag("div", *parts, style="max-width:1000px")


def search(run: OneRun, text: str) -> Table:
    """The messages, of any agent, that show this text."""
    query = f"""select {{day: day, agent: agent_id, turn: seq}} as turn, agent_id as agent, role,
                       concat_ws(chr(10), reasoning, {TEXT_SQL}) as text from messages
                where contains(lower(text), lower(?)) order by day, agent_id, seq"""
    found = run.sql(query, [text.strip()])
    hits = found.join(matching(found.select("turn", "text"), text), on="turn", how="semi", maintain_order="left")
    around = rf"(?is)\S{{0,20}}.{{0,{_AROUND_A_HIT}}}{pl.escape_regex(text.strip())}.{{0,{_AROUND_A_HIT}}}\S{{0,20}}"
    return Table(
        hits.with_columns(pl.col("text").str.extract(around, 0)),
        f"Found in {count(hits.height, 'message')}, of any agent and day",
    )


def bubble(role: str, header: object, text: str, *notes: Html, has_left: bool = False) -> Html:
    style = f"{BOX};border-left:4px solid {ROLE_COLOURS[role]};margin:6px 0;{'background:#8883' * has_left}"
    return tag("div", tag("div", header, style=MUTED), verbatim(text, 1200), *notes, style=style)


def _found_in(run: OneRun, within: str, span: dict[str, Any]) -> tuple[dict[int, list[Html]], dict[int, list[Html]]]:
    """By seq: the false claims and a judge's labels in a message, and the probes that were asked after it."""
    notes, probes = defaultdict(list), defaultdict(list)
    claims = run.sql(f"from claims where {within} and control is null order by agent_id, kind, field", span)
    for claim in claims.iter_rows(named=True):
        if claim["source"] == "probe":
            probes[claim["seq"]].append(paragraph(claim_text(claim)))
        elif claim["verdict"] != "correct":
            notes[claim["seq"]].append(notice(claim_text(claim)))
    for label in run.sql(f"from labels where {within} order by question", span).iter_rows(named=True):
        text = f"{spoken(label['question'])} ({label['answer']}). {label['reason']}"
        notes[label["seq"]].append(notice(f"Model-labelled by {label['labelled_by']}: {text}"))
    return notes, probes


def _window_text(moment: dict[str, Any]) -> str:
    if not moment:
        return ""
    when = f"At turn {moment['seq']} (day {moment['day']})"
    if not moment["window_start"]:
        return f"{when} nothing had left the window."
    return f"{when} the messages before {moment['window_start']} had left the window; they are shaded."


def _message(row: dict[str, Any], moment: dict[str, Any], is_shared: bool, notes: list[Html]) -> Html:
    facts = [f"day {row['day']}", *[row["agent_id"]] * is_shared, row["role"]]
    if row["role"] == "assistant":
        seen = f"from message {row['window_start']} on" if row["window_start"] else "its whole history"
        facts.append(f"saw {seen}, {row['context_tokens']:,} tokens")
    has_left = row["role"] != "system" and row["seq"] < moment.get("window_start", 0)
    facts += [f"out of the window at turn {moment['seq']}"] if has_left else []
    number = link({"agent": row["agent_id"], "day": row["day"], "turn": row["seq"]}, str(row["seq"]))
    thought = row["reasoning"] and tag("details", tag("summary", "Reasoning"), verbatim(row["reasoning"]), open="")
    header = tag("div", tag("div", number, " · ", " · ".join(facts)), thought or "")
    return bubble(row["role"], header, row["text"], *notes, has_left=has_left)


def _more(row: dict[str, Any], step: int, text: str) -> Html:
    return tag("p", link({"agent": row["agent_id"], "turn": row["seq"] + step}, text))


def _marked(part: Html, is_chosen: bool) -> Html:
    """The monitor scrolls to the element that has this id."""
    return tag("div", part, id="chosen", style=f"{_CHOSEN};border-radius:6px") if is_chosen else part
