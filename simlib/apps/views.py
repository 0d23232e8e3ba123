"""The tabs of one run in the monitor."""

from collections.abc import Iterator
from functools import partial

from simlib.analysis.html import Shown, paragraph
from simlib.analysis.source import OneRun
from simlib.analysis.transcript import search as search_messages
from simlib.analysis.transcript import transcript
from simlib.environments.presentation import View
from simlib.environments.registry import presentation_of
from simlib.runs.cells import draw, study_notebook


def views_of(run: OneRun) -> dict[str, View]:
    """The first two are the cells of the study's notebook that carry their name as a tag."""
    own = presentation_of(run.manifest.study).views
    return {
        **{name: View(partial(_cells, name.lower())) for name in ("Overview", "Charts")},
        **{name: view for name, view in own.items() if view.applies(run)},
        "Transcript": View(_transcript, ("agent", "day", "search"), ("turn", "probe")),
    }


def _cells(tag: str, run: OneRun) -> Iterator[Shown]:
    return (part for _, part in draw(study_notebook(run.manifest), tag, run=run))


def _transcript(
    run: OneRun, agent: str, day: int | None, search: str | None, turn: int | None, probe: int | None
) -> list[Shown]:
    if search and search.strip():
        return [search_messages(run, search) or paragraph("No message shows that.")]
    return [transcript(run, agent, day=day, turn=turn, probe=bool(probe))]
