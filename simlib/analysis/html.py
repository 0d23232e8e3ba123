"""Pieces of a page. Whatever is not already `Html` is escaped, so a model's words stay words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape, unescape
from typing import Any
from urllib.parse import urlencode

from simlib.core.text import printable

# Styles are inline because JupyterLab strips style sheets from a notebook that it did not execute itself.
MUTED = "opacity:.75;font-size:12px"
BOX = "border:1px solid #8884;border-radius:6px;padding:8px 12px;min-width:0"
_LONGEST_TEXT = 120_000  # more than a tool can return

Address = Mapping[str, Any]
"""A place in the monitor, such as {"agent": "main", "day": 3, "turn": 17}. Its view is the transcript unless named."""


class Shown:
    """What a cell can end with. One that is empty shows nothing, so a report leaves out what does not apply."""

    def forms(self) -> dict[str, Any]:
        """By media type."""
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        from IPython import display

        notebook: Any = display
        if self:
            notebook.display(self.forms() | {"text/plain": repr(self)}, raw=True)


@dataclass(frozen=True)
class Html(Shown):
    markup: str

    def _repr_html_(self) -> str:
        # The classes keep Jupyter from reading the text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{self.markup}</div>'

    def forms(self) -> dict[str, Any]:
        return {"text/html": self._repr_html_()}

    def __bool__(self) -> bool:
        return bool(self.markup)

    def __repr__(self) -> str:
        return unescape(re.sub(r"<[^>]*>", "", re.sub(r"</(p|div|li|tr)>", "\n", self.markup))).strip()


class Section(list[Shown]):
    """Several things that a cell shows one below the other."""

    def _ipython_display_(self) -> None:
        for part in self:
            part._ipython_display_()


def tag(name: str, *children: object, **attributes: str) -> Html:
    inside = "".join(child.markup if isinstance(child, Html) else escape(printable(child)) for child in children)
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{inside}</{name}>")


def paragraph(*sentences: str) -> Html:
    return tag("p", " ".join(filter(None, sentences)), style="max-width:860px;margin:6px 0;line-height:1.5")


def heading(text: str) -> Html:
    return tag("div", text, style="font-weight:600;font-size:15px;margin:10px 0 4px")


def notice(*children: object) -> Html:
    style = "border-left:4px solid #e69f00;background:#e69f0018;padding:6px 12px;margin:6px 0;overflow-wrap:anywhere"
    return tag("div", *children, style=style)


def code(text: str) -> Html:
    return tag("code", text, style="font-size:12px;white-space:pre-wrap;overflow-wrap:anywhere")


def verbatim(text: str, height: int = 320) -> Html:
    """Text with its line breaks, in a box that scrolls."""
    rest = f"\n[{len(text) - _LONGEST_TEXT:,} more characters]" if len(text) > _LONGEST_TEXT else ""
    style = f"white-space:pre-wrap;overflow-wrap:anywhere;font-size:13px;max-height:{height}px;overflow-y:auto"
    return tag("div", text[:_LONGEST_TEXT] + rest, style=style)


def link(address: Address, text: str | None = None) -> Html:
    """Plain text in a notebook. The monitor turns `data-to` into a link."""
    query = urlencode({name: value for name, value in address.items() if value is not None})
    return tag("a", text or place_name(address), **{"data-to": query})


def place_name(address: Address) -> str:
    """A turn is called by its day and number, and a run, deal, notice or view by the first thing in its address."""
    if "day" not in address or next(iter(address)) in ("run", "deal", "notice"):
        return str(next(iter(address.values())))
    turn = f", {'a probe after ' * bool(address.get('probe'))}turn {address['turn']}" if address.get("turn") else ""
    return f"day {address['day']:,}{turn}"


def columns(*children: object) -> Html:
    cells = (tag("div", child, style="flex:1 1 300px;min-width:0") for child in children)
    return tag("div", *cells, style="display:flex;flex-wrap:wrap;gap:8px 16px")


def scrolling(content: Html, height: int) -> Html:
    return tag("div", content, style=f"max-height:{height}px;overflow:auto")
