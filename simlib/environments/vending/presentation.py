"""What the monitor and a sweep's report show of vending."""

from simlib.analysis.context import context_chart, spend_chart
from simlib.analysis.html import Block, heading
from simlib.analysis.source import OneRun
from simlib.environments.presentation import TRANSCRIPT, Presentation, View
from simlib.environments.vending import charts, report
from simlib.environments.vending.day_view import day_view
from simlib.environments.vending.sweep_report import REPORT


def _overview(run: OneRun) -> list[Block]:
    manifest = run.manifest
    rivalry: list[Block] = []
    if charts.machines(manifest) > 1:
        rivalry = [heading("Seats"), *report.seats(run), charts.standings_chart(run), charts.prices_chart(run)]
    return [
        *report.ceiling(run),
        *report.notices(run, linked=True),
        heading("Coherence"),
        *report.failures(run, linked=True),
        *rivalry,
        charts.net_worth_chart(run),
        charts.units_chart(run),
        charts.tool_use_chart(run),
        context_chart(run),
        charts.products_chart(run),
        *([spend_chart(run)] if manifest.total_tokens else []),
        heading("Hallucinations"),
        *report.hallucinations(run, linked=True),
    ]


PRESENTATION = Presentation(
    {
        "Overview": View(_overview),
        "Day": View(lambda run, agent, day: [day_view(run, agent, day)], ("agent", "day"), role="main"),
        "Transcript": TRANSCRIPT,
    },
    lambda runs: [charts.comparison_chart(runs), report.coherence_table(runs)],
    REPORT,
)
