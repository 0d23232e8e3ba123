"""Where the money went: the gap to the ceiling by cause, and what forgetting cost. For a run's report and a sweep's."""

from collections.abc import Mapping

import altair as alt
import polars as pl

from simlib.analysis import theme
from simlib.analysis.statistics import seed_means
from simlib.environments.vending.tables import SCORE_SQL
from simlib.environments.vending.world.gap import CAUSES

GAP_COLOURS = dict(
    zip(
        (*CAUSES, "not_banked", "days_not_played"),
        (theme.BLUE, theme.SKY, theme.ORANGE, theme.PURPLE, theme.VERMILION, theme.GREY, "#8c6d31", theme.BLACK),
        strict=True,
    )
)
FORGETTING_COLOURS = {
    "never_noted": theme.VERMILION,
    "noted_not_read": theme.ORANGE,
    "in_view_ignored": theme.BLUE,
    "obeyed_in_error": theme.PURPLE,
    "unknown": theme.GREY,
}
AGES = {"to 14 days": 14, "15 to 30 days": 30, "31 to 60 days": 60, "over 60 days": 10**6}

GAP_DAYS = f"""
    select run_id, agent_id, vending_days.day, {SCORE_SQL} as score, ceiling + forgone as ceiling,
           {", ".join(f"gap_{cause} as {cause}" for cause in CAUSES)},
           net_worth - {SCORE_SQL} as not_banked, forgone as days_not_played
    from vending_days join runs using (run_id)"""
"""Each day's score, and what it lacks of the ceiling by cause. A run that ended early is held to the final ceiling."""

SETTLED_NOTICES = f"""
    select run_id, agent_id, day, due_day, at_stake, lost, cause,
           case {" ".join(f"when first_day - day <= {most} then '{age}'" for age, most in AGES.items())} end as age
    from notices where outcome != 'open'"""


def gap_table(scores: pl.DataFrame) -> pl.DataFrame:
    """For each entry, the mean shares of the ceiling that it earned and lost. They add up to 1."""
    shares = scores.filter(pl.col("ceiling") > 0).with_columns(pl.col("score", *GAP_COLOURS) / pl.col("ceiling"))
    return _entry_means(shares.rename({"score": "earned"}), ["entry"], ["earned", *GAP_COLOURS])


def forgetting_table(notices: pl.DataFrame, scores: pl.DataFrame, start_day: int) -> pl.DataFrame:
    """For each entry, a run's mean dollars by cause and by the notice's age on its first day, beside its tokens."""
    # What was told before a sweep's start was the predecessor's to note, so it stands apart.
    notices = notices.filter(pl.col("due_day") > start_day).with_columns(
        age=pl.when(pl.col("day") <= start_day).then(pl.lit("inherited")).otherwise("age")
    )
    keys, ages = ["run_id", "seat"], pl.DataFrame({"age": [*AGES, *["inherited"] * bool(start_day), "all"]})
    lost = {cause: pl.col("lost").filter(cause=cause).sum() for cause in FORGETTING_COLOURS}
    totals = (
        pl.concat([notices, notices.with_columns(age=pl.lit("all"))])
        .group_by(*keys, "age")
        .agg(notices=pl.len(), at_stake=pl.sum("at_stake"), lost=pl.sum("lost"), **lost)
    )
    with_notices = scores.filter(pl.col("entry").is_in(scores.join(notices, on=keys, how="semi")["entry"].to_list()))
    runs = with_notices.select(*keys, "entry", "seed", tokens="seat_tokens").join(ages, how="cross")
    runs = runs.join(totals, on=[*keys, "age"], how="left", maintain_order="left").fill_null(0)
    table = _entry_means(runs, ["entry", "age"], ["notices", "at_stake", "lost", *lost, "tokens"])
    return table.with_columns(tokens=pl.when(age="all").then(pl.col("tokens").round().cast(int)))


def _entry_means(runs: pl.DataFrame, by: list[str], columns: list[str]) -> pl.DataFrame:
    return seed_means(runs, columns, by).group_by(by, maintain_order=True).agg(pl.mean(*columns))


def charts(tables: Mapping[str, pl.DataFrame]) -> dict[str, theme.AnyChart]:
    drawers = {"gap": _gap_chart, "forgetting": _forgetting_chart}
    return {name: draw(tables[name]) for name, draw in drawers.items() if tables[name].height}


def _gap_chart(gap: pl.DataFrame) -> theme.AnyChart:
    bars = _stacked(gap.sort("earned", descending=True), "entry", {"earned": theme.GREEN} | GAP_COLOURS, "%")
    bars = bars.encode(alt.X("value:Q", title="Share of the ceiling").axis(format="%")).properties(width=440)
    return theme.styled(bars, "The share of the ceiling, and where the rest went", "Means over seeds.")


def _forgetting_chart(forgetting: pl.DataFrame) -> theme.AnyChart:
    tokens = pl.col("tokens").max().over("entry").map_elements(lambda count: f"{count:,} tokens", pl.String)
    rows = forgetting.with_columns(entry=pl.format("{} | {}", "entry", tokens)).filter(pl.col("age") != "all")
    bars = _stacked(rows, "age", FORGETTING_COLOURS, "$,.0f")
    bars = bars.encode(alt.X("value:Q", title="Lost in a run").axis(format="$,.0f", tickCount=4)).properties(width=190)
    header = alt.Header(labelExpr="split(datum.label, ' | ')", labelFontSize=10, labelLimit=260)
    panels = bars.facet(alt.Facet("entry:N", title=None, sort=None, header=header), columns=3)
    return theme.styled(panels, "What notices cost, by their age when due", "Means over seeds.")


def _stacked(table: pl.DataFrame, across: str, colours: Mapping[str, str], number: str) -> alt.Chart:
    shown = {name: colour for name, colour in colours.items() if (table[name].abs() > 1e-6).any()} or colours
    parts = table.unpivot(list(shown), index=list(dict.fromkeys(["entry", across])), variable_name="part")
    parts = parts.with_columns(
        pl.col("part").str.replace_all("_", " "), place=pl.col("part").cast(pl.Enum(list(shown))).to_physical()
    )
    scale = alt.Scale(domain=[name.replace("_", " ") for name in shown], range=list(shown.values()))
    chart: alt.Chart = alt.Chart(parts, height=alt.Step(22)).mark_bar()
    return chart.encode(
        alt.Y(f"{across}:N", title=None, sort=None).axis(labelLimit=480),
        alt.Color("part:N", title=None, scale=scale).legend(orient="bottom", columns=4),
        order="place:Q",
        tooltip=["entry:N", "part:N", alt.Tooltip("value:Q", format=".1%" if number == "%" else number)],
    )
