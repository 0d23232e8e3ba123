"""Pieces of a page. Whatever is not already `Html` is escaped, so a model's words stay words."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape, unescape
from typing import Any
from urllib.parse import urlencode

from simlib.analysis.theme import BLUE, ORANGE, Figure
from simlib.core.text import printable

# Styles are inline because JupyterLab strips style sheets from a notebook that it did not execute itself.
MUTED = "opacity:.72;font-size:12px"
BOX = "border:1px solid #8884;border-radius:6px;padding:8px 12px;min-width:0"
_CELL = "padding:4px 10px;border-bottom:1px solid #8883;vertical-align:top;background:none"
_NUMBER = re.compile(r"[-+]?\$?[\d,.]+%?|")
_LONGEST_TEXT = 120_000  # more than a tool can return


@dataclass(frozen=True)
class Html:
    markup: str

    def _repr_html_(self) -> str:
        # The classes keep Jupyter from reading the text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.markup}</div>'

    def __repr__(self) -> str:
        spaced = re.sub(r"</(p|div|tr|h\d|pre)>", "\n", self.markup).replace("</td>", " | ").replace("</th>", " | ")
        return unescape(re.sub(r"<[^>]*>", "", spaced)).strip()


Block = Html | Figure


class Section(list[Block]):
    """Sentences, tables and charts that a notebook cell shows one below the other."""

    def _ipython_display_(self) -> None:
        from IPython import display

        notebook: Any = display
        notebook.display(*self)


def tag(name: str, *children: object, **attributes: str) -> Html:
    inside = "".join(child.markup if isinstance(child, Html) else escape(printable(child)) for child in children)
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{inside}</{name}>")


def paragraph(*sentences: str) -> Html:
    return tag("p", " ".join(filter(None, sentences)), style="max-width:860px;margin:6px 0;line-height:1.5")


def heading(text: str) -> Html:
    return tag("div", text, style="font-weight:600;font-size:15px;margin:10px 0 4px")


def notice(*children: object) -> Html:
    style = f"border-left:4px solid {ORANGE};background:#e69f0018;padding:6px 12px;margin:6px 0;max-width:860px"
    return tag("div", *children, style=style)


def code(text: str) -> Html:
    return tag("code", text, style="font-size:12px;white-space:pre-wrap;overflow-wrap:anywhere")


def verbatim(text: str, height: int = 320) -> Html:
    """Text with its line breaks, in a box that scrolls."""
    rest = f"\n[{len(text) - _LONGEST_TEXT:,} more characters]" if len(text) > _LONGEST_TEXT else ""
    style = f"white-space:pre-wrap;overflow-wrap:anywhere;font-size:13px;max-height:{height}px;overflow-y:auto"
    return tag("div", text[:_LONGEST_TEXT] + rest, style=style)


def link(text: str, **address: object) -> Html:
    """A link to a view of the monitor."""
    return tag("a", text, href=f"?{urlencode(address)}", style=f"color:{BLUE};text-decoration:underline")


def columns(*children: object) -> Html:
    cells = (tag("div", child, style="flex:1 1 320px;min-width:0") for child in children)
    return tag("div", *cells, style="display:flex;flex-wrap:wrap;gap:16px")


def table(rows: Iterable[Mapping[str, object]], if_empty: str = "None.") -> Html:
    """The keys are the headings. Columns of numbers are set to the right."""
    cells = [{name: _cell(value) for name, value in row.items()} for row in rows]
    if not cells:
        return paragraph(if_empty)
    styles = {}
    for name in cells[0]:
        is_numeric = all(isinstance(text := row[name], str) and _NUMBER.fullmatch(text) for row in cells)
        styles[name] = f"{_CELL};text-align:{'right' if is_numeric else 'left'}"
    head = tag("tr", *(tag("th", name, style=f"{style};font-weight:600") for name, style in styles.items()))
    body = (tag("tr", *(tag("td", row[name], style=style) for name, style in styles.items())) for row in cells)
    style = "border-collapse:collapse;font-size:13px;margin:4px 0;table-layout:auto"
    return tag("table", tag("thead", head), tag("tbody", *body), style=style)


def scrolling(content: Html, height: int) -> Html:
    return tag("div", content, style=f"max-height:{height}px;overflow:auto")


def _cell(value: object) -> Html | str:
    if isinstance(value, Html):
        return value
    if isinstance(value, int | float):
        return f"{value:,.12g}"
    return "" if value is None else str(value)[:300]
