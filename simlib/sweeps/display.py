"""A sweep's tables in a terminal and in a notebook. Text from users stays text."""

from collections.abc import Mapping, Sequence

import polars as pl

from simlib.analysis.html import paragraph, tag
from simlib.analysis.tables import Table
from simlib.core.money import spend_text
from simlib.core.text import printable
from simlib.models.meter import Spend

_MOST_REASONS = 5


def counts_text(counts: Mapping[str, int], spend: Spend) -> str:
    runs = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    return f"runs: {runs}; {spend_text(spend.tokens, spend.cost_usd)}"


def reasons(unfinished: pl.DataFrame) -> list[str]:
    """Why runs are unfinished, with one example of each cause."""
    causes = unfinished.group_by("status", "end_reason", maintain_order=True).agg(
        pl.len(), pl.first("run_id", "detail")
    )
    lines = [
        f"{count:,} {status.replace('_', ' ')}, such as {run_id}" + (f": {detail}" if detail else "")
        for status, _, count, run_id, detail in causes.head(_MOST_REASONS).iter_rows()
    ]
    return [*lines, "Unfinished runs are not scored. Run the sweep again to go on with them."] if lines else []


def as_text(lines: Sequence[str], tables: Sequence[Table]) -> str:
    """The first two lines, then the tables under their columns' own names, then the other lines."""
    blocks = [lines[:2], *([table.written("plain", table.frame.columns)] for table in tables if table), lines[2:]]
    return printable("\n\n".join("\n".join(block) for block in blocks if block))


def as_html(lines: Sequence[str], tables: Sequence[Table]) -> str:
    parts = [*map(paragraph, lines[:2]), *(table.html() for table in tables if table), *map(paragraph, lines[2:])]
    return tag("div", *parts)._repr_html_()
