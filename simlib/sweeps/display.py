"""A sweep's tables in a terminal and in a notebook. Text from users stays text."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import polars as pl

from simlib.core.money import spend_text
from simlib.core.text import printable
from simlib.models.meter import Spend

if TYPE_CHECKING:
    from simlib.analysis.theme import AnyChart

_MOST_ROWS = 100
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


def as_text(lines: Sequence[str], tables: Sequence[pl.DataFrame], shares: Sequence[str]) -> str:
    """The first two lines, then the tables, then the other lines."""
    blocks = [lines[:2], *(_aligned(table, shares) for table in tables if table.height), lines[2:]]
    return printable("\n\n".join("\n".join(block) for block in blocks if block))


def as_html(lines: Sequence[str], tables: Sequence[pl.DataFrame], shares: Sequence[str]) -> str:
    notes = "".join(f"<p>{escape(line)}</p>" for line in lines)
    drawn = "".join(_html_table(table, shares) for table in tables if table.height)
    # The classes keep Jupyter from reading the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{notes}{drawn}</div>'


def show(
    tables: Mapping[str, pl.DataFrame], charts: Mapping[str, "AnyChart"], names: Sequence[str], shares: Sequence[str]
) -> None:
    from IPython import display

    from simlib.analysis import theme

    notebook: Any = display
    for name in names:
        if name in charts:
            notebook.display(theme.show(charts[name]))
        if name in tables and tables[name].height and name != "curves":
            table = tables[name].drop("setting", strict=False) if "entry" in tables[name] else tables[name]
            bundle = {"text/html": as_html([], [table], shares), "text/plain": as_text([], [table], shares)}
            notebook.display(bundle, raw=True)


def _aligned(table: pl.DataFrame, shares: Sequence[str]) -> list[str]:
    rows = [table.columns, *_cells(table, shares)]
    widths = [max(len(row[at]) for row in rows) for at in range(table.width)]
    aligned = [
        "  ".join(
            cell.rjust(width) if kind.is_numeric() else cell.ljust(width)
            for cell, width, kind in zip(row, widths, table.dtypes, strict=True)
        ).rstrip()
        for row in rows
    ]
    return [*aligned, *_rest(table)]


def _html_table(table: pl.DataFrame, shares: Sequence[str]) -> str:
    styles = [f"text-align:{'right' if kind.is_numeric() else 'left'}" for kind in table.dtypes]

    def row(tag: str, cells: Sequence[str]) -> str:
        inner = (f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell, style in zip(cells, styles, strict=True))
        return f"<tr>{''.join(inner)}</tr>"

    body = "".join(row("td", cells) for cells in _cells(table, shares))
    rest = "".join(f"<p>{line}</p>" for line in _rest(table))
    return f"<table><thead>{row('th', table.columns)}</thead><tbody>{body}</tbody></table>{rest}"


def _rest(table: pl.DataFrame) -> list[str]:
    return [f"The first {_MOST_ROWS} of {table.height:,} rows."] if table.height > _MOST_ROWS else []


def _cells(table: pl.DataFrame, shares: Sequence[str]) -> list[list[str]]:
    def cell(name: str, value: object) -> str:
        if not isinstance(value, float):
            return "-" if value is None else f"{value:,}" if name.endswith("tokens") else " ".join(str(value).split())
        return f"{value:.1%}" if name in shares else f"{value:.2g}" if name == "p" else f"{value:,.2f}"

    return [[cell(*item) for item in row.items()] for row in table.head(_MOST_ROWS).iter_rows(named=True)]
