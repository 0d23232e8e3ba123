"""The market's score: the share of settlements that are not agreed and right.

A run that is cut off owes a settlement for each deal still open and each negotiation never held, and fails them all.
"""

from simlib.environments.study import Score

SCORE = Score("settlements_not_agreed_and_right", "percent", higher_is_better=False)

PARTS_SQL = """
    select run_id, opened, closed, beyond_limit, settled, agreed_right, unmatched,
           if(status = 'finished' and end_reason != 'completed',
              days * (params ->> '$.world.deals_per_day')::bigint - (opened - closed) - settled, 0) as unreached
    from runs
    join (select run_id, count(deal_id) as opened, count(*) filter (outcome = 'agreed') as closed
          from runs left join negotiations using (run_id) group by run_id) using (run_id)
    join (select run_id, if(format_version > 1, count(beyond_limit), null) as beyond_limit
          from runs left join deals using (run_id) group by run_id, format_version) using (run_id)
    join (select run_id, count(deal_id) as settled, count(*) filter (outcome = 'agreed_right') as agreed_right,
                 count(*) filter (not matched) as unmatched
          from runs left join (from reconciliations where stage = 'settlement') using (run_id) group by run_id)
        using (run_id)
"""
"""A row of counts for each market run. Its score is `1 - agreed_right / (settled + unreached)`."""
