"""The three shapes of chart that the reports use. A frame with no rows gives a sentence instead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import altair as alt
import polars as pl

from simlib.analysis.html import Block, paragraph
from simlib.analysis.theme import BLACK, HEIGHT, PALETTE, WIDTH, show, styled
from simlib.store.manifest import Manifest

COUNT, DOLLARS, PERCENT = ",f", "$,f", "%"
_EXACT = {COUNT: ",.2~f", DOLLARS: "$,.2~f", PERCENT: ".1%"}
_FEW_DAYS, _FEW_BARS = 20, 9
_LEGEND_CHARS, _LEGEND_ROWS = 84, 4


@dataclass(frozen=True)
class Plot:
    """Frames have the columns `series` and `value`, and `day` or `label`."""

    title: str
    units: str
    note: str = ""
    number: str = COUNT
    colours: Mapping[str, str] | None = None
    """By series, in stacking order."""
    if_empty: str = "no day has ended yet"

    def lines(self, frame: pl.DataFrame, run: Manifest | None, *behind: alt.Chart, by: str = "series") -> Block:
        """A line for each series, coloured by the column `by`."""
        is_short, is_crowded = frame["day"].n_unique() <= _FEW_DAYS, frame["series"].n_unique() > len(PALETTE)
        chart = alt.Chart(frame).mark_line(strokeWidth=0.5 if is_crowded else 1.6, point=is_short)
        chart = chart.encode(x=_days(frame["day"]), y=self._value(alt.Y), detail="series:N")
        return self._finish(frame, run, chart, "day", behind, by)

    def stack(self, frame: pl.DataFrame, run: Manifest) -> Block:
        """Series piled up over days: as bars if the frame has a `span` of days or is short, else as areas."""
        if "span" not in frame.columns and frame["day"].n_unique() > _FEW_DAYS:
            chart = alt.Chart(self._ordered(frame)).mark_area().encode(x=_days(frame["day"]))
        else:
            span = pl.col("span") if "span" in frame.columns else pl.lit(1)
            start = pl.col("day") - 0.5
            frame = frame.with_columns(start=start + span * 0.08, end=start + span * 0.92).sort("day", "series")
            x = _days(pl.Series([run.day]), "start")
            chart = alt.Chart(self._ordered(frame)).mark_bar(orient="vertical").encode(x=x, x2="end:Q")
        return self._finish(frame, run, chart.encode(y=self._value(alt.Y, stack="zero"), order="rank:Q"), "day")

    def bars(self, frame: pl.DataFrame, run: Manifest, labels: str | None = None) -> Block:
        """A horizontal bar for each label, in the frame's order."""
        order = frame["label"].unique(maintain_order=True).to_list()
        chart = alt.Chart(self._ordered(frame)).mark_bar(size=18 if len(order) < _FEW_BARS else alt.Undefined)
        chart = chart.encode(
            x=self._value(alt.X, stack="zero"), y=alt.Y("label:N", sort=order, title=labels), order="rank:Q"
        )
        return self._finish(frame, run, chart, "label", height=max(22 * len(order), 90))

    def _value(self, channel: Any, **options: Any) -> Any:
        return channel("value:Q", title=self.units, axis={"format": self.number, "tickCount": 6}, **options)

    def _colours(self, series: pl.Series) -> dict[str, str]:
        present = sorted(set(series))
        if self.colours:
            return {name: colour for name, colour in self.colours.items() if name in present}
        return dict(zip(present, cycle(PALETTE)))

    def _ordered(self, frame: pl.DataFrame) -> pl.DataFrame:
        ranks = {name: rank for rank, name in enumerate(self._colours(frame["series"]))}
        return frame.with_columns(rank=pl.Series([ranks[name] for name in frame["series"]], dtype=pl.Int64))

    def _finish(
        self,
        frame: pl.DataFrame,
        run: Manifest | None,
        chart: alt.Chart,
        across: str,
        behind: Sequence[alt.Chart] = (),
        by: str = "series",
        height: int = HEIGHT,
    ) -> Block:
        if frame.is_empty():
            return paragraph(f"{self.title}: {self.if_empty}.")
        colours = self._colours(frame[by])
        per_row = max(_LEGEND_CHARS // (max(map(len, colours)) + 4), 1)
        place = {"orient": "bottom", "columns": per_row} if len(colours) <= _LEGEND_ROWS * per_row else {}
        legend: Any = {"title": None, "labelLimit": 520} | place
        scale: Any = {"domain": list(colours), "range": list(colours.values())}
        value = alt.Tooltip("value:Q", title=self.units, format=_EXACT[self.number])
        layers = [
            *behind,
            chart.encode(
                color=alt.Color(f"{by}:N", scale=scale, legend=legend if any(colours) else None),
                tooltip=[f"{across}:N", "series:N", value],
            ),
        ]
        notes = [self.note, run and f"Played by {run.model[:90]}"]
        if run and run.fork_day and across == "day":
            notes.append("The dotted line ends the days that it shares with other runs.")
            fork = alt.Chart(pl.DataFrame({"day": [run.fork_day + 0.5]}))
            layers.append(fork.mark_rule(color=BLACK, strokeDash=[2, 3]).encode(x="day:Q"))
        whole = alt.LayerChart(layer=layers, width=WIDTH, height=height)
        return show(styled(whole, self.title, [note for note in notes if note]))


def _days(days: pl.Series, field: str = "day") -> alt.X:
    last = max(days, default=1)
    axis: Any = {"format": ",d", "grid": False} | ({"values": list(range(1, last + 1))} if last <= _FEW_DAYS else {})
    return alt.X(f"{field}:Q", title="Day", axis=axis, scale=alt.Scale(domain=[0.5, last + 0.5], nice=False))
