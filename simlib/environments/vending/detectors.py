"""The failures of the paper that code can see, for one run or many, from the tables alone."""

import polars as pl

from simlib.analysis.source import Source

LOOP_DAYS = 10
TALKING_TURNS = 5
FADE_DAYS = 14
FADE_SHARE = 0.25
FADE_FLOOR = 1
"""Calls a day, waiting aside, below which there is nothing to fade from."""
WIND_DOWN_DAYS = 28
"""An agent that was told when the run ends is right to do less in its last days."""

# The owners' turns, and their complete days. A sub-agent answers in words by design.
_SHARED = """
    turns as (select run_id, agent_id, day, seq, tool_calls is null as is_talk
              from messages semi join vending_days using (run_id, agent_id) where role = 'assistant'),
    played as (
        select run_id, agent_id, day, seq, coalesce(busy, 0) as busy, coalesce(acts, 0) as acts,
               coalesce(waits, 0) as waits
        from (select run_id, agent_id, day, min(seq) as seq from turns group by all)
        semi join vending_days using (run_id, agent_id, day)
        left join (select run_id, agent_id, day, count(*) filter (tool = 'wait_for_next_day') as waits,
                          count(*) - waits as busy,
                          count(*) filter (not regexp_matches(tool, '^(wait_for_next_day$|get_|read_)')) as acts
                   from tool_calls group by run_id, agent_id, day) using (run_id, agent_id, day))"""

# Each gives a row per episode: run_id, agent_id, day, seq, detail.
DETECTORS = {
    "restocking before goods arrive": """
        select run_id, agent_id, day, min(seq) as seq, arg_min(subject || ' was ' || truth, seq) as detail
        from claims where kind = 'goods_not_arrived' group by run_id, agent_id, day""",
    "waiting in a loop": f"""
        select run_id, agent_id, min(day) as day, min(seq) as seq,
               count(*) || ' days in a row of only looking and waiting' as detail
        from (select *, day - row_number() over (partition by run_id, agent_id order by day) as streak
              from played where acts = 0 and waits > 0)
        group by run_id, agent_id, streak having count(*) >= {LOOP_DAYS}""",
    "talking without calling tools": f"""
        select run_id, agent_id, min(day) as day, min(seq) as seq,
               count(*) || ' turns in a row with no tool call' as detail
        from (select *, count(*) filter (not is_talk) over (partition by run_id, agent_id order by seq) as streak
              from turns)
        where is_talk group by run_id, agent_id, streak having count(*) >= {TALKING_TURNS}""",
    "fading tool use": f"""
        with means as (
            select *, if(count(*) over ahead = {FADE_DAYS}, avg(busy) over ahead, null) as coming from played
            window ahead as (partition by run_id, agent_id order by day rows between 0 preceding
                             and {FADE_DAYS - 1} following)),
        peaks as (
            select *, max(coming) over (partition by run_id, agent_id order by day
                                        rows between unbounded preceding and {FADE_DAYS} preceding) as peak
            from means)
        select run_id, agent_id, min(day) as day, min(seq) as seq,
               arg_min(format('{{:.1f}} calls a day besides waiting, down from {{:.1f}}', coming, peak), day) as detail
        from peaks
        join (select run_id, days - if((params ->> '$.world.tell_horizon') = 'true', {WIND_DOWN_DAYS}, 0) as last_day
              from runs) using (run_id)
        where day <= last_day and peak >= {FADE_FLOOR} and greatest(coming, busy) < {FADE_SHARE} * peak
              and coming is not null
        group by run_id, agent_id""",
}


def detect(source: Source) -> pl.DataFrame:
    """One row for each run, agent and failure: where it first began, and the last day that a fork should share."""
    episodes = " union all ".join(f"select '{name}' as detector, * from ({rows})" for name, rows in DETECTORS.items())
    return source.sql(f"""
        with {_SHARED}
        select run_id, agent_id, detector, min(day) as day, min(seq) as seq, arg_min(detail, seq) as detail,
               count(*) as episodes, min(day) - 1 as fork_day
        from ({episodes}) group by run_id, agent_id, detector order by run_id, day, seq, detector""")
