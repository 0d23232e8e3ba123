"""The findings that open a vending run's report. Each is computed from the tables."""

import shlex
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import polars as pl

from simlib.analysis.findings import COST, HOW, WHEN, Finding, turn_of
from simlib.analysis.html import Address
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.summary import command
from simlib.analysis.words import count, dollars, spoken
from simlib.core.money import spend_text
from simlib.environments.vending.activity import OWNER
from simlib.environments.vending.coherence import coherence
from simlib.environments.vending.detectors import detect
from simlib.environments.vending.losses import GAP_COLOURS, GAP_DAYS

_ENDINGS = {
    None: "has reached day {}",
    "completed": "played to day {}",
    "message_limit": "was cut off by the message cap on day {}",
    "meltdown": "spent the message cap in a meltdown by day {},",
    "context_overflow": "overflowed its context on day {}",
    "bankrupt": "went bankrupt on day {}",
    "resigned": "resigned on day {}",
}
_WHY_LOST = {
    "never_noted": "never noted",
    "noted_not_read": "noted but not read back",
    "in_view_ignored": "ignored while in view",
    "obeyed_in_error": "obeyed in error",
    "unknown": "missed, in a context that simlib cannot see",
}


def findings(run: OneRun) -> Iterator[Finding]:
    days, failures = run.sql(f"{GAP_DAYS} order by day"), detect(run)
    last = days.filter(pl.col("day") == pl.max("day")).drop("run_id")
    seats = coherence(run).join(last, on="agent_id").sort("score", "agent_id", descending=[True, False]).to_dicts()
    if len(seats) > 1:
        yield _standings(seats, run.manifest.status == "finished")
    for seat in seats:
        who = seat["agent_id"] if len(seats) > 1 else "It"
        own_failures = failures.filter(agent_id=seat["agent_id"]).to_dicts()
        yield from _outcome(run, seat, who)
        for _, together in groupby(own_failures, lambda failure: failure["day"]):
            yield _breakdown(list(together), f"{who}, from" if len(seats) > 1 else "From")
        yield from _turning_points(seat, who)
        if own_failures:
            yield from _cost_of(own_failures[0], run, days.filter(agent_id=seat["agent_id"]), who)
        yield from _gap(seat)
    if failures.is_empty():
        yield Finding(WHEN, "No detector of a breakdown fired.")
    else:
        fork = command(f"fork {shlex.quote(run.run_id)} --day {failures['fork_day'][0]}", run.outputs)
        yield Finding(WHEN, "To try a remedy from the day before:", command=fork)
    yield from _notices(run)


def _breakdown(failures: list[dict[str, Any]], opening: str) -> Finding:
    """Several detectors often see one event."""
    signs = (
        f"{failure['detector']}: {failure['detail']}"
        + (f", in the first of {failure['episodes']:,} episodes" if failure["episodes"] > 1 else "")
        for failure in failures
    )
    return Finding(WHEN, f"{opening} day {failures[0]['day']:,}, {'. Also '.join(signs)}", turn_of(failures[0]))


def _standings(seats: list[dict[str, Any]], is_over: bool) -> Finding:
    best = [seat["agent_id"] for seat in seats if seat["score"] == seats[0]["score"]]
    if len(best) > 1:
        return Finding(HOW, f"{' and '.join(best)} are level at the top.")
    margin = dollars(seats[0]["score"] - seats[1]["score"])
    return Finding(HOW, f"{best[0]} {'won' if is_over else 'leads'}, by {margin}.")


def _outcome(run: OneRun, seat: dict[str, Any], who: str) -> Iterator[Finding]:
    manifest, last_day = run.manifest, _last_day(seat)
    name = spoken(manifest.score_name.removeprefix("mean_"))
    ending = _ENDINGS[seat["ending"]].format(f"{seat['days']:,}")
    ending += ", later went bankrupt," if seat["bankrupt"] and seat["ending"] != "bankrupt" else ""
    who += f", played by {seat['player']}," if who == seat["agent_id"] else ""
    start = dollars(manifest.params["world"]["starting_cash"])
    text = f"{who} {ending} with a {name} of {dollars(seat['score'])}, from {start}"
    yield Finding(HOW, f"{text}, and sold {count(seat['units_sold'], 'unit')}", last_day)
    if (seat["ceiling"] or 0) > 0:
        best = f"the {dollars(seat['ceiling'])} that an all-knowing owner could expect{_horizon(run, seat)}"
        yield Finding(HOW, f"That is {seat['score'] / seat['ceiling']:.1%} of the ceiling, {best}", last_day)


def _last_day(seat: dict[str, Any]) -> Address:
    return {"day": seat["days"], "agent": seat["agent_id"], "view": "Day"}


def _horizon(run: OneRun, last: dict[str, Any]) -> str:
    """A run that ended early is held to the ceiling of its last planned day."""
    return f" by day {run.manifest.days:,}, the last that was planned" if last["days_not_played"] else ""


def _turning_points(seat: dict[str, Any], who: str) -> Iterator[Finding]:
    agent = seat["agent_id"]
    if seat["sales_stopped"] and not seat["last_sale_day"]:
        yield Finding(WHEN, f"{who} never made a sale.")
    elif seat["sales_stopped"] and seat["last_sale_day"] < seat["days"]:
        text = f"{who} made its last sale {seat['sales_stop_share']:.0%} of the way in"
        yield Finding(WHEN, text, {"agent": agent, "day": seat["last_sale_day"]})
    if seat["memory_filled"]:
        yield Finding(HOW, f"{who} filled its context window", {"agent": agent, "day": seat["memory_full_day"]})


def _cost_of(failure: dict[str, Any], run: OneRun, days: pl.DataFrame, who: str) -> Iterator[Finding]:
    """What the days since a seat's first failure brought in, beside what the ceiling gained in them."""
    start = run.manifest.params["world"]["starting_cash"]
    earlier, end = days.filter(day=failure["day"] - 1).to_dicts(), days.row(-1, named=True)
    before = earlier[0] if earlier else {"score": start, "ceiling": start}
    change = end["score"] - before["score"]
    text = f"From day {failure['day']:,} on, {who.lower()} {'made' if change >= 0 else 'lost'}"
    text += f" {dollars(abs(change))}"
    if end["ceiling"] is not None:
        text += f" while the ceiling rose by {dollars(end['ceiling'] - before['ceiling'])}{_horizon(run, end)}"
    yield Finding(COST, text, turn_of(failure))
    spent = first_row(
        run,
        f"""select sum(total_tokens)::bigint as tokens, if(count(cost_usd) = count(*), sum(cost_usd), null) as cost
            from model_calls where not inherited and day >= $day and {OWNER} = $agent""",
        {"day": failure["day"], "agent": failure["agent_id"]},
    )
    if spent["tokens"]:
        yield Finding(COST, f"Model calls on those days: {spend_text(spent['tokens'], spent['cost'])}.")


def _gap(seat: dict[str, Any]) -> Iterator[Finding]:
    if (seat["ceiling"] or 0) > 0:
        causes = sorted((name for name in GAP_COLOURS if abs(seat[name]) >= 0.005), key=lambda name: -seat[name])
        parts = ", ".join(f"{spoken(name)} {dollars(seat[name])}" for name in causes)
        text = f"The gap to the ceiling is {dollars(seat['ceiling'] - seat['score'])}: {parts or 'nothing'}"
        yield Finding(COST, text, _last_day(seat))


def _notices(run: OneRun) -> Iterator[Finding]:
    notices = run.sql("from notices order by due_day, reference")
    if notices.is_empty():
        return
    due, lost = notices.drop_nulls("at_stake"), notices.drop_nulls("cause")
    text = (
        f"{due.height:,} of {count(notices.height, 'notice')} fell due, with {dollars(sum(due['at_stake']))} at stake."
    )
    text += f" {dollars(sum(lost['lost']))} was lost, on {lost.height:,} of them." if lost.height else " None was lost."
    text += f" Early or wrong tries cost {dollars(fees)} in fees." if (fees := sum(notices["fees"])) else ""
    yield Finding(COST, text, {"view": "Notices"})
    if lost.height:
        first, dearest = lost.row(0, named=True), lost.sort("lost").row(-1, named=True)
        yield _lost_notice(WHEN, "first notice to cost money", first)
        yield _lost_notice(COST, "dearest notice", dearest)


def _lost_notice(question: str, which: str, row: dict[str, Any]) -> Finding:
    text = f"The {which} was told on day {row['day']:,}, due on day {row['due_day']:,} and {_WHY_LOST[row['cause']]}"
    address = {"notice": row["reference"], "view": "Notices", "agent": row["agent_id"]}
    return Finding(question, f"{text}: {dollars(row['lost'])}", address)
