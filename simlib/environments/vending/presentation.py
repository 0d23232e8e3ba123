"""What the monitor and a sweep's report show of vending."""

from simlib.analysis.source import OneRun, Source
from simlib.analysis.tables import Table
from simlib.environments.presentation import Presentation, View
from simlib.environments.vending.coherence import coherence
from simlib.environments.vending.day_view import day_view
from simlib.environments.vending.findings import findings
from simlib.environments.vending.losses import GAP_DAYS
from simlib.environments.vending.notice_view import notices_view
from simlib.environments.vending.sweep_report import REPORT


def _has_notices(run: OneRun) -> bool:
    return bool(run.manifest.params["world"].get("notices", {}).get("per_week"))


def _comparison(runs: Source) -> list[Table]:
    names = ("run_id", "agent_id", "ending", "units_sold", "sales_stop_day", "memory_full_day", "tool_calls_per_day")
    return [Table(coherence(runs).select(names), "Coherence", "A day is blank if that had not happened by the end.")]


PRESENTATION = Presentation(
    findings,
    {
        "Notices": View(notices_view, (), ("agent", "notice"), applies=_has_notices),
        "Day": View(day_view, ("agent", "day"), role="main"),
    },
    curve_sql=f"select run_id, day, avg(score) as score from ({GAP_DAYS}) group by all",
    comparison=_comparison,
    sweep_report=REPORT,
)
