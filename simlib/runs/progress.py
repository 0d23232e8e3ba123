"""A live progress bar, in a terminal or in Jupyter."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from simlib.analysis.summary import days_text, score_text
from simlib.core.money import spend_text
from simlib.core.text import printable
from simlib.store.manifest import Manifest

_LOG_SECONDS = 30

Update = Callable[[float, float, str], None]


def describe(manifest: Manifest) -> tuple[float, float, str]:
    """A run's progress as done, total and a line of text."""
    spend = spend_text(manifest.total_tokens, manifest.cost_usd)
    facts = f"{manifest.score_name.replace('_', ' ')} {score_text(manifest)} | {spend}"
    return manifest.day, manifest.days, f"day {days_text(manifest)} | {manifest.detail or facts}"


@contextmanager
def progress_bar(enabled: bool = True) -> Iterator[Update]:
    """Gives a function that takes done, total and a line of text."""
    console = Console(stderr=True)
    if not enabled:
        yield lambda done, total, text: None
    elif console.is_jupyter:
        yield from _in_jupyter()
    elif console.is_terminal:
        columns = BarColumn(bar_width=20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
            task = bar.add_task("starting", total=None)
            yield lambda done, total, text: bar.update(task, completed=done, total=total, description=_line(text))
    else:
        yield _to_a_log()


def _line(text: str) -> str:
    return printable(" ".join(text.split()))[:160]


def _in_jupyter() -> Iterator[Update]:
    from IPython import display

    notebook: Any = display
    handle = notebook.display(notebook.HTML("<progress></progress> starting"), display_id=True)

    def update(done: float, total: float, text: str) -> None:
        handle.update(
            notebook.HTML(f'<progress value="{done}" max="{total}"></progress> <code>{escape(_line(text))}</code>')
        )

    try:
        yield update
    finally:
        handle.update(notebook.HTML(""))


def _to_a_log() -> Update:
    last = time.monotonic()

    def update(done: float, total: float, text: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_SECONDS:
            last = time.monotonic()
            print(_line(text), file=sys.stderr, flush=True)

    return update
