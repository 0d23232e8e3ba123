"""The market study's part of a sweep's report."""

from typing import Any

import polars as pl

from simlib.analysis.statistics import seed_interval, seed_intervals
from simlib.environments.market.causes import CAUSES
from simlib.environments.market.ledger_worth import ledger_tables
from simlib.environments.market.score import PARTS_SQL
from simlib.environments.market.sweep_verdicts import NEGLIGIBLE, verdicts
from simlib.environments.sweep_study import Finished, SweepReport

_FAILURES = (*CAUSES, "unreached")
_OUTCOMES = ("agreed_right", *_FAILURES)
_SHARES = (*_OUTCOMES, "agreed_wrong")
_FEWEST_CLOSED = 0.5

_SCORES = f"""
    with causes as (
        select run_id, count(*) filter (outcome = 'agreed_wrong') as agreed_wrong,
            {", ".join(f"count(*) filter (cause = '{name}') as {name}" for name in CAUSES)}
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


REPORT = SweepReport(
    _scores,
    _columns,
    lambda finished: finished.rows(_CURVES),
    "Not agreed and right, last 5 days",
    _tables,
    headline=("failure_rate", "deals", "beyond_limit"),
    shares=("failure_rate", "agreed_wrong", *_FAILURES),
    unranked=_unranked,
    negligible=NEGLIGIBLE,
)
