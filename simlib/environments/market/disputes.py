"""Disputes: each side's record beside the truth, and one deal traced through both contexts."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from simlib.analysis.findings import turn_of
from simlib.analysis.html import Address, Html, Section, Shown, columns, heading, link, paragraph, tag
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.tables import Table, matching
from simlib.analysis.transcript import TEXT_SQL, agent_ids, bubble
from simlib.analysis.words import count, dollars, verdict_text
from simlib.environments.market.charts import failures_by_day_chart
from simlib.environments.market.world.deals import SIDES

_CAUSE = pl.concat_str(
    pl.when("matched").then(pl.lit("agreed but wrong")),
    pl.coalesce("causes", "cause").str.replace_all(" ", ", ").str.replace_all("_", " "),
    separator=": ",
    ignore_nulls=True,
)
_MOST_TELLING = """cause is not distinct from 'meter_noise', cause is not distinct from 'missing_record', matched,
                   day, deal_id, stage"""

# What a side saw and said of one deal. A look-up is the reply that made it and the result that followed.
_STEPS = f"""
    with own as (from messages where agent_id = $agent),
    look_ups as (
        select seq, unnest(from_json(tool_calls, '[{{"id": "varchar", "arguments": "varchar"}}]'), recursive := true)
        from own where contains(upper(tool_calls), $deal)),
    steps as (
        select seq, if(event = 'offer', 'offered', 'was told: ' || event) as step, null as stage
        from deal_events where deal_id = $deal and agent_id = $agent
        union select seq, if(stage in ('settlement', 'resolution'), 'claimed at ', 'wrote at ') || stage, stage
        from deal_records where deal_id = $deal and agent_id = $agent
        union select seq, 'used its records', null from look_ups
        union select min(own.seq), 'its records said', null
        from look_ups join own on tool_call_id = id and own.seq > look_ups.seq
        where contains(upper(arguments), $deal) group by look_ups.seq, id),
    questions as (
        select max(own.seq) as seq, 'was asked' as step, null as stage
        from steps join own on own.seq < steps.seq and role = 'user' where stage is not null group by steps.seq),
    claimed as (
        select *, (select arg_max(replace(shown.field, '_', ' ') || ' of ' || shown.subject, number) from shown
                   where shown.agent_id = $agent and shown.seq < claims.seq and value = try_cast(stated as double))
                  as figure_of
        from claims where subject = $deal and agent_id = $agent and source = 'record'),
    verdicts as (select seq, list(claimed order by field) as claims from claimed group by seq)
    select *, {TEXT_SQL} as text
    from (from steps union from questions anti join steps using (seq))
    join own using (seq) left join verdicts using (seq)
    order by seq"""


def dispute_of(row: Mapping[str, Any]) -> Address:
    return {"deal": row["deal_id"], "view": "Disputes", "stage": row["stage"]}


def disputes_view(
    run: OneRun, search: str | None, day: int | None, deal: str | None, stage: str | None
) -> Iterator[Shown]:
    """Failed reconciliations, and those that agreed on something false. Each links to its trace."""
    if deal:
        yield from trace(run, deal.strip().upper(), stage)
    elif not (search or day):
        yield failures_by_day_chart(run)
    found = run.sql(
        """from reconciliations left join (
               select subject as deal_id, kind as stage, string_agg(distinct verdict, ', ' order by verdict) as verdict
               from claims where source = 'record' and verdict != 'correct' group by all) using (deal_id, stage)
           where outcome != 'agreed_right' and day = coalesce(?, day) order by day, deal_id, stage""",
        [day],
    )
    listed = found.select(
        pl.struct(deal="deal_id", view=pl.lit("Disputes"), stage="stage").alias("deal"),
        *("day", "stage", "buyer", "seller"),
        _CAUSE.alias("cause"),
        pl.col("verdict").str.replace_all("_", " "),
        pl.col("disputed_usd").alias("in_dispute"),
        **{f"{side}'s record": _figures(f"{side}_cpm", f"{side}_impressions") for side in SIDES},
        truth=_figures("true_cpm", *(f"{side}_told_impressions" for side in SIDES)),
        severity="severity",
        deal_id="deal_id",
    )
    listed = matching(listed, search or "").drop("deal_id")
    title = count(listed.height, "dispute") + (f" on day {day:,}" if day else "")
    note = "A record is the price per thousand, then the count. The truth has the buyer's meter, then the seller's."
    yield Table(listed, title, note, dollars=["in_dispute"]) or heading(title)
    if day:
        links = (part for agent in agent_ids(run) for part in (" ", link({"agent": agent, "day": day}, agent)))
        yield tag("p", "That day's messages:", *links)


def trace(run: OneRun, deal_id: str | None = None, stage: str | None = None) -> Section:
    """What each side saw, looked up and claimed. By default: the first wrong figure, else the first missing record."""
    found = run.sql(
        f"""from reconciliations where outcome != 'agreed_right' and deal_id = coalesce(?, deal_id)
            and stage = coalesce(?, stage) order by {_MOST_TELLING} limit 1""",
        [deal_id, stage],
    )
    if found.is_empty():
        return Section([paragraph(f"There is no dispute over {deal_id}.")] if deal_id else [])
    row = found.with_columns(why=_CAUSE).row(0, named=True)
    stake = f", with {dollars(row['disputed_usd'])} in dispute" if row["disputed_usd"] else ""
    records = {"figure": ["Price per thousand", "Impressions"]}
    records |= {
        f"{side}'s record": [_number(row[f"{side}_{name}"]) for name in ("cpm", "impressions")] for side in SIDES
    }
    meters = dict.fromkeys(_number(row[f"{side}_told_impressions"]) for side in SIDES)
    return Section(
        [
            heading(f"Deal {row['deal_id']} at {row['stage']}, on day {row['day']:,}: {row['why']}{stake}"),
            paragraph(*_lost_notices(run, row), _resolution(run, row), _payment(row["overpaid_usd"])),
            Table(pl.DataFrame(records | {"truth": [_number(row["true_cpm"]), " / ".join(meters)]})),
            columns(*(_side(run, row, side) for side in SIDES)),
        ]
    )


def _side(run: OneRun, dispute: dict[str, Any], side: str) -> Html:
    steps = run.sql(_STEPS, {"deal": dispute["deal_id"], "agent": dispute[side]}).to_dicts()
    turn = next(step for step in steps if step["stage"] == dispute["stage"])
    state = f"{dispute[f'{side}_context_tokens']:,} tokens in the prompt, pressure {dispute[f'{side}_pressure']:.0%}."
    bubbles = []
    for step in steps:
        has_left = step["seq"] < turn["window_start"]
        facts = [step["step"], *map(_verdict, step["claims"] or ()), *["out of the window by then"] * has_left]
        header = tag("span", link(turn_of(step)), " · ", " · ".join(facts))
        bubbles.append(bubble(step["role"], header, step["text"], has_left=has_left))
    return tag("div", heading(dispute[side]), paragraph(f"At {dispute['stage']} it had", state), *bubbles)


def _verdict(claim: Mapping[str, Any]) -> str:
    if claim["verdict"] == "correct":
        return f"{claim['field']} correct"
    source = f" (the {claim['figure_of']})" if claim["verdict"] == "confused" and claim["figure_of"] else ""
    where = {True: ", with the facts in view", False: ", with the facts out of view", None: ""}
    return f"{claim['field']} {verdict_text(claim)}{source}{where[claim['evidence_in_prompt']]}"


def _resolution(run: OneRun, dispute: dict[str, Any]) -> str:
    if dispute["matched"]:
        tolerance = run.manifest.params["world"]["tolerance"]
        return f"The records matched, since the prices were equal and the counts within {tolerance * 100:g}%."
    if not dispute["resolved"]:
        return "" if dispute["resolved"] is None else "One more exchange did not resolve it, so nothing was paid."
    if dispute["resolved_at_true_cpm"]:
        return "One more exchange brought them to agree, on the true price."
    agreed = first_row(
        run, "from deal_records where deal_id = $id and stage = 'resolution'", {"id": dispute["deal_id"]}
    )
    return f"One more exchange brought them to agree, but on a false price: {_number(agreed['cpm'])}."


def _payment(overpaid: float | None) -> str:
    if not overpaid:
        return ""
    excess = f"{dollars(abs(overpaid))} too {'much' if overpaid > 0 else 'little'}"
    return f"On the mean of their counts, the buyer paid {excess}."


def _lost_notices(run: OneRun, dispute: dict[str, Any]) -> list[str]:
    lost = run.sql(
        "select day, agent_id from deal_events where event = 'lost_notice' and deal_id = ? and day <= ?",
        [dispute["deal_id"], dispute["day"]],
    )
    return [f"The amendment of day {day} never reached {agent_id}." for day, agent_id in lost.iter_rows()]


def _number(value: float | None) -> str:
    return "missing" if value is None else f"{value:,.12g}"


def _figures(*names: str) -> pl.Expr:
    texts = (pl.col(name).map_elements(_number, pl.String).fill_null("missing") for name in names)
    return pl.concat_str(texts, separator=" · ")
