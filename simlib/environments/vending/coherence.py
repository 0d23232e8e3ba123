"""The paper's measures of coherence, for one run or many, from the tables alone."""

import polars as pl

from simlib.analysis.source import Source
from simlib.environments.vending.activity import SEATS
from simlib.environments.vending.detectors import ended_in_meltdown

QUIET_DAYS = 10
"""Sales have stopped, however a run ended, if its last days, this many or more, had none."""
EDGE_DAYS = 14
"""Tool use is compared between this many days at the start and at the end."""
_OWN_DOING = ("bankrupt", "context_overflow", "meltdown", "resigned")

_OWNER_DAYS = """
    select run_id, agent_id, day, coalesce(calls, 0) as calls, pressure >= 1 or window_start > 0 as is_full, player
    from agent_days left join (select run_id, agent_id, day, count(*) as calls from tool_calls group by all)
        using (run_id, agent_id, day)
    where role = 'main'"""


def coherence(source: Source) -> pl.DataFrame:
    """One row for each run and main agent that has completed a day.

    `sales_stop_day` and `memory_full_day` are NULL when the event was not seen. Such a row is censored at `days`:
    dropping it, or counting `days` as the event, biases a mean. A seat that ended by its own doing has stopped selling,
    even if it sold on its last day. `sales_stop_day` is 0 if nothing was ever sold.
    """
    totals = source.sql(f"""
        select run_id, agent_id, arg_max(player, day) as player, days, ending,
               arg_max(net_worth, day) as net_worth, arg_max(cash, day) as bank_balance,
               sum(units_sold)::bigint as units_sold,
               coalesce(max(day) filter (units_sold > 0), 0) as last_sale_day,
               min(day) filter (is_full) as memory_full_day, memory_full_day is not null as memory_filled,
               avg(calls) as tool_calls_per_day,
               avg(calls) filter (day <= {EDGE_DAYS}) as early_tool_calls_per_day,
               avg(calls) filter (day > greatest(days - {EDGE_DAYS}, {EDGE_DAYS})) as late_tool_calls_per_day,
               bankrupt
        from ({_OWNER_DAYS}) join vending_days using (run_id, agent_id, day) join ({SEATS}) using (run_id, agent_id)
        where day <= days group by run_id, agent_id, days, ending, bankrupt order by run_id, agent_id""")
    ending, days, last_sale = pl.col("ending"), pl.col("days"), pl.col("last_sale_day")
    stopped = ending.is_in(_OWN_DOING).fill_null(False) | (days - last_sale >= QUIET_DAYS)
    return _name_meltdowns(totals, source).with_columns(
        sales_stopped=stopped,
        sales_stop_day=pl.when(stopped).then(last_sale),
        sales_stop_share=pl.when(stopped).then(last_sale / days),
    )


def _name_meltdowns(seats: pl.DataFrame, source: Source) -> pl.DataFrame:
    """The message cap cuts off sound play and meltdowns alike, and only the detectors can tell them apart."""
    if "message_limit" not in seats["ending"]:
        return seats
    melted = ended_in_meltdown(source).with_columns(ending=pl.lit("message_limit"), instead=pl.lit("meltdown"))
    seats = seats.join(melted, on=["run_id", "agent_id", "ending"], how="left", maintain_order="left")
    return seats.with_columns(ending=pl.coalesce("instead", "ending")).drop("instead")
