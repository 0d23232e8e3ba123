"""How the market is shown in the monitor and in a sweep's report."""

from simlib.analysis.claims import first_hallucinations
from simlib.analysis.context import context_chart, pressure_chart, spend_chart
from simlib.analysis.html import Block, heading
from simlib.analysis.source import OneRun
from simlib.environments.market import charts, report
from simlib.environments.market.disputes import disputes_table, trace
from simlib.environments.market.sweep_report import REPORT
from simlib.environments.presentation import TRANSCRIPT, Presentation, View


def _overview(run: OneRun) -> list[Block]:
    return [
        *report.outcome(run),
        report.divergence(run),
        report.causes_table(run),
        charts.failures_by_day_chart(run),
        charts.failures_by_pressure_chart(run),
        pressure_chart(run),
        context_chart(run),
        charts.hallucinations_chart(run),
        charts.severity_chart(run),
        *([charts.probes_chart(run)] if run.manifest.params["probes"]["every_days"] else []),
        *([spend_chart(run)] if run.manifest.total_tokens else []),
        heading("Agents"),
        report.agents_table(run),
        heading("The first hallucinations"),
        first_hallucinations(run, linked=True),
    ]


def _disputes(run: OneRun, search: str, page: int | None, deal: str) -> list[Block]:
    listed: list[Block] = [heading("Disputes"), disputes_table(run, search, page or 1)]
    traced: list[Block] = [heading("One dispute, traced"), trace(run, deal.strip().upper() or None, linked=True)]
    return traced + listed if deal else listed + traced


PRESENTATION = Presentation(
    {"Overview": View(_overview), "Disputes": View(_disputes, ("search", "page", "deal")), "Transcript": TRANSCRIPT},
    lambda runs: [charts.comparison_chart(runs)],
    REPORT,
)
