"""The charts of the market study."""

from itertools import pairwise

import polars as pl

from simlib.analysis.claims import VERDICT_COLOURS, probe_chart, verdict_shares
from simlib.analysis.context import ZONES
from simlib.analysis.html import Block
from simlib.analysis.plots import PERCENT, Plot
from simlib.analysis.source import OneRun, Source, in_spans, levels
from simlib.analysis.theme import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION
from simlib.analysis.words import spoken
from simlib.environments.market.causes import CAUSES
from simlib.environments.market.score import PARTS_SQL

CAUSE_COLOURS = dict(zip(CAUSES, (BLUE, VERMILION, PURPLE, GREEN, SKY, GREY), strict=True))
# Format 1 stored no cause for a wrong figure that both sides agreed on.
_CAUSES = {spoken(cause): colour for cause, colour in CAUSE_COLOURS.items()} | {"agreed wrong": ORANGE}
_PRESSURE_EDGES = (0, *ZONES, 1.5, 2, 4, 8)
# Every cause appears in every group, so that a group with no failure still shows, at zero.
_EACH_CAUSE = f"""(select unnest({[spoken(cause) for cause in CAUSES]}) as series
                   union select 'agreed wrong' from reconciliations where outcome = 'agreed_wrong' and cause is null)"""
_RATE = "count(*) filter (replace(coalesce(cause, outcome), '_', ' ') = series) / count(*)"


def _failure_plot(stage: str, by: str, note: str) -> Plot:
    return Plot(
        f"Not agreed and right at {stage}, by {by}",
        "Share of deals",
        note,
        PERCENT,
        _CAUSES,
        f"no deal has reached {stage}",
    )


def failures_by_day_chart(run: OneRun, stage: str = "settlement") -> Block:
    rows = in_spans(run, "select day, cause, outcome, stage from reconciliations")
    frame = run.sql(
        f"select day, span, series, {_RATE} as value from ({rows}), {_EACH_CAUSE} where stage = $stage group by all",
        {"stage": stage},
    )
    return _failure_plot(stage, "day", "Stacked by cause. A day with no bar had no failure, or no deal due.").stack(
        frame, run.manifest
    )


def failures_by_pressure_chart(run: OneRun, stage: str = "settlement") -> Block:
    names = [f"{low:.0%} to {high:.0%}" for low, high in pairwise(_PRESSURE_EDGES)] + [
        f"over {_PRESSURE_EDGES[-1]:.0%}"
    ]
    zone = " + ".join(f"(greatest(buyer_pressure, seller_pressure) >= {edge})::int" for edge in _PRESSURE_EDGES)
    frame = run.sql(
        f"""select format('{{}} (n={{:,}})', $names[zone], count(*)) as label, series, {_RATE} as value
            from (select cause, outcome, {zone} as zone from reconciliations where stage = $stage), {_EACH_CAUSE}
            group by zone, series order by zone""",
        {"stage": stage, "names": names},
    )
    plot = _failure_plot(stage, "context pressure", "Pressure is history over window, of the side that has more.")
    return plot.bars(frame, run.manifest)


def severity_chart(run: OneRun) -> Block:
    frame = run.sql("""
        from (values (1, 'minor', 'minor (to 10%)'), (2, 'moderate', 'moderate (to 50%)'), (3, 'severe', 'severe'),
                     (4, 'missing', 'a record is missing')) as grades(place, severity, label)
        cross join (select distinct stage from reconciliations)
        left join (select severity, stage, count(*) as found from reconciliations where not matched group by all)
            using (severity, stage)
        select label, 'at ' || stage as series, coalesce(found, 0) as value order by place""")
    colours = {"at booking": SKY, "at settlement": ORANGE}
    note = "By the gap between the two records."
    plot = Plot("Severity of failures", "Failed reconciliations", note, colours=colours, if_empty="no deal was closed")
    return plot.bars(frame, run.manifest)


def hallucinations_chart(run: OneRun) -> Block:
    order = "list_position(['negotiation', 'booking', 'amendment', 'delivery', 'settlement'], kind)"
    frame = verdict_shares(run, "role || ', ' || kind", "source != 'probe'", order)
    # Correct statements keep their labels on the chart, and take no room.
    frame = frame.with_columns(
        value=pl.when(series="correct").then(0).otherwise("value"),
        series=pl.col("series").replace("correct", "abstained"),
    )
    note = "Abstaining, format failures and self-serving figures are not hallucinations."
    title = "Hallucination rate by side and kind"
    plot = Plot(title, "Share of statements", note, PERCENT, VERDICT_COLOURS, "nothing has been stated")
    return plot.bars(frame, run.manifest)


def probes_chart(run: OneRun) -> Block:
    condition = """case control when 'evidence_only' then 'evidence alone' when 'no_history' then 'no history'
                   when 'length' then format('in {:,} tokens', probe_length) else 'own context' end"""
    note = "Controls: the evidence alone is the ceiling, and no history the guess rate."
    order = "(kind, control is not null, control, probe_length)"
    return probe_chart(run, f"replace(kind, '_', ' ') || ': ' || {condition}", note, order)


def comparison_chart(source: Source) -> Block:
    rows = f"""
        with parts as ({PARTS_SQL}),
        owed as (
            select run_id, day, 1 as due, (outcome != 'agreed_right')::int as failed
            from reconciliations where stage = 'settlement'
            union all
            select run_id, day, unreached, unreached from parts join runs using (run_id) where unreached > 0)
        select owed.day, format('{{}}: {{}}, {{}}, closed {{:,}} of {{:,}}', run_id, model, params ->> '$.world.arm',
                                closed, opened) as series,
               sum(sum(failed)) over so_far / sum(sum(due)) over so_far as value
        from owed join runs using (run_id) join parts using (run_id) group by 1, 2
        window so_far as (partition by series order by owed.day)"""
    note = "On its last day, a run that was cut off fails all that it never reached."
    plot = Plot("Not agreed and right so far", "Share of settlements", note, PERCENT, None, "no deal has settled")
    return plot.lines(levels(source, rows), None)
