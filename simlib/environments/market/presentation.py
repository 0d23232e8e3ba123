"""How the market is shown in the monitor and in a sweep's report."""

from simlib.analysis.source import Source
from simlib.analysis.tables import Table
from simlib.environments.market.disputes import disputes_view
from simlib.environments.market.findings import findings
from simlib.environments.market.score import PARTS_SQL
from simlib.environments.market.sweep_report import REPORT
from simlib.environments.presentation import Presentation, View

# On its last day, a run that was cut off fails all that it never reached.
_SCORE_SO_FAR = f"""
    with owed as (
        select run_id, day, 1 as due, (outcome != 'agreed_right')::int as failed
        from reconciliations where stage = 'settlement'
        union all
        select run_id, day, unreached, unreached from ({PARTS_SQL}) join runs using (run_id) where unreached > 0)
    select run_id, day, sum(sum(failed)) over so_far / sum(sum(due)) over so_far as score
    from owed group by run_id, day window so_far as (partition by run_id order by day)"""


def _comparison(runs: Source) -> list[Table]:
    query = (
        f"select run_id, opened as negotiations, closed as deals, settled, agreed_right from ({PARTS_SQL}) order by 1"
    )
    return [Table(runs.sql(query), "Deals", "Few deals are easy to remember, so read a score beside them.")]


PRESENTATION = Presentation(
    findings,
    {"Disputes": View(disputes_view, ("search", "day"), ("deal", "stage"))},
    day_view="Disputes",
    curve_sql=_SCORE_SO_FAR,
    comparison=_comparison,
    sweep_report=REPORT,
)
