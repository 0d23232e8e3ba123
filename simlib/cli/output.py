"""Query results for a terminal or a spreadsheet, where text from models and users must stay text."""

import json
from datetime import date
from decimal import Decimal
from math import isfinite
from typing import Any

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from simlib.core.text import printable

_SHOWN_ROWS = 200
_SHOWN_CHARS = 400


def print_table(frame: pl.DataFrame) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name, kind in frame.schema.items():
        justify: Any = "right" if kind.is_numeric() else "left"
        table.add_column(Text(printable(name)), justify=justify, overflow="fold", no_wrap=name == "run_id")
    for row in frame.head(_SHOWN_ROWS).iter_rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(highlight=False)
    # Squeezed into too few columns, a table would lose some; a long line only wraps.
    console.width = max(console.width, 14 * frame.width + 20) if console.is_terminal else 10_000
    console.print(table)
    if frame.height > _SHOWN_ROWS:
        console.print(f"... {frame.height - _SHOWN_ROWS:,} more rows. --format csv or json gives them all.")


def _cell(value: object) -> str:
    text = "NULL" if value is None else f"{value:.12g}" if isinstance(value, float) else printable(value)
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}..."


def to_csv(frame: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    nested = [name for name, kind in frame.schema.items() if kind.is_nested() or kind in (pl.Binary, pl.Duration)]
    frame = frame.with_columns(pl.Series(name, [_json(value) for value in frame[name].to_list()]) for name in nested)
    text = pl.col(pl.String)
    is_formula = text.str.contains(r"^\s*[=+\-@]|^[\t\r]") & ~text.str.contains(r"^-\d+(\.\d+)?$")
    return printable(frame.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep()).write_csv())


def to_json(frame: pl.DataFrame) -> str:
    rows = [{name: _finite(value) for name, value in row.items()} for row in frame.iter_rows(named=True)]
    return _json(rows)


def _finite(value: object) -> object:
    return None if isinstance(value, float) and not isfinite(value) else value


def _json(value: object) -> str:
    return json.dumps(value, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value.isoformat() if isinstance(value, date) else str(value)
