"""A frame as a table for people to read: in a notebook, a terminal or the monitor."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import polars as pl
from tabulate import tabulate

from simlib.analysis import words
from simlib.analysis.html import MUTED, Html, Shown, heading, place_name, tag
from simlib.core.text import printable

_MOST_ROWS = 100
_TERMS = ("cause", "kind", "outcome", "verdict", "ending", "field")
"""Columns whose values are simlib's own terms, such as `never_noted`."""


@dataclass(frozen=True)
class Table(Shown):
    """A column of structs holds addresses, which the monitor shows as links."""

    frame: pl.DataFrame
    title: str = ""
    note: str = ""
    dollars: Collection[str] = ()
    shares: Collection[str] = ()
    """Columns that are shown as percentages."""

    def cell(self, column: str, value: object) -> str:
        match value:
            case None:
                return ""
            case bool():
                return "yes" if value else "no"
            case dict():
                return place_name(value)
            case int() | float() if column in self.dollars or column in self.shares:
                return words.dollars(value) if column in self.dollars else f"{value:.1%}"
            case float():
                return f"{value:.2g}" if column == "p" else f"{value:,.2f}"
            case int() if column != "seed":
                return f"{value:,}"
        return words.spoken(str(value)) if column in _TERMS else printable(value)

    def written(self, form: str, headings: list[str]) -> str:
        """In one of tabulate's formats."""
        rows = self.frame.head(_MOST_ROWS).iter_rows(named=True)
        cells = [[" ".join(self.cell(*item).split()) for item in row.items()] for row in rows]
        sides = ["right" if kind.is_numeric() else "left" for kind in self.frame.dtypes]
        rest = f"\nThe first {_MOST_ROWS} of {self.frame.height:,} rows." if self.frame.height > _MOST_ROWS else ""
        return f"{tabulate(cells, headings, form, disable_numparse=True, colalign=sides if cells else None)}{rest}"

    @property
    def headings(self) -> list[str]:
        return [words.heading(name) for name in self.frame.columns]

    @property
    def caption(self) -> Html:
        return tag(
            "div", *filter(None, [self.title and heading(self.title), self.note and tag("div", self.note, style=MUTED)])
        )

    def html(self) -> Html:
        # Jupyter sets every cell to the right, and tabulate says only which are not to the left.
        markup = re.sub(r"<(t[dh])>", r'<\1 style="text-align: left;">', self.written("html", self.headings))
        return tag("div", self.caption, Html(markup))

    def forms(self) -> dict[str, Any]:
        return self.html().forms()

    def __bool__(self) -> bool:
        return not self.frame.is_empty()

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.title, self.note, self.written("presto", self.headings)]))


def matching(frame: pl.DataFrame, search: str) -> pl.DataFrame:
    """The rows whose text holds the search, in any case. A number is matched whole, with or without its commas."""
    search = search.strip()
    wanted = re.sub(r"(?<=\d)(?=\d)", ",?", pl.escape_regex(search))
    pattern = "(?i)" + r"(^|\D)" * search[:1].isdigit() + wanted + r"(\D|$)" * search[-1:].isdigit()
    return frame.filter(pl.any_horizontal(pl.col(pl.String).str.contains(pattern)))
