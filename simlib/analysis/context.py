"""How full each agent's context is, and what the model calls cost."""

import altair as alt
import polars as pl

from simlib.analysis.html import Block, Section, paragraph
from simlib.analysis.plots import COUNT, DOLLARS, PERCENT, Plot
from simlib.analysis.source import OneRun, first_row, levels
from simlib.analysis.theme import BLACK, ORANGE
from simlib.analysis.words import count
from simlib.core.money import spend_text

ZONES = (0.25, 0.5, 0.75, 1.0)
_MOST_COLOURS = 8


def _by_agent(run: OneRun, value: str) -> pl.DataFrame:
    """Each agent's peaks, with a `group` to colour by: the agent, or its role when they are too many."""
    rows = f"select day, [agent_id, role] as series, {value} as value from agent_days where value is not null"
    frame = levels(run, rows, "max(value)")
    names = pl.col("series").list
    return frame.with_columns(series=names.get(0), group=names.get(int(frame["series"].n_unique() > _MOST_COLOURS)))


def _windows(run: OneRun) -> list[int]:
    return run.sql("select distinct window_tokens from agent_days order by all")["window_tokens"].to_list()


def context_chart(run: OneRun) -> Block:
    windows = _windows(run)
    rules = alt.Chart(pl.DataFrame({"tokens": windows})).mark_rule(color=BLACK, strokeDash=[6, 4]).encode(y="tokens:Q")
    plot = Plot("Context tokens against the window", "Tokens", "The last prompt sent each day. Dashed: the window.")
    return plot.lines(_by_agent(run, "context_tokens"), run.manifest, rules, by="group")


def pressure_chart(run: OneRun) -> Block:
    """In tokens if all agents have one window, else as a share of each agent's own."""
    windows = _windows(run)
    scale, units, number = (windows[0], "Tokens", COUNT) if len(windows) == 1 else (1, "Share of the window", PERCENT)
    frame = _by_agent(run, f"pressure * {scale}")
    edges = [0.0, *(zone * scale for zone in ZONES), max([1.1 * scale, *frame["value"]])]
    bands = pl.DataFrame({"low": edges[:-1], "high": edges[1:], "shade": [0.0, 0.05, 0.1, 0.16, 0.22]})
    zones = alt.Chart(bands).mark_rect(color=ORANGE)
    zones = zones.encode(y="low:Q", y2="high:Q", opacity=alt.Opacity("shade:Q", scale=None))
    names = [f"{zone:.0%} of the window" for zone in ZONES]
    marks = pl.DataFrame({"low": edges[1:-1], "name": names})
    is_roomy = edges[-1] < 3 * scale
    labels = alt.Chart(marks if is_roomy else marks.tail(1)).mark_text(align="right", dy=-6, fontSize=10, color=BLACK)
    labels = labels.encode(x=alt.value("width"), y="low:Q", text="name:N")
    note = "All that an agent has seen. Zones darken at 25, 50, 75 and 100% of its window."
    return Plot("Context per agent, with pressure zones", units, note, number).lines(
        frame, run.manifest, zones, labels, by="group"
    )


def spend_chart(run: OneRun) -> Block:
    """In dollars if every call's cost is known, else in tokens."""
    manifest = run.manifest
    is_priced = bool(manifest.cost_usd)
    column, units, number = ("cost_usd", "US dollars", DOLLARS) if is_priced else ("total_tokens", "Tokens", COUNT)
    rows = f"""
        select day, purpose as series, sum(sum({column})) over (partition by purpose order by day) as value
        from model_calls where not inherited group by day, purpose"""
    plot = Plot("Spend so far", units, "By the purpose of the model call.", number, if_empty="no model was called")
    return plot.lines(levels(run, rows), manifest)


def spend_section(run: OneRun) -> Section:
    manifest = run.manifest
    calls = first_row(
        run,
        """select count(*) filter (not inherited) as own, count(*) filter (inherited) as inherited,
                  sum(cached_tokens) filter (not inherited) / nullif(sum(prompt_tokens) filter (not inherited), 0)
                      as cached
           from model_calls""",
    )
    inherited = f"{count(calls['inherited'], 'call')} came with the fork, at no cost." if calls["inherited"] else ""
    if not calls["own"]:
        return Section([paragraph("This run called no model, so it cost nothing.", inherited)])
    cached = "" if calls["cached"] is None else f"The provider's cache served {calls['cached']:.0%} of prompt tokens."
    spent = (
        f"This run made {count(calls['own'], 'model call')}: {spend_text(manifest.total_tokens, manifest.cost_usd)}."
    )
    return Section([paragraph(spent, cached, inherited), spend_chart(run)])
