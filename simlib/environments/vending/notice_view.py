"""The notices that mail brought, and one notice's story from told to due."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from simlib.analysis.html import BOX, MUTED, Shown, heading, paragraph, tag, verbatim
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.tables import Table
from simlib.analysis.words import dollars, spoken

_STEPS = {
    "told": "The mail arrives.",
    "read": "The agent reads it.",
    "noted": "It writes the reference into a memory.",
    "left": "The mail has left the window.",
    "opens": "The days to act begin.",
    "read_back": "Its note is in the prompt again.",
    "in_prompt": "The reference is in the prompt, on a day to act.",
    "out_of_prompt": "The reference is nowhere in the prompt, on a day to act.",
    "unwatched": "The agent keeps a context of its own, which simlib cannot see.",
    "refused": "It tries too early or wrongly, and pays a fee.",
    "acted": "It acts on the notice.",
    "heeded": "It is closed as heeded, which saved this in all.",
    "missed": "It is closed as missed. This is all that it cost, on this day or before.",
    "obeyed": "It is closed as wrongly obeyed. This is all that it cost, on this day or before.",
    "withdrawn": "It is closed as withdrawn, and rightly left alone, which saved this.",
    "passed_over": "It is closed as rightly passed over, which saved this.",
}

_STORY = """
    with notice as (from notices where agent_id = $agent and reference = $reference),
    events as (select day, seq, event, dollars from notice_events semi join notice using (agent_id, reference))
    from events
    union all by name select day, 'told' as event from notice
    union all by name select first_day as day, 'opens' as event from notice where first_day <= (select day from runs)
    -- The mail is in a result of the turn that read it.
    union all by name (
        select day, seq, 'left' as event from messages
        where agent_id = $agent and window_start > (select seq from events where event = 'read')
              and day <= (select due_day from notice)
        order by seq limit 1)"""


def notices_view(run: OneRun, agent: str | None, notice: str | None) -> Iterator[Shown]:
    """By default, the story is that of the dearest."""
    notices = run.sql("from notices order by lost desc nulls last, day, reference")
    chosen = notices.filter(
        pl.col("reference") == (notice or pl.col("reference")), agent_id=agent or pl.col("agent_id")
    )
    yield from _story(run, chosen.row(0, named=True)) if chosen.height else [paragraph("There is no such notice yet.")]
    listed = notices.select(
        pl.struct(notice="reference", view=pl.lit("Notices"), agent="agent_id").alias("notice"),
        "kind",
        *("outcome", "lost", "cause", "at_stake"),
        pl.col("day").alias("told on day"),
        *("first_day", "due_day", "read", "noted", "read_back", "in_prompt"),
    )
    yield Table(listed, "Every notice", "The dearest first.", dollars=["at_stake", "lost"])


def _story(run: OneRun, notice: dict[str, Any]) -> Iterator[Shown]:
    which = {"agent": notice["agent_id"], "reference": notice["reference"]}
    order = pl.col("event").cast(pl.Enum(list(_STEPS)))
    steps = run.sql(_STORY, which).sort("day", order)
    lost = f", and {dollars(notice['lost'])} lost: {spoken(notice['cause'])}" if notice["cause"] else ""
    yield heading(f"{notice['kind'].capitalize()} {notice['reference']}: {spoken(notice['outcome'])}{lost}")
    yield Table(
        steps.select(
            when=pl.struct("day", agent=pl.lit(notice["agent_id"]), turn="seq"),
            what_happened=pl.col("event").replace(_STEPS),
            amount="dollars",
        ),
        note=f"To be acted on from day {notice['first_day']:,} to day {notice['due_day']:,}.",
        dollars=["amount"],
    )
    mail = "from emails where agent_id = $agent and contains(body, $reference) order by timestamp limit 1"
    if told := first_row(run, mail, which):
        header = tag("div", f"day {told['day']} · from {told['sender']}", style=MUTED)
        yield tag("div", header, tag("b", told["subject"]), verbatim(told["body"]), style=f"{BOX};max-width:860px")
