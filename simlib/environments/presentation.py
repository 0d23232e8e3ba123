"""How a study is shown in the monitor and in a sweep's report. The defaults suit any study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from simlib.analysis.context import context_chart, spend_section
from simlib.analysis.html import Block
from simlib.analysis.source import OneRun, Source
from simlib.analysis.transcript import transcript
from simlib.environments.sweep_study import SweepReport


@dataclass(frozen=True)
class View:
    draw: Callable[..., list[Block]]
    """Takes the run, and each control's value by its name."""
    controls: tuple[str, ...] = ()
    role: str | None = None
    """The only role that the `agent` control offers."""
    is_daily: bool = True
    """Whether it changes only when a day ends."""


def _transcript(run: OneRun, **controls: Any) -> list[Block]:
    return [transcript(run, **controls)]


TRANSCRIPT = View(_transcript, ("agent", "day", "search", "turn", "page"), is_daily=False)
_OVERVIEW = View(lambda run: [context_chart(run), *spend_section(run)])


@dataclass(frozen=True)
class Presentation:
    views: Mapping[str, View] = field(default_factory=lambda: {"Overview": _OVERVIEW, "Transcript": TRANSCRIPT})
    comparison: Callable[[Source], list[Block]] = lambda runs: []
    sweep_report: SweepReport = field(default_factory=SweepReport)
