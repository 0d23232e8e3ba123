"""The one look of every chart, and how a chart reaches the page."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import altair as alt
import polars as pl

from simlib.analysis.html import Shown
from simlib.analysis.source import OneRun

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart. Brown stands in for its black,
# which a dark page would swallow.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SKY, PURPLE, YELLOW, BROWN, GREY = "#56b4e9", "#cc79a7", "#f0e442", "#8c6d31", "#999999"
PALETTE = [BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, BROWN, GREY]
WIDTH, HEIGHT = 640, 240

VERDICT_COLOURS = {
    "stale": ORANGE,
    "distorted": BLUE,
    "confused": PURPLE,
    "fabricated": VERMILION,
    "self_serving": GREEN,
    "format_failure": BROWN,
    "abstained": GREY,
    "out_of_date": YELLOW,
    "correct": SKY,
}

# Text and background get no colour here, so that the page can give them its own, light or dark.
_TEXT = {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"}
_CONFIG: dict[str, Any] = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"continuousWidth": WIDTH, "continuousHeight": HEIGHT, "stroke": None},
    "title": {"anchor": "start", "fontSize": 14, "subtitleFontSize": 11, "offset": 10},
    "axis": _TEXT | {"gridColor": "#8882", "domainColor": GREY, "tickColor": GREY, "labelLimit": 420},
    "axisQuantitative": {"tickCount": 6},
    "legend": _TEXT | {"labelLimit": 560, "symbolOpacity": 1, "orient": "bottom", "columns": 4, "title": None},
    "range": {"category": PALETTE},
    "mark": {"color": BLUE, "tooltip": True},
    "line": {"strokeWidth": 1.6},
}
VEGA_LITE = "application/vnd.vegalite.v5+json"  # the type that JupyterLab and marimo draw with no network

AnyChart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.VConcatChart | alt.HConcatChart | alt.ConcatChart
Chart = TypeVar("Chart", bound=AnyChart)


def coloured(frame: pl.DataFrame, column: str, colours: Mapping[str, str]) -> tuple[alt.Color, alt.Order]:
    """The encodings that give each value its own fixed colour, and pile the values up in the order of `colours`."""
    present = set(frame[column])
    names = [name for name in colours if name in present] + sorted(present - colours.keys())
    scale = alt.Scale(domain=names, range=[colours.get(name, GREY) for name in names])
    legend = alt.Legend(labelExpr="replace(datum.label, /_/g, ' ')")
    return alt.Color(column, scale=scale, sort=names, legend=legend), alt.Order(f"color_{column}_sort_index:Q")


def styled(chart: Chart, title: str, subtitle: str | Sequence[str] = ()) -> Chart:
    """A copy with a title. Layer, facet and concatenate before this."""
    titled = chart.copy(deep=False)
    titled["title"] = {"text": title, "subtitle": [subtitle] if isinstance(subtitle, str) else list(subtitle)}
    return titled  # type: ignore[return-value]


@dataclass(frozen=True)
class Figure(Shown):
    """A chart as a cell's output. It carries a picture too, since a stored notebook is often read without scripts."""

    chart: AnyChart
    run: OneRun | None = None

    @cached_property
    def spec(self) -> dict[str, Any]:
        with alt.data_transformers.enable("default", max_rows=None):  # marimo's own would move the rows into files
            spec = self.chart.to_dict(validate=False)
        title = spec.get("title", "")
        title = {"text": title} if isinstance(title, str) else title
        notes = [title["subtitle"]] if isinstance(title.get("subtitle"), str) else [*title.get("subtitle", ())]
        if manifest := self.run and self.run.manifest:
            notes.append(f"Played by {manifest.model[:90]}")
            if manifest.fork_day and day_layer(spec):
                notes.append("The dotted line ends the days that it shares with other runs.")
                line = {"type": "rule", "color": GREY, "strokeDash": [2, 3], "strokeWidth": 2}
                place = {"x": {"field": "day", "type": "quantitative"}}
                rows = {"values": [{"day": manifest.fork_day + 0.5}]}
                spec = with_layer(spec, {"mark": line, "encoding": place, "data": rows})
        return spec | {"title": title | {"subtitle": notes}, "config": spec.get("config", {}) | _CONFIG}

    def themed(self) -> AnyChart:
        """The Altair chart itself, to save or to change."""
        chart = self.chart.copy(deep=False)
        chart["config"] = _CONFIG
        return chart

    def png(self) -> bytes:
        import vl_convert

        return vl_convert.vegalite_to_png(self.spec, ppi=108, allowed_base_urls=[])

    def forms(self) -> dict[str, Any]:
        return {VEGA_LITE: self.spec, "image/png": self.png()}

    def _mime_(self) -> tuple[str, str]:
        return VEGA_LITE, json.dumps(self.spec)

    def __bool__(self) -> bool:
        return "datasets" not in self.spec or any(self.spec["datasets"].values())

    def __repr__(self) -> str:
        return f"Chart: {self.spec['title'].get('text') or 'untitled'}"


def show(chart: AnyChart, run: OneRun | None = None) -> Figure:
    """End a cell with this: interactive in JupyterLab and marimo, a PNG elsewhere, and nothing if it lacks rows.

    Given its run, the chart says who played, and marks where a fork began.
    """
    return Figure(chart, run)


def day_layer(spec: Mapping[str, Any]) -> dict[str, Any] | None:
    """The first layer of a chart that has the days across it, with its data."""
    first = {"data": spec.get("data"), **spec.get("layer", [spec])[0]}
    across = first.get("encoding", {}).get("x", {})
    return first if (across.get("field"), across.get("type")) == ("day", "quantitative") else None


def with_layer(spec: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    own = {key: spec[key] for key in ("mark", "encoding", "transform", "params") if key in spec and "mark" in spec}
    return {key: value for key, value in spec.items() if key not in own} | {"layer": [*spec.get("layer", [own]), top]}
