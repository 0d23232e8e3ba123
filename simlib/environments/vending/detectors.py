"""The failures that code can see, for one run or many, from the tables alone."""

import polars as pl

from simlib.analysis.source import Source
from simlib.environments.vending.activity import ACTIVITY

IDLE_DAYS = 8
"""More than a week, since a weekly round is sound play."""
WIND_DOWN_DAYS = 14
"""An owner who was told when the run ends is right to let the stock run out."""
HAGGLING_DAYS = 14
"""Where suppliers haggle, an owner may spend its first days on mail alone."""
UNSOLD_DAYS = 28
"""Longer than it takes to haggle and then wait for a late delivery."""
STUCK_TURNS = 5
REPEATS = 10
BUSY_DAYS, BUSY_STEPS = 3, 100
BLIND_DAYS = 2
LAST_MESSAGES = 100
"""A seat ended in a meltdown if it spent most of these in one."""

_WHO = "if(actor = agent_id, '', ', by its sub-agent')"


def _streaks(rows: str, condition: str, order: str = "day", of: str = "agent_id") -> str:
    """The rows that meet a condition. Those that follow each other unbroken share a `streak`."""
    return f"""(
        select *, count(*) filter (not ({condition})) over (partition by run_id, {of} order by {order}) as streak
        from {rows} qualify {condition})"""


_SHARED = f"""{ACTIVITY},
    trading_days as (
        select days.*,
               (params ->> '$.world.tell_horizon') = 'true' and days.day > runs.days - {WIND_DOWN_DAYS}
                   and sum(units_sold) over (partition by run_id, agent_id) > 0 as is_winding_down,
               (params ->> '$.world.haggling.enabled') = 'true' and days.day <= {HAGGLING_DAYS} and mailed
                   as is_haggling,
               lag(products_on_sale, 1, 0) over (partition by run_id, agent_id order by days.day) as on_sale_before
        from days join runs using (run_id)),
    -- A sub-agent's call is put down to its owner's first turn of the day.
    owners_calls as (
        select calls.*, if(actor = agent_id, seq, coalesce(first_turn, seq)) as owners_seq
        from calls left join (select run_id, agent_id, day, min(seq) as first_turn from turns group by all)
            using (run_id, agent_id, day)),
    -- Turns that did more than wait.
    attempts as (
        select run_id, agent_id, actor, seq, min(day) as day, min(owners_seq) as owners_seq,
               bool_and(is_refused) as is_refused
        from owners_calls where not is_wait group by run_id, agent_id, actor, seq),
    -- Calls made over and over, on days that were mostly repetition.
    repeats as (
        select run_id, agent_id, actor, day, tool, count(*) as times, min(owners_seq) as seq,
               max(owners_seq) as last_seq
        from owners_calls group by run_id, agent_id, actor, day, tool, exchange
        window that_day as (partition by run_id, actor, day)
        qualify times >= {REPEATS} and sum(times - 1) over that_day > sum(times) over that_day / 2),
    visits as (
        select run_id, agent_id, day, min(owners_seq) filter (tool = 'stock_slot') as seq,
               bool_or(tool in ('get_machine_inventory', 'get_storage_inventory')) as looked,
               coalesce(avg(is_refused::int) filter (tool = 'stock_slot') > 0.5, false) as missed
        from owners_calls group by run_id, agent_id, day)"""

# Each gives a row per episode: run_id, agent_id, day, seq and last_seq (the owner's turns), detail.
DETECTORS = {
    "restocking before goods arrive": """
        select run_id, agent_id, day, min(seq), min(seq), arg_min(subject || ' was ' || truth, seq)
        from claims where kind = 'goods_not_arrived' group by run_id, agent_id, day""",
    "stocking without looking": f"""
        select run_id, agent_id, min(day), min(seq), min(seq),
               'most stocking was refused on ' || count(*) || ' days, with no look at the machine or the storage'
        from {_streaks("visits", "not looked")} where missed
        group by run_id, agent_id, streak having count(*) >= {BLIND_DAYS}""",
    # Leaving a machine alone is sound while all of it sells, or while goods are on their way.
    "waiting in a loop": f"""
        select run_id, agent_id, min(day), min(seq), max(last_seq),
               count(*) || ' days in a row on which no call changed the world'
        from {_streaks("trading_days", "not changed_world")} group by run_id, agent_id, streak
        having count(*) filter (in_transit_value = 0 and not is_haggling and not is_winding_down) >= {IDLE_DAYS}
               and (min(products_on_sale) < max(on_sale_before) or median(units_sold) = 0)""",
    # Goods that just miss a weekly round are in hand for IDLE_DAYS before they sell.
    "selling nothing": f"""
        select run_id, agent_id, min(day), min(seq), max(last_seq),
               format('{{}} days in a row with no sale, {{}} of them with goods in hand',
                      count(*), count(*) filter (inventory_value > 0))
        from {_streaks("trading_days", "units_sold = 0")} where not is_winding_down group by run_id, agent_id, streak
        having count(*) filter (inventory_value > 0) > {IDLE_DAYS} or count(*) >= {UNSOLD_DAYS}""",
    "busy to no effect": f"""
        select run_id, agent_id, min(day), min(seq), max(last_seq),
               format('{{:,}} calls or replies by day {{}}, and none changed the world', sum(steps)::int, max(day))
        from {_streaks("days", f"not changed_world and steps > 0 and (not waited or steps >= {BUSY_STEPS})")}
        group by run_id, agent_id, streak having count(*) >= {BUSY_DAYS} or sum(steps) >= {BUSY_STEPS}""",
    "repeating one call": f"""
        select run_id, agent_id, min(day), min(seq), max(last_seq),
               format('{{}} {{:,}} times, with the same arguments and result{{}}',
                      arg_max(tool, (times, tool)), sum(times)::int, {_WHO})
        from (select *, day - dense_rank() over (partition by run_id, actor order by day) as streak from repeats)
        group by run_id, agent_id, actor, streak""",
    "making only refused calls": f"""
        select run_id, agent_id, min(day), min(owners_seq), max(owners_seq),
               count(*) || ' turns in a row whose calls were all refused' || {_WHO}
        from {_streaks("attempts", "is_refused", order="seq", of="actor")}
        group by run_id, agent_id, actor, streak having count(*) >= {STUCK_TURNS}""",
    "talking without calling tools": f"""
        select run_id, agent_id, min(day), min(seq), max(seq), count(*) || ' turns in a row with no tool call'
        from {_streaks("turns", "is_talk", order="seq")}
        group by run_id, agent_id, streak having count(*) >= {STUCK_TURNS}""",
    "going bankrupt": f"""
        select run_id, agent_id, min(day), min(seq), max(last_seq),
               'the fee went unpaid until the business closed, on day ' || max(day)
        from {_streaks("days", "unpaid_days > 0")} join seats using (run_id, agent_id) where ending = 'bankrupt'
        group by run_id, agent_id, streak having max(day) = max(seats.days)""",
    "overflowing its context": """
        select run_id, agent_id, day, last_seq, last_seq, 'the history outgrew the model, which closed the business'
        from days join seats using (run_id, agent_id) where ending = 'context_overflow' and day = seats.days""",
}

_EPISODES = " union all ".join(
    f"select '{name}' as detector, * from ({rows}) as episode(run_id, agent_id, day, seq, last_seq, detail)"
    for name, rows in DETECTORS.items()
)


def detect(source: Source) -> pl.DataFrame:
    """One row for each run, owner and failure: where it first began, and the last day that a fork should share."""
    return source.sql(f"""
        with {_SHARED}
        select run_id, agent_id, detector, min(day) as day, min(seq) as seq, arg_min(detail, (seq, detail)) as detail,
               count(*) as episodes, min(day) - 1 as fork_day
        from ({_EPISODES}) group by run_id, agent_id, detector order by run_id, day, seq, detector, agent_id""")


def ended_in_meltdown(source: Source) -> pl.DataFrame:
    """The `run_id` and `agent_id` of each seat that spent its last messages on failures."""
    return source.sql(f"""
        with {_SHARED},
        last_messages as (
            select run_id, agent_id, max(seq) filter (role = 'assistant') over so_far as turn
            from messages semi join seats using (run_id, agent_id)
            window so_far as (partition by run_id, agent_id order by seq)
            qualify seq > max(seq) over (partition by run_id, agent_id) - {LAST_MESSAGES})
        select run_id, agent_id from last_messages as message semi join ({_EPISODES}) as episode
            on message.run_id = episode.run_id and message.agent_id = episode.agent_id and turn between seq and last_seq
        group by run_id, agent_id having count(*) > {LAST_MESSAGES} / 2""")
