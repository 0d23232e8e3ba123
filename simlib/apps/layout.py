"""Blocks on a marimo page."""

from collections.abc import Iterable
from itertools import groupby

import marimo as mo

from simlib.analysis.html import Block, Html, tag
from simlib.analysis.theme import Figure

_CHART_HEIGHT = 340
_GRID = "display:grid;grid-template-columns:repeat(auto-fit,minmax(min(480px,100%),1fr));gap:12px 24px;margin:12px 0"


def arrange(blocks: Iterable[Block]) -> mo.Html:
    """Text at full width, and neighbouring charts in a grid."""
    parts = []
    for is_chart, group in groupby(blocks, lambda block: isinstance(block, Figure)):
        parts.append(tag("div", *map(_markup, group), style=_GRID if is_chart else "overflow-x:auto"))
    return mo.Html(tag("div", *parts, style="font-size:14px").markup)


def _markup(block: Block) -> Html:
    if isinstance(block, Html):
        return block
    size = {"width": "container", "height": _CHART_HEIGHT - 10, "autosize": {"type": "fit", "contains": "padding"}}
    # The menu's other entries would send the data to a site.
    menu = {"usermeta": {"embedOptions": {"actions": {"editor": False, "source": False, "compiled": False}}}}
    # The box keeps its height while a chart is redrawn, so that the page does not jump.
    chart = Html(mo.as_html(Figure(block.spec | size | menu)).text)
    return tag("div", chart, style=f"height:{_CHART_HEIGHT}px;min-width:0;overflow:hidden")
