"""The charts that every sweep has."""

import altair as alt
import polars as pl

from simlib.analysis import theme
from simlib.analysis.statistics import INTERVAL_COLUMNS, level_text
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
        drawn["leaderboard"] = _leaderboard(board, report.seeds, score_name, number)
    if (gaps := report.differences.drop_nulls("mean")).height:
        drawn["differences"] = _differences(gaps, score_name, number)
    if report.curves.height:
        drawn["curves"] = _curves(report.curves, report.study.curve_name, number)
    return drawn | report.study.charts(report.study_tables)


def _intervals(rows: pl.DataFrame, title: str, number: str, seeds: pl.DataFrame | None = None) -> alt.LayerChart:
    """A line break in an entry's name breaks its label."""
    shown = rows.head(_MOST_ENTRIES).select("entry", *INTERVAL_COLUMNS)
    breaks = shown["entry"][0].count("\n")
    labels = alt.Axis(labelLimit=_LABEL_PIXELS, labelExpr="split(datum.label, '\\n')", labelOffset=-6 * breaks)
    place = alt.Y("entry:N", title=None, sort=shown["entry"].to_list(), axis=labels)
    base = alt.Chart(shown, width=420, height=alt.Step(24 + 10 * breaks)).encode(place, tooltip=shown.columns)
    layers = [
        alt.Chart(pl.DataFrame({"zero": [0]})).mark_rule(color=theme.GREY).encode(x="zero:Q"),
        base.mark_bar(height=12, color=theme.BLUE, opacity=0.2).encode(x="low:Q", x2="high:Q"),
        base.mark_tick(thickness=2, size=16, color=theme.BLUE, opacity=1).encode(
            alt.X("median:Q", title=title).axis(format=number, tickCount=6)
        ),
        base.mark_point(shape="diamond", size=55, color=theme.VERMILION, opacity=1).encode(x="mean:Q"),
    ]
    if seeds is not None:
        dots = alt.Chart(seeds.join(shown, on="entry", how="semi").head(_MOST_ROWS))
        layers.append(dots.mark_circle(size=16, color=theme.BLACK).encode(place, x="score:Q", tooltip=seeds.columns))
    return alt.LayerChart(layer=layers)


def _cut(count: int) -> str:
    return f" The first {_MOST_ENTRIES} of {count:,}." if count > _MOST_ENTRIES else ""


def _leaderboard(board: pl.DataFrame, seeds: pl.DataFrame, score_name: str, number: str) -> theme.AnyChart:
    notes = [
        f"A dot for each seed. Diamond: the mean. Bar: the median, with its {level_text(board)}.{_cut(board.height)}"
    ]
    named = pl.format("{} [rules {}]", "entry", "rules") if board["rules"].n_unique() > 1 else pl.col("entry")
    named = pl.when(pl.col("rank").is_null()).then(named + " [not ranked]").otherwise(named)
    if board["rules"].n_unique() > 1:
        notes.append("Only entries under the same rules are ranked against each other.")
    seeds = board.join(seeds, on="entry").select(named.alias("entry"), "seed", "score")
    return theme.styled(_intervals(board.with_columns(entry=named), score_name, number, seeds), score_name, notes)


def _differences(gaps: pl.DataFrame, score_name: str, number: str) -> theme.AnyChart:
    chart = _intervals(gaps.with_columns(entry=pl.format("{}\nminus {}", "first", "second")), score_name, number)
    notes = [
        f"Diamond: the mean. Bar: the median, with its {level_text(gaps)}.",
        f"Not adjusted for the number of comparisons.{_cut(gaps.height)}",
    ]
    return theme.styled(chart, "Differences, paired by seed", notes)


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
            base.mark_line().encode(alt.Y("median:Q", title=name).axis(format=number)),
            base.mark_area(opacity=0.18).encode(y="low:Q", y2="high:Q"),
        ],
        data=curves.filter((pl.col("day").max().over("entry") - pl.col("day")) % step == 0),
    )
    header = alt.Header(labelExpr="split(datum.label, ' | ')", labelFontSize=10, labelLimit=240)
    panels = alt.Facet("entry:N", title=None, sort=entries, header=header)
    whole = chart.properties(width=230, height=130).facet(panels, columns=3) if is_crowded else chart
    note = f"Each day's median over seeds, with its {level_text(curves)}.{_cut(len(every))}"
    return theme.styled(whole, "Over the days", note)
