"""Disputes: each side's record beside the truth, and one deal traced through both contexts."""

from typing import Any

from simlib.analysis.claims import turn_link, verdict_text
from simlib.analysis.html import Html, columns, heading, link, paragraph, table, tag
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.transcript import bubble
from simlib.analysis.words import count, dollars, spoken
from simlib.environments.market.world.deals import SIDES

PAGE_DISPUTES = 15

_WRONG = "(not matched or outcome = 'agreed_wrong')"
_MOST_TELLING = """cause is not distinct from 'meter_noise', cause is not distinct from 'missing_record', matched,
                   day, deal_id, stage"""


def disputes_table(run: OneRun, search: str = "", page: int = 1) -> Html:
    """Failed reconciliations, and those that agreed on something false. Each links to its trace."""
    matching = f"""from reconciliations where {_WRONG} and contains(lower(replace(
        concat_ws(' ', deal_id, buyer, seller, stage, outcome, cause, causes, severity), '_', ' ')), $search)"""
    which = {"search": spoken(search.strip().lower())}
    total = first_row(run, f"select count(*) as total {matching}", which)["total"]
    if not total:
        return paragraph("No dispute matches." if search else "There has been no dispute.")
    pages = -(-total // PAGE_DISPUTES)
    page = max(min(page, pages), 1)
    found = run.sql(
        f"{matching} order by day, deal_id, stage limit {PAGE_DISPUTES} offset {(page - 1) * PAGE_DISPUTES}", which
    )
    rows = (
        {
            "Day": row["day"],
            "Deal": link(
                row["deal_id"], run=run.run_id, view="Disputes", deal=row["deal_id"], search=search, page=page
            ),
            "Stage": row["stage"],
            "Cause": _cause(row),
            "Severity": row["severity"],
            "Buyer's record": _figures(row["buyer_cpm"], row["buyer_impressions"]),
            "Seller's record": _figures(row["seller_cpm"], row["seller_impressions"]),
            "Truth (buyer's / seller's meter)": _truth(row),
            "In dispute": dollars(row["disputed_usd"]),
        }
        for row in found.iter_rows(named=True)
    )
    return tag("div", paragraph(f"{count(total, 'dispute')}; page {page} of {pages}."), table(rows))


def trace(run: OneRun, deal_id: str | None = None, linked: bool = False) -> Html:
    """What each side saw, wrote and claimed. By default: the first wrong figure, else the first missing record."""
    row = first_row(
        run,
        f"from reconciliations where {_WRONG} and deal_id = coalesce($deal, deal_id) order by {_MOST_TELLING} limit 1",
        {"deal": deal_id},
    )
    if not row:
        return paragraph(f"There is no dispute over {deal_id}." if deal_id else "There is no dispute to trace.")
    stake = "" if row["disputed_usd"] is None else f", with {dollars(row['disputed_usd'])} in dispute"
    resolution = {None: "", True: "One more exchange resolved it.", False: "One more exchange did not resolve it."}
    lead = paragraph(
        f"Deal {row['deal_id']} at {row['stage']}, on day {row['day']}: {_cause(row)}{stake}.",
        resolution[row["resolved"]],
        _payment(row["overpaid_usd"]),
        *_lost_notices(run, row),
    )
    records = (
        {"": name, "Buyer's record": _number(row[f"buyer_{field}"]), "Seller's record": _number(row[f"seller_{field}"])}
        | {"Truth": truth}
        for name, field, truth in (
            ("CPM, dollars", "cpm", _number(row["true_cpm"])),
            ("Impressions", "impressions", _told(row)),
        )
    )
    return tag("div", lead, table(records), columns(*(_side(run, row, side, linked) for side in SIDES)))


def _side(run: OneRun, dispute: dict[str, Any], side: str, linked: bool) -> Html:
    agent = dispute[side]
    steps = run.sql(
        """with steps as (
               select seq, if(event = 'offer', 'offered', 'was told: ' || event) as step, null as stage
               from deal_events where deal_id = $deal and agent_id = $agent
               union all
               select seq, if(stage in ('settlement', 'resolution'), 'claimed at ', 'wrote at ') || stage, stage
               from deal_records where deal_id = $deal and agent_id = $agent),
           verdicts as (
               select seq, list(struct_pack(field, verdict, confused_by_chance) order by field) as claims
               from claims where subject = $deal and agent_id = $agent and source = 'record' group by seq)
           select * from steps join (from messages where agent_id = $agent) using (seq) left join verdicts using (seq)
           order by seq""",
        {"deal": dispute["deal_id"], "agent": agent},
    ).to_dicts()
    turn = next(step for step in steps if step["stage"] == dispute["stage"])
    state = f"{dispute[f'{side}_context_tokens']:,} tokens in the prompt, pressure {dispute[f'{side}_pressure']:.0%}: "
    bubbles = []
    for step in steps:
        has_left = step["seq"] < turn["window_start"]
        verdicts = ", ".join(f"{claim['field']} {verdict_text(claim)}" for claim in step["claims"] or ())
        facts = [f"day {step['day']}", step["step"], verdicts, has_left and "out of the window by then"]
        header = " · ".join(filter(None, facts))
        bubbles.append(bubble(step["role"], header, step["content"] or "", "background:#8882" if has_left else ""))
    where = turn_link(run.run_id, agent, turn["day"], turn["seq"], linked)
    return tag("div", heading(agent), tag("div", state, where, style="font-size:13px"), *bubbles)


def _cause(row: dict[str, Any]) -> str:
    causes = spoken(", ".join((row["causes"] or row["cause"] or "").split()))
    return "agreed but wrong" + (f" ({causes})" if causes else "") if row["matched"] else causes


def _payment(overpaid: float | None) -> str:
    return f"The buyer paid {dollars(abs(overpaid))} too {'much' if overpaid > 0 else 'little'}." if overpaid else ""


def _lost_notices(run: OneRun, dispute: dict[str, Any]) -> list[str]:
    lost = run.sql(
        "select day, agent_id from deal_events where event = 'lost_notice' and deal_id = ? and day <= ?",
        [dispute["deal_id"], dispute["day"]],
    )
    return [f"The amendment of day {day} never reached {agent_id}." for day, agent_id in lost.iter_rows()]


def _number(value: float | None) -> str:
    return "missing" if value is None else f"{value:,.12g}"


def _figures(cpm: float | None, impressions: float | None) -> str:
    return f"CPM {_number(cpm)} · {_number(impressions)}"


def _told(row: dict[str, Any]) -> str:
    return " / ".join(dict.fromkeys(_number(row[f"{side}_told_impressions"]) for side in SIDES))


def _truth(row: dict[str, Any]) -> str:
    return f"CPM {_number(row['true_cpm'])} · {_told(row)}"
