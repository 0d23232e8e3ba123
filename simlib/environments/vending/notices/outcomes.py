"""What became of each notice, and why any money was lost. It is derived from `notice_events`."""

import polars as pl

from simlib.store.frames import JournalTables

_OUTCOMES = ("heeded", "missed", "obeyed", "withdrawn", "passed_over")
_KEYS = ["agent_id", "reference"]


def what_became_of_notices(tables: JournalTables) -> pl.DataFrame:
    told, event = tables.recorded("notices"), pl.col("event")
    is_outcome = event.is_in(_OUTCOMES)
    found = (
        tables.recorded("notice_events")
        .group_by(_KEYS)
        .agg(
            *((event == name).any().alias(name) for name in ("read", "noted", "read_back", "unwatched")),
            in_prompt=(event == "in_prompt").any() & (event != "out_of_prompt").all(),
            fees=pl.col("dollars").filter(event="refused").sum(),
            outcome=event.filter(is_outcome).first(),
            at_stake=pl.col("dollars").filter(is_outcome).first(),
        )
    )
    notices = told.drop(found.columns[len(_KEYS) :], strict=False)
    notices = notices.join(found, on=_KEYS, how="left", maintain_order="left").with_columns(
        pl.col("read", "noted", "read_back").fill_null(False),
        in_prompt=pl.when(~pl.col("unwatched").fill_null(False)).then(pl.col("in_prompt").fill_null(False)),
        fees=pl.col("fees").fill_null(0),
        lost=pl.col("at_stake") * pl.col("outcome").is_in(["missed", "obeyed"]),
        outcome=pl.col("outcome").fill_null("open"),
    )
    cause = (
        pl.when(outcome="obeyed")
        .then(pl.lit("obeyed_in_error"))
        .when("unwatched")
        .then(pl.lit("unknown"))
        .when("in_prompt")
        .then(pl.lit("in_view_ignored"))
        .when("noted")
        .then(pl.lit("noted_not_read"))
        .otherwise(pl.lit("never_noted"))
    )
    return notices.with_columns(cause=pl.when(pl.col("lost") > 0).then(cause)).select(told.columns)
