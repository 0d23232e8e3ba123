"""What a cell of a notebook would show, on a marimo page."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import groupby, pairwise
from typing import Any
from urllib.parse import urlencode

import marimo as mo
import polars as pl

from simlib.analysis.html import MUTED, Html, Shown, link, tag
from simlib.analysis.tables import Table
from simlib.analysis.theme import VEGA_LITE, Figure, day_layer, with_layer

_CHART_HEIGHT, _PAGE_ROWS, _MOST_IN_A_TOOLTIP = 350, 15, 12
_GRID = "display:grid;grid-template-columns:repeat(auto-fill,minmax(min(560px,100%),1fr));gap:12px 24px;margin:12px 0"
_ON_A_PAGE = {
    "width": "container",
    "height": _CHART_HEIGHT - 10,
    "autosize": {"type": "fit", "contains": "padding"},
    "background": "transparent",
    # The menu's other entries would send the data to a site.
    "usermeta": {"embedOptions": {"actions": {"editor": False, "source": False, "compiled": False}}},
}


def arrange(parts: Iterable[Shown], run_id: str | None = None, day_view: str = "Transcript") -> mo.Html:
    """Text and tables at full width, and neighbouring charts in a grid. A click on a chart's day opens `day_view`."""
    start = f"?{urlencode({'run': run_id})}&" if run_id else "?"
    rows = []
    for is_chart, group in groupby(filter(None, parts), lambda part: isinstance(part, Figure)):
        drawn = [element for part in group for element in _drawn(part, start, day_view)]
        rows += [mo.Html(tag("div", *(Html(chart.text) for chart in drawn), style=_GRID).markup)] if is_chart else drawn
        if is_chart:
            rows.insert(-1, _linked(tag("div", "Click a day on a chart to open it.", style=MUTED), start))
    return mo.vstack(rows, gap=0.3).style(font_size="14px")


def _drawn(part: Shown, start: str, day_view: str) -> list[mo.Html]:
    if isinstance(part, Table):
        return [_linked(part.caption, start), _table(part, start)]
    if isinstance(part, Figure):
        spec = _with_links(part.spec, start, day_view)
        chart = Html(mo.as_html(_VegaLite(spec if "facet" in spec else spec | _ON_A_PAGE)).text)
        # The box keeps its height while a chart is redrawn, so that the page does not jump.
        return [mo.Html(tag("div", chart, style=f"height:{_CHART_HEIGHT}px;min-width:0;overflow:auto").markup)]
    assert isinstance(part, Html)
    return [_linked(part, start)]


def _linked(part: Html, start: str) -> mo.Html:
    """No text can pass for a link here, since `tag` has escaped its brackets and quotes."""
    opening = f'<a style="color:var(--link);text-decoration:underline" href="{escape(start)}'
    return mo.Html(part.markup.replace('<a data-to="', opening))


def _table(table: Table, start: str) -> mo.Html:
    def cell(column: str, value: Any) -> mo.Html:
        # marimo would turn an address in a plain string into a link or a picture.
        shown = link(value) if isinstance(value, dict) else table.cell(column, value)
        return _linked(tag("span", shown, style="overflow-wrap:anywhere"), start)

    frame, named = table.frame, dict(zip(table.frame.columns, table.headings, strict=True))
    longest = frame.select(pl.col(pl.String).str.len_chars().max().fill_null(0))
    return mo.ui.table(
        frame.rename(named),
        format_mapping={heading: partial(cell, column) for column, heading in named.items()},
        wrapped_columns=[named[column.name] for column in longest if column.item() > 30],
        column_widths={named[column.name]: 560 for column in longest if column.item() > 120},
        pagination=frame.height > _PAGE_ROWS,
        page_size=_PAGE_ROWS,
        selection=None,
        show_search=False,
        show_download=False,  # its CSV would let a spreadsheet run a model's text; `simlib sql` has a safe one
        show_data_types=False,
        show_column_summaries=False,
    )


def _with_links(spec: dict[str, Any], start: str, day_view: str) -> dict[str, Any]:
    """A row that has an `address` leads there. Otherwise each day leads to that day."""
    if not (layer := day_layer(spec)):
        return spec
    rows: list[dict[str, Any]] = spec["datasets"][name := layer["data"]["name"]]
    if "address" not in rows[0]:
        return with_layer(spec, _day_strips(layer, rows, f"{start}view={day_view}&day="))
    linked = [row | {"address": start + urlencode(row["address"])} for row in rows]
    encoding = spec.get("encoding", {}) | {"href": {"field": "address"}}
    return spec | {"datasets": spec["datasets"] | {name: linked}, "encoding": encoding}


def _day_strips(layer: Mapping[str, Any], rows: list[dict[str, Any]], address: str) -> dict[str, Any]:
    """A layer of unseen strips, each of which shows a day's figures and is a link."""
    fields = {name: layer["encoding"].get(name, {}).get("field") for name in ("y", "color", "detail")}
    figures: dict[float, dict[str, str]] = defaultdict(dict)
    for row in (row for row in rows if isinstance(row.get(fields["y"]), int | float)):
        if len(figures[row["day"]]) < _MOST_IN_A_TOOLTIP:
            name = row.get(fields["detail"] or fields["color"], fields["y"])
            figures[row["day"]][f"{name}:"] = f"{row[fields['y']]:,.2f}".removesuffix(".00")
    days, ends = sorted(figures), {row["day"]: row["until"] for row in rows if "until" in row}
    edges = [*days[:1], *(sum(pair) / 2 for pair in pairwise(days)), *days[-1:]]
    strips = [
        {"from": day if ends else start, "to": ends.get(day, end), "link": f"{address}{day}"}
        | {"tip": {"title": f"Day {day}: click to open"} | figures[day]}
        for day, (start, end) in zip(days, pairwise(edges), strict=True)
    ]
    encoding = {"x": {"field": "from", "type": "quantitative"}, "x2": {"field": "to"}}
    encoding |= {"href": {"field": "link"}, "tooltip": {"field": "tip"}}
    return {"data": {"values": strips}, "mark": {"type": "rect", "opacity": 0}, "encoding": encoding}


@dataclass(frozen=True)
class _VegaLite:
    """A chart's specification, which marimo draws."""

    spec: dict[str, Any]

    def _mime_(self) -> tuple[str, str]:
        return VEGA_LITE, json.dumps(self.spec)
