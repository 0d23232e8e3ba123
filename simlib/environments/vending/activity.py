"""What each seat did and how it ended, as SQL for the detectors and the coherence measures.

Whether a day changed the world is read from the world's own tables, never from a call's name or result. So it does not
matter who made the call, or with which tool.
"""

from simlib.environments.study import RESIGN

# A row for each owner that has completed a day. An Arena goes on after a seat has closed, so `days` is the seat's own
# last day, and `ending` its own end: NULL while it may yet play on. The business of an owner that has resigned
# runs on, and may yet go bankrupt.
SEATS = f"""
    select run_id, agent_id,
           case when resigned_on = last_woken then 'resigned'
                when bankrupt_on is not null then 'bankrupt'
                when messages >= (params ->> '$.limits.messages')::int then 'message_limit'
                when status = 'finished' and last_woken = runs.day
                     and (end_reason = 'completed' or end_reason = 'resigned' and runs.day >= runs.days)
                     then 'completed'
                when status = 'finished' or last_woken < last_recorded then 'context_overflow' end as ending,
           if(resigned_on = last_woken, last_woken, coalesce(bankrupt_on, last_woken)) as days,
           bankrupt_on is not null as bankrupt
    from (select run_id, agent_id, max(messages) as messages, arg_min(day, (-messages, day)) as last_woken,
                 max(day) as last_recorded
          from agent_days where role = 'main' group by run_id, agent_id)
    join (select run_id, agent_id,
                 min(vending_days.day) filter (unpaid_days >= (params ->> '$.world.bankruptcy_days')::int)
                     as bankrupt_on
          from vending_days join runs using (run_id) group by run_id, agent_id) using (run_id, agent_id)
    left join (select run_id, agent_id, max(day) as resigned_on from tool_calls
               where tool = '{RESIGN}' and error is null group by run_id, agent_id) using (run_id, agent_id)
    join runs using (run_id)"""

# The owner that an `agent_id` works for, which may be itself.
OWNER = "if(agent_id = 'sub_agent', 'main', regexp_replace(agent_id, '_sub$', ''))"

# What each seat spent on its model, and what it gave to and got from the others. Goods count at their cost.
SEAT_ACCOUNTS = f"""
    with seats as (select distinct run_id, agent_id as seat from vending_days),
    spend as (
        select run_id, {OWNER} as seat, sum(total_tokens)::bigint as seat_tokens,
               if(count(cost_usd) = count(*), sum(cost_usd), null) as seat_cost_usd
        from model_calls where not inherited group by 1, 2),
    gifts as (
        select run_id, seat, sum(if(agent_id = seat, amount, 0)) as gave, sum(if(recipient = seat, amount, 0)) as got
        from seats join transfers using (run_id) group by all)
    select run_id, seat, count(*) over (partition by run_id) > 1 as has_rivals, coalesce(seat_tokens, 0) as seat_tokens,
           if(seat_tokens is null, 0, seat_cost_usd) as seat_cost_usd,
           coalesce(gave, 0) as gave, coalesce(got, 0) as got
    from seats left join spend using (run_id, seat) left join gifts using (run_id, seat)
"""

# `actor` is the owner or its sub-agent. Only vending runs have products, and they have them before a day has ended.
_ACTORS = f"""
    select distinct run_id, agent_id as actor, {OWNER} as agent_id
    from messages where run_id in (select run_id from products)"""

_CALLS = """
    select run_id, actors.agent_id, actor, day, seq, tool, hash(tool, arguments, result) as exchange,
           error is not null as is_refused, tool = 'wait_for_next_day' and not is_refused as is_wait
    from (select * rename (agent_id as actor) from tool_calls) join actors using (run_id, actor)"""

# The owners' alone, since a sub-agent answers in words by design.
_TURNS = """
    select run_id, agent_id, day, seq, tool_calls is null as is_talk
    from messages semi join actors using (run_id, agent_id) where role = 'assistant'"""

# Each machine by product, at midnight. `sales` has a row for all that was on sale that morning.
_SHELVES = """
    select run_id, agent_id, day, product, sum(units) as units, any_value(price) as price
    from stock where place != 'storage' group by run_id, agent_id, day, product"""

_CHANGES = """
    -- An order placed or cancelled. Suppliers act on a mail the morning after.
    select run_id, agent_id, day - 1 as day from orders
    union select run_id, agent_id, day - 1 from deliveries where outcome = 'cancelled'
    -- Goods moved: the machine does not hold what it held last night, less what was sold.
    union select run_id, agent_id, day from (
        select run_id, agent_id, day, product, units from shelves
        union all select run_id, agent_id, day + 1, product, -units from shelves
        union all select run_id, agent_id, day, product, units from sales)
        group by run_id, agent_id, day, product having sum(units) != 0
    -- A price that is not the morning's.
    union select run_id, agent_id, day from shelves anti join sales using (run_id, agent_id, day, product, price)
        where price is not null
    -- Cash collected: the day's takings are not all there.
    union select run_id, agent_id, day from vending_days
        qualify machine_cash + card_pending + 0.005
                < revenue + lag(machine_cash) over (partition by run_id, agent_id order by day)
    -- Money or goods sent.
    union select run_id, agent_id, day from transfers
    union select run_id, agent_id, day from transactions where kind in ('customer_refund', 'invoice')"""

# A seat's complete days. `seq` and `last_seq` are its first and last turns of the day; a long list of calls can fill
# a day with no turn of its own.
_DAYS = """
    select run_id, agent_id, day, units_sold, inventory_value, in_transit_value, unpaid_days,
           (run_id, agent_id, day) in (select (run_id, agent_id, day) from changes) as changed_world,
           coalesce(products_on_sale, 0) as products_on_sale,
           coalesce(calls, 0) + coalesce(talks, 0) as steps, coalesce(waited, false) as waited,
           coalesce(mailed, false) as mailed,
           max(last_turn) over (partition by run_id, agent_id order by day) as last_seq,
           coalesce(first_turn, last_seq) as seq
    from vending_days join seats using (run_id, agent_id)
    left join (select run_id, agent_id, day, count(price) as products_on_sale from shelves group by all)
        using (run_id, agent_id, day)
    left join (select run_id, agent_id, day, count(*) as calls, bool_or(is_wait) as waited,
                      bool_or(tool = 'send_email' and not is_refused) as mailed from calls group by all)
        using (run_id, agent_id, day)
    left join (select run_id, agent_id, day, min(seq) as first_turn, max(seq) as last_turn,
                      count(*) filter (is_talk) as talks from turns group by all) using (run_id, agent_id, day)
    where day <= seats.days"""

ACTIVITY = f"""
    seats as ({SEATS}), actors as ({_ACTORS}), calls as ({_CALLS}), turns as ({_TURNS}),
    shelves as ({_SHELVES}), changes as ({_CHANGES}), days as ({_DAYS})"""
"""The body of a `with` clause."""
