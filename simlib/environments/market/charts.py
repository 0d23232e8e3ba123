"""The chart that heads the monitor's list of disputes."""

import altair as alt

from simlib.analysis import theme
from simlib.analysis.source import OneRun, daily_means
from simlib.environments.market.causes import CAUSES

_COLOURS = (theme.BLUE, theme.VERMILION, theme.PURPLE, theme.GREEN, theme.SKY, theme.GREY)
# Format 1 stored no cause for a wrong figure that both sides agreed on.
FAILURE_COLOURS = dict(zip(CAUSES, _COLOURS, strict=True)) | {"agreed_wrong": theme.ORANGE, "unreached": theme.BROWN}


def failures_by_day_chart(run: OneRun) -> theme.Figure:
    query = """select day, coalesce(cause, outcome) as cause, count(*) as disputes
               from reconciliations where outcome != 'agreed_right' group by all"""
    days = daily_means(run.sql(query), run)
    bars = alt.Chart(days, title="Disputes by day and cause").mark_bar(orient="vertical")
    return theme.show(
        bars.encode(
            alt.X("day:Q", title="Day", axis=alt.Axis(format="d"), scale=alt.Scale(domain=[1, run.manifest.day + 1])),
            alt.X2("until"),
            alt.Y("disputes:Q", title="Disputes a day", stack=True),
            *theme.coloured(days, "cause", FAILURE_COLOURS),
        ),
        run,
    )
