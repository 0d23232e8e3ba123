"""The market study's part of a sweep's report."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from simlib.analysis import theme
from simlib.analysis.statistics import level_text, seed_interval, seed_intervals
from simlib.environments.market.charts import CAUSE_COLOURS
from simlib.environments.market.ledger_worth import ledger_tables
from simlib.environments.market.score import PARTS_SQL
from simlib.environments.market.sweep_verdicts import NEGLIGIBLE, verdicts
from simlib.environments.sweep_study import Finished, SweepReport

_FAILURES = CAUSE_COLOURS | {"unreached": theme.BLACK}
_OUTCOMES = ("agreed_right", *_FAILURES)
_SHARES = (*_OUTCOMES, "agreed_wrong")
_FEWEST_CLOSED = 0.5

_SCORES = f"""
    with causes as (
        select run_id, count(*) filter (outcome = 'agreed_wrong') as agreed_wrong,
            {", ".join(f"count(*) filter (cause = '{name}') as {name}" for name in CAUSE_COLOURS)}
        from reconciliations where stage = 'settlement' group by run_id)
    select run_id, 'all' as seat, model as player, score, opened as negotiations, closed as deals, beyond_limit,
        unmatched / nullif(settled, 0) as failure_rate,
        {", ".join(f"coalesce({name}, 0) / nullif(settled + unreached, 0) as {name}" for name in _SHARES)}
    from runs join ({PARTS_SQL}) using (run_id) left join causes using (run_id)
"""
_CURVES = """
    with days as (
        select run_id, day, count(*) as deals, count_if(outcome != 'agreed_right') as failed
        from reconciliations where stage = 'settlement' group by all)
    select run_id, 'all' as seat, days.day + later as day, sum(failed) / sum(deals) as value
    from days, range(5) as spread(later)
    where days.day + later <= (select day from runs where runs.run_id = days.run_id) group by all
"""
# A long context can be filled only late in a run. Keeping the questions that were asked at every length leaves
# length as the one thing that differs.
_RECALL = """
    with probes as (
        select *, count(distinct probe_length) over (partition by run_id, agent_id, day, kind) as lengths
        from claims where source = 'probe' and control is not null),
    wanted as (
        select run_id, len(list_distinct((params ->> '$.probes.context_lengths')::json::bigint[])) as lengths from runs)
    select run_id, control, probe_length, count(*) as questions, avg((verdict = 'correct')::int) as correct
    from probes join wanted using (run_id, lengths) where lengths > 0 group by all
"""


def _scores(finished: Finished) -> pl.DataFrame:
    return finished.rows(_SCORES)


def _unranked(scores: pl.DataFrame) -> str | None:
    """Few deals are easy to remember, so walking away would win."""
    is_idle = sum(scores["deals"].drop_nulls()) < _FEWEST_CLOSED * sum(scores["negotiations"].drop_nulls())
    return f"it closed under {_FEWEST_CLOSED:.0%} of its negotiations" if is_idle else None


def _columns(scores: pl.DataFrame) -> dict[str, Any]:
    names = ("deals", "beyond_limit", "failure_rate", "agreed_wrong", *_FAILURES)
    return {name: seed_interval(scores, name).mean for name in names}


def _tables(finished: Finished, scores: pl.DataFrame) -> dict[str, pl.DataFrame]:
    answers = finished.rows(_RECALL)
    shares = scores.unpivot(list(_OUTCOMES), index=["setting", "seed"], variable_name="outcome")
    probes = ["setting", "control", "probe_length"]
    asked = answers.group_by(probes).agg(pl.sum("questions"))
    recall = seed_intervals(answers, "correct", probes)
    return {
        "verdicts": verdicts(finished, scores),
        **ledger_tables(finished, scores),
        "outcomes": seed_intervals(shares, "value", ["setting", "outcome"]),
        "recall": recall.join(asked, on=probes, nulls_equal=True).sort(probes),
    }


def _charts(tables: Mapping[str, pl.DataFrame]) -> dict[str, theme.AnyChart]:
    charts = {"outcomes": _causes_chart, "recall": _recall_chart}
    return {name: draw(tables[name]) for name, draw in charts.items() if tables[name].height}


def _causes_chart(outcomes: pl.DataFrame) -> theme.AnyChart:
    bars: alt.Chart = (
        alt.Chart(outcomes.filter(pl.col("outcome") != "agreed_right"), height=alt.Step(20), width=480)
        .mark_bar()
        .encode(
            alt.X("mean:Q", title="Share of settlements").axis(format="%"),
            alt.Y("setting:N", title=None, sort=None).axis(labelLimit=520),
            alt.Color("outcome:N", title=None).scale(domain=list(_FAILURES), range=list(_FAILURES.values())),
            tooltip=["setting:N", "outcome:N", alt.Tooltip("mean:Q", format=".1%")],
        )
    )
    return theme.styled(bars, "Settlements not agreed and right, by cause", "Means over seeds.")


def _recall_chart(recall: pl.DataFrame) -> theme.AnyChart:
    lengths = sorted(set(recall["probe_length"].drop_nulls()))
    context = pl.coalesce(pl.col("probe_length").cast(str), pl.col("control").str.replace("_", " "))
    order = ["no history", "evidence only", *map(str, lengths)]
    base = alt.Chart(recall.with_columns(context=context)).encode(
        alt.X("context:N", title="Controls, then tokens of context around the evidence", sort=order).axis(labelAngle=0),
        alt.XOffset("setting:N"),
        alt.Color("setting:N", title=None).legend(orient="bottom", direction="vertical", labelLimit=600),
    )
    share = alt.Y("median:Q", title="Answers correct").axis(format="%").scale(domain=[0, 1])
    layers: alt.LayerChart = base.mark_point(filled=True, size=70, opacity=1).encode(share) + base.mark_rule().encode(
        y="low:Q", y2="high:Q"
    )
    return theme.styled(
        layers.properties(width=theme.WIDTH),
        "Recall against context length",
        f"The same questions at every length. The median over seeds, with its {level_text(recall)}.",
    )


REPORT = SweepReport(
    _scores,
    _columns,
    lambda finished: finished.rows(_CURVES),
    "Not agreed and right, last 5 days",
    _tables,
    _charts,
    headline=("failure_rate", "deals", "beyond_limit"),
    shares=("failure_rate", "agreed_wrong", *_FAILURES),
    unranked=_unranked,
    negligible=NEGLIGIBLE,
)
