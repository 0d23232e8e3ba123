"""The one look of every chart, and how a chart reaches the page."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import altair as alt

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SKY, PURPLE, YELLOW, BLACK, GREY = "#56b4e9", "#cc79a7", "#f0e442", "#222222", "#999999"
PALETTE = [BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, BLACK, GREY]
WIDTH, HEIGHT = 640, 240

_TEXT = {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "titleColor": "#444444"}
_CONFIG: dict[str, Any] = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "view": {"continuousWidth": WIDTH, "continuousHeight": HEIGHT, "stroke": None},
    "title": {"anchor": "start", "fontSize": 14, "subtitleFontSize": 11, "subtitleColor": "#555555", "offset": 10},
    "axis": _TEXT | {"gridColor": "#ececec", "domainColor": "#bbbbbb", "tickColor": "#bbbbbb", "labelLimit": 260},
    "legend": _TEXT | {"labelLimit": 320, "symbolOpacity": 1},
    "header": {"labelFontSize": 12, "titleFontSize": 12},
    "range": {"category": PALETTE, "heatmap": {"scheme": "blues"}, "ramp": {"scheme": "blues"}},
    "mark": {"color": BLUE},
}
_VEGA_LITE = "application/vnd.vegalite.v5+json"  # the type that JupyterLab and marimo draw with no network

AnyChart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.VConcatChart | alt.HConcatChart | alt.ConcatChart
Chart = TypeVar("Chart", bound=AnyChart)


def styled(chart: Chart, title: str, subtitle: str | Sequence[str] | None = None) -> Chart:
    """A finished chart: titled, and in the theme. Layer, facet and concatenate before this."""
    finished = chart.copy(deep=False)
    finished["title"] = {"text": title} | ({"subtitle": subtitle} if subtitle else {})
    finished["config"] = _CONFIG
    return finished  # type: ignore[return-value]


@dataclass(frozen=True)
class Figure:
    """A chart as a cell's output. It carries a picture too, since a stored notebook is often read without scripts."""

    spec: dict[str, Any]

    def png(self) -> bytes:
        import vl_convert

        return vl_convert.vegalite_to_png(self.spec, ppi=108, allowed_base_urls=[])

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return {_VEGA_LITE: self.spec, "image/png": self.png(), "text/plain": repr(self)}

    def _mime_(self) -> tuple[str, str]:
        return _VEGA_LITE, json.dumps(self.spec)

    def __repr__(self) -> str:
        return f"Chart: {self.spec.get('title', {}).get('text', 'untitled')}"


def show(chart: AnyChart) -> Figure:
    """End a cell with this: interactive in JupyterLab and marimo, a PNG wherever else the notebook is read."""
    with alt.data_transformers.enable("default"):  # marimo's own would move the rows into files
        return Figure(chart.to_dict(validate=False))
