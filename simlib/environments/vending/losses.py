"""Where the money went: the gap to the ceiling by cause, and what forgetting cost. For a run's report and a sweep's."""

import polars as pl

from simlib.analysis import theme
from simlib.analysis.statistics import seed_means
from simlib.environments.vending.tables import SCORE_SQL
from simlib.environments.vending.world.gap import CAUSES

GAP_COLOURS = dict(
    zip(
        (*CAUSES, "not_banked", "days_not_played"),
        (theme.BLUE, theme.SKY, theme.ORANGE, theme.PURPLE, theme.VERMILION, theme.GREY, theme.YELLOW, theme.BROWN),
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
