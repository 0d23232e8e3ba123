"""How a study is shown in the monitor and in a sweep's report. The defaults suit any study."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from simlib.analysis.findings import HOW, Finding
from simlib.analysis.html import Shown
from simlib.analysis.source import OneRun, Source
from simlib.analysis.summary import days_text, score_text
from simlib.analysis.words import spoken
from simlib.environments.sweep_study import SweepReport


@dataclass(frozen=True)
class View:
    """A tab of the monitor."""

    draw: Callable[..., Iterable[Shown]]
    """Takes the run, and by name each of `controls` and `choices`, which is None if it is not set."""
    controls: tuple[str, ...] = ()
    """Those that the reader fills in."""
    choices: tuple[str, ...] = ()
    """Those that only a link sets."""
    role: str | None = None
    """The only role that the `agent` control offers."""
    applies: Callable[[OneRun], bool] = lambda run: True


def _score(run: OneRun) -> Iterator[Finding]:
    manifest = run.manifest
    yield Finding(
        HOW, f"The score, {spoken(manifest.score_name)}, is {score_text(manifest)} at day {days_text(manifest)}"
    )


@dataclass(frozen=True)
class Presentation:
    findings: Callable[[OneRun], Iterable[Finding]] = _score
    views: Mapping[str, View] = field(default_factory=dict)
    """The study's own, beside those that every run has."""
    day_view: str = "Transcript"
    """Where a click on a chart's day leads."""
    curve_sql: str | None = None
    """Selects run_id, day and the score so far, for a comparison."""
    comparison: Callable[[Source], Iterable[Shown]] = lambda runs: []
    sweep_report: SweepReport = field(default_factory=SweepReport)
