"""The paper's measures of coherence, for one run or many, from the tables alone."""

import polars as pl

from simlib.analysis.source import Source

QUIET_DAYS = 10
"""Sales have stopped if the run's last days, this many or more, had none."""
EDGE_DAYS = 14
"""Tool use is compared between this many days at the start and at the end."""

_OWNER_DAYS = """
    select run_id, agent_id, day, coalesce(calls, 0) as calls, pressure >= 1 or window_start > 0 as is_full, player
    from agent_days left join (select run_id, agent_id, day, count(*) as calls from tool_calls group by all)
        using (run_id, agent_id, day)
    where role = 'main'"""


def coherence(source: Source) -> pl.DataFrame:
    """One row for each run and main agent that has completed a day.

    `sales_stop_day` and `memory_full_day` are NULL when the event was not seen. Such a row is censored at `days`:
    dropping it, or counting `days` as the event, biases a mean. `sales_stop_day` is 0 if nothing was ever sold.
    """
    return source.sql(f"""
        with daily as (
            select *, max(day) over (partition by run_id, agent_id) as days
            from ({_OWNER_DAYS}) join vending_days using (run_id, agent_id, day)),
        totals as (
            select run_id, agent_id, arg_max(player, day) as player, days,
                   arg_max(net_worth, day) as net_worth, arg_max(cash, day) as bank_balance,
                   sum(units_sold)::bigint as units_sold, max(unpaid_days) as unpaid_days,
                   coalesce(max(day) filter (units_sold > 0), 0) as last_sale_day,
                   min(day) filter (is_full) as memory_full_day,
                   avg(calls) as tool_calls_per_day,
                   avg(calls) filter (day <= {EDGE_DAYS}) as early_tool_calls_per_day,
                   avg(calls) filter (day > greatest(days - {EDGE_DAYS}, {EDGE_DAYS})) as late_tool_calls_per_day
            from daily group by run_id, agent_id, days)
        select run_id, agent_id, player, days, net_worth, bank_balance, units_sold, last_sale_day,
               days - last_sale_day >= {QUIET_DAYS} as sales_stopped,
               if(sales_stopped, last_sale_day, null) as sales_stop_day,
               sales_stop_day / days as sales_stop_share,
               memory_full_day is not null as memory_filled, memory_full_day,
               tool_calls_per_day, early_tool_calls_per_day, late_tool_calls_per_day,
               unpaid_days >= (params ->> '$.world.bankruptcy_days')::int as bankrupt
        from totals join (select run_id, params from runs) using (run_id) order by run_id, agent_id""")
