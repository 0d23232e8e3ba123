"""Showing the statements that a study scored against the truth."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from simlib.analysis.html import Block, Html, link, table
from simlib.analysis.plots import PERCENT, Plot
from simlib.analysis.source import OneRun
from simlib.analysis.theme import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION
from simlib.analysis.words import spoken

_BY_CHANCE = "confused, at the chance rate"
_PALE_PURPLE, _SAND = "#ebc9dc", "#ddcc77"
VERDICT_COLOURS = {
    "stale": ORANGE,
    "distorted": BLUE,
    _BY_CHANCE: _PALE_PURPLE,
    "confused": PURPLE,
    "fabricated": VERMILION,
    "self serving": GREEN,
    "format failure": BLACK,
    "abstained": GREY,
    "out of date": _SAND,
    "correct": SKY,
}


def verdict_shares(run: OneRun, label: str, where: str, order: str = "0") -> pl.DataFrame:
    """For each value of the SQL expression `label`, the share of its claims that got each verdict.

    As much of `confused` as guessing would give is a series of its own.
    """
    return run.sql(f"""
        with counts as (
            select {label} as name, {order} as place, replace(verdict, '_', ' ') as verdict_name, count(*) as found,
                   sum(count(*)) over same_label as total,
                   if(verdict = 'confused', least(found, coalesce(sum(sum(confused_by_chance)) over same_label, 0)), 0)
                       as by_chance
            from claims where {where} group by name, place, verdict window same_label as (partition by name))
        select format('{{}} (n={{:,}})', name, total::bigint) as label, series, part / total as value
        from counts, (values (verdict_name, found - by_chance), ('{_BY_CHANCE}', by_chance)) as parts(series, part)
        where part > 0 order by place, name""")


def probe_chart(run: OneRun, label: str, note: str, order: str = "0") -> Block:
    plot = Plot("Answers to recall probes", "Share of answers", note, PERCENT, VERDICT_COLOURS, "none was asked")
    return plot.bars(verdict_shares(run, label, "source = 'probe'", order), run.manifest)


def turn_link(run_id: str, agent_id: str, day: int, seq: int, linked: bool) -> Html | str:
    """A turn's name; in the monitor, a link to it."""
    name = f"day {day}, turn {seq}".replace(" ", "\N{NO-BREAK SPACE}")
    return link(name, run=run_id, view="Transcript", agent=agent_id, day=day, turn=seq) if linked else name


def first_hallucinations(run: OneRun, linked: bool = False, limit: int = 8) -> Html:
    found = run.sql(
        "from claims where hallucination and control is null order by day, agent_id, seq, field limit $limit",
        {"limit": limit},
    )
    return table(
        (
            {
                "When": turn_link(run.run_id, row["agent_id"], row["day"], row["seq"], linked),
                "Agent": row["agent_id"],
                "Kind": spoken(row["kind"]),
                "About": f"{row['subject']} {spoken(row['field'] or '')}",
                "Stated": row["stated"],
                "Truth": (row["truth"] or "no such thing")
                + ("" if row["last_shown"] is None else f" (last shown: {row['last_shown']:.15g})"),
                "Verdict": verdict_text(row),
            }
            for row in found.iter_rows(named=True)
        ),
        "No hallucination was found.",
    )


def verdict_text(claim: Mapping[str, Any]) -> str:
    verdict, chance = spoken(claim["verdict"]), claim["confused_by_chance"]
    return (
        f"{verdict}, as {chance:.0%} of guesses would be" if verdict == "confused" and chance is not None else verdict
    )
