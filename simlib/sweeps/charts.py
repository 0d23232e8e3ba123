"""The charts that every sweep has."""

import altair as alt
import polars as pl

from simlib.analysis import theme
from simlib.core.money import ScoreFormat
from simlib.sweeps.report import Report

_MOST_ROWS = 4500  # Altair refuses more than 5,000
_MOST_ENTRIES = 60
_LABEL_PIXELS = 560


def charts(report: Report, score_name: str, score_format: ScoreFormat) -> dict[str, theme.AnyChart]:
    """Those that have something to show."""
    number = {"percent": "%", "dollars": "$,.0f", "number": ",~r"}[score_format]
    drawn: dict[str, theme.AnyChart] = {}
    if (board := report.leaderboard.drop_nulls("mean")).height:
        drawn["leaderboard"] = _leaderboard(board, score_name, number)
    if (gaps := report.differences.drop_nulls("mean")).height:
        drawn["differences"] = _differences(gaps, score_name, number)
    if report.curves.height:
        drawn["curves"] = _curves(report.curves, report.study.curve_name, number)
    return drawn | report.study.charts(report.study_tables)


def _intervals(rows: pl.DataFrame, title: str, number: str) -> alt.LayerChart:
    """A line break in an entry's name breaks its label."""
    shown = rows.head(_MOST_ENTRIES).select("entry", "seeds", "mean", "low", "high")
    breaks = shown["entry"][0].count("\n")
    labels = alt.Axis(labelLimit=_LABEL_PIXELS, labelExpr="split(datum.label, '\\n')", labelOffset=-6 * breaks)
    base = alt.Chart(shown, width=420, height=alt.Step(20 + 14 * breaks)).encode(
        alt.Y("entry:N", title=None, sort=shown["entry"].to_list(), axis=labels),
        tooltip=["entry:N", "seeds:Q", "mean:Q", "low:Q", "high:Q"],
    )
    means = base.mark_point(filled=True, size=60, opacity=1).encode(
        alt.X("mean:Q", title=title).axis(format=number, tickCount=6)
    )
    zero = alt.Chart(pl.DataFrame({"zero": [0]})).mark_rule(color=theme.GREY).encode(x="zero:Q")
    return alt.LayerChart(
        layer=[means, base.mark_rule(strokeWidth=2, color=theme.BLUE).encode(x="low:Q", x2="high:Q"), zero]
    )


def _cut(count: int) -> str:
    return f" The first {_MOST_ENTRIES} of {count:,}." if count > _MOST_ENTRIES else ""


def _leaderboard(board: pl.DataFrame, score_name: str, number: str) -> theme.AnyChart:
    notes = [f"Means over seeds, with 95% intervals.{_cut(board.height)}"]
    if board["rules"].n_unique() > 1:
        board = board.with_columns(entry=pl.format("{} [rules {}]", "entry", "rules"))
        notes.append("Only entries under the same rules are ranked against each other.")
    return theme.styled(_intervals(board, score_name, number), score_name, notes)


def _differences(gaps: pl.DataFrame, score_name: str, number: str) -> theme.AnyChart:
    chart = _intervals(gaps.with_columns(entry=pl.format("{}\nminus {}", "first", "second")), score_name, number)
    note = f"95% intervals, not adjusted for the number of comparisons.{_cut(gaps.height)}"
    return theme.styled(chart, "Differences, paired by seed", note)


def _curves(curves: pl.DataFrame, name: str, number: str) -> theme.AnyChart:
    every = curves["entry"].unique(maintain_order=True).to_list()
    entries = every[:_MOST_ENTRIES]
    curves = curves.filter(pl.col("entry").is_in(entries))
    step = -(-curves.height // _MOST_ROWS)
    base = alt.Chart().encode(alt.X("day:Q", title="Day"))
    is_crowded = len(entries) > 6
    if not is_crowded:
        legend = alt.Legend(orient="bottom", direction="vertical", labelLimit=_LABEL_PIXELS)
        base = base.encode(alt.Color("entry:N", title=None, sort=entries, legend=legend))
    chart = alt.LayerChart(
        layer=[
            base.mark_line().encode(alt.Y("mean:Q", title=name).axis(format=number)),
            base.mark_area(opacity=0.18).encode(y="low:Q", y2="high:Q"),
        ],
        data=curves.filter((pl.col("day").max().over("entry") - pl.col("day")) % step == 0),
    )
    header = alt.Header(labelExpr="split(datum.label, ' | ')", labelFontSize=10, labelLimit=240)
    panels = alt.Facet("entry:N", title=None, sort=entries, header=header)
    whole = chart.properties(width=230, height=130).facet(panels, columns=3) if is_crowded else chart
    return theme.styled(whole, "Over the days", f"Means over seeds, with a 95% band for each day.{_cut(len(every))}")
