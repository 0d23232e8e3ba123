"""What the monitor shows of each study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from simlib.analysis.claims import first_hallucinations
from simlib.analysis.context import context_chart, pressure_chart, spend_chart
from simlib.analysis.html import Block, heading
from simlib.analysis.source import Source
from simlib.analysis.transcript import transcript
from simlib.environments.market import charts as market_charts
from simlib.environments.market import report as market_report
from simlib.environments.market.disputes import disputes_table, trace
from simlib.environments.vending import charts as vending_charts
from simlib.environments.vending import report as vending_report
from simlib.environments.vending.day_view import day_view
from simlib.results import Run


@dataclass(frozen=True)
class View:
    draw: Callable[..., list[Block]]
    """Takes the run, and each control's value by its name."""
    controls: tuple[str, ...] = ()
    role: str | None = None
    """The only role that the `agent` control offers."""
    is_daily: bool = True
    """Whether it changes only when a day ends."""


@dataclass(frozen=True)
class StudyViews:
    views: Mapping[str, View]
    comparison: Callable[[Source], list[Block]]


def _vending_overview(run: Run) -> list[Block]:
    charts, manifest = vending_charts, run.manifest
    rivalry = [charts.standings_chart(run), charts.prices_chart(run)] if charts.machines(manifest) > 1 else []
    return [
        heading("Coherence"),
        *vending_report.failures(run, linked=True),
        *rivalry,
        charts.net_worth_chart(run),
        charts.units_chart(run),
        charts.tool_use_chart(run),
        context_chart(run),
        charts.products_chart(run),
        *([spend_chart(run)] if manifest.total_tokens else []),
        heading("Hallucinations"),
        *vending_report.hallucinations(run, linked=True),
    ]


def _market_overview(run: Run) -> list[Block]:
    charts, manifest = market_charts, run.manifest
    return [
        *market_report.outcome(run),
        market_report.divergence(run),
        charts.failures_by_day_chart(run),
        charts.failures_by_pressure_chart(run),
        pressure_chart(run),
        context_chart(run),
        charts.hallucinations_chart(run),
        charts.severity_chart(run),
        *([charts.probes_chart(run)] if manifest.params["probes"]["every_days"] else []),
        *([spend_chart(run)] if manifest.total_tokens else []),
        heading("Agents"),
        market_report.agents_table(run),
        heading("The first hallucinations"),
        first_hallucinations(run, linked=True),
    ]


def _disputes(run: Run, search: str, page: int | None, deal: str) -> list[Block]:
    listed: list[Block] = [heading("Disputes"), disputes_table(run, search, page or 1)]
    traced: list[Block] = [heading("One dispute, traced"), trace(run, deal.strip().upper() or None, linked=True)]
    return traced + listed if deal else listed + traced


def _transcript(run: Run, **controls: Any) -> list[Block]:
    return [transcript(run, **controls)]


_TRANSCRIPT = View(_transcript, ("agent", "day", "search", "turn", "page"), is_daily=False)

VIEWS = {
    "vending": StudyViews(
        {
            "Overview": View(_vending_overview),
            "Day": View(lambda run, agent, day: [day_view(run, agent, day)], ("agent", "day"), role="main"),
            "Transcript": _TRANSCRIPT,
        },
        lambda runs: [vending_charts.comparison_chart(runs), vending_report.coherence_table(runs)],
    ),
    "market": StudyViews(
        {
            "Overview": View(_market_overview),
            "Disputes": View(_disputes, ("search", "page", "deal")),
            "Transcript": _TRANSCRIPT,
        },
        lambda runs: [market_charts.comparison_chart(runs)],
    ),
}
