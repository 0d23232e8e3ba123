"""A forecast of the rest of a run, from what its latest days have taken."""

from typing import Any

from simlib.environments.params import RunParams
from simlib.models.meter import Spend
from simlib.runs.forecast.amounts import Amounts, Estimate, one_call
from simlib.runs.results import Run
from simlib.store.manifest import Manifest

FEWEST_DAYS = 3
_MARGIN = 0.25

# For each agent and model, over the latest days: what a day took, and how many times larger a full window is.
_DAILY = """
    select model, count(*) / $days as calls, avg(total_tokens - sent) as written, avg(sent) as sent,
           sum(coalesce(cached_tokens, 0)) / sum(sent) as cached_share,
           if(count(cost_usd) = count(*), avg(cost_usd), null) as cost, agent_id, avg(context_tokens) as context
    from (select *, coalesce(prompt_tokens, context_tokens) as sent from model_calls
          where day > $last - $days and day <= $last and not inherited)
    group by agent_id, model"""
_HISTORIES = """
    select agent_id, max(messages) as messages, (max(messages) - min(messages)) / $days as messages_a_day,
           (max(history_tokens) - min(history_tokens)) / $days as tokens_a_day, max(context_tokens) as context
    from agent_days where day between $last - $days and $last group by agent_id"""


def has_own_rate(run: Manifest) -> bool:
    return run.total_tokens > 0 and run.day - (run.fork_day or 0) >= FEWEST_DAYS


def project_run(run: Run, params: RunParams) -> Estimate:
    manifest = run.manifest
    days = max((manifest.day - (manifest.fork_day or 0)) // 2, FEWEST_DAYS - 1)
    span = {"last": manifest.day, "days": days}
    histories = {row["agent_id"]: row for row in run.sql(_HISTORIES, span).iter_rows(named=True)}
    days_left: list[float] = [max(last_day - manifest.day, 0) for last_day in (params.days, params.most_days)]
    if (cap := params.limits.messages) and (pace := max(histories.values(), key=lambda row: row["messages"])):
        until_cap = max(cap - pace["messages"], 0) / max(pace["messages_a_day"], 1)
        days_left = [min(left, until_cap) for left in days_left]

    lows, highs = [], []
    for row in run.sql(_DAILY, span).iter_rows(named=True):
        growth = _growth(params, row, histories.get(row["agent_id"]), days_left[1])
        lows.append(_scaled(params, row, days_left[0] * (1 - _MARGIN), 1))
        highs.append(_scaled(params, row, days_left[1] * (1 + _MARGIN), growth))
    assumption = (
        f"A run with {FEWEST_DAYS} days or more goes on at the rate of the later half of them, within {_MARGIN:.0%}. "
        "At the high end its windows are full. Only what is left is counted."
    )
    spent = Spend(manifest.total_tokens, manifest.cost_usd or 0)
    return Estimate.of(lows, highs, [assumption]).against(params.limits, spent)


def _growth(params: RunParams, calls: dict[str, Any], history: dict[str, Any] | None, days_left: float) -> float:
    """How many times larger the agent's prompts will be on average, at most."""
    if history is None:  # it keeps no history, as a supplier does not
        return 1
    context = params.setup(calls["agent_id"]).context
    grown = (history["context"] or 0) + history["tokens_a_day"] * days_left / 2
    size = grown if context.policy == "keep_all" else min(grown, context.max_tokens)
    return max(float(size / calls["context"]), 1)


def _scaled(params: RunParams, row: dict[str, Any], days: float, growth: float) -> Amounts:
    prices = next((model.known_prices for model in params.models().values() if model.name == row["model"]), None)
    sent, billed = row["sent"] * growth, row["cost"] and row["cost"] * growth
    return one_call(prices, sent, sent * row["cached_share"], row["written"], billed).times(row["calls"] * days)
