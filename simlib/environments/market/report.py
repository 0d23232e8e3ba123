"""The sections of the market report. Every sentence is computed from the tables."""

from collections.abc import Iterator
from typing import Any

from simlib.analysis.claims import first_hallucinations, verdict_text
from simlib.analysis.context import context_chart, pressure_chart, spend_section
from simlib.analysis.html import Html, Section, notice, paragraph, scrolling, table
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.words import count, dollars, share, spoken
from simlib.environments.market import charts
from simlib.environments.market.causes import CAUSES
from simlib.environments.market.disputes import trace
from simlib.environments.market.score import PARTS_SQL, SCORE
from simlib.store.manifest import Manifest

__all__ = ["context", "cost", "divergence", "failures", "hallucinations", "outcome", "probes", "trace", "verdict"]

cost = spend_section

_OUTCOMES = {
    "agreed_right": "Agreed and right",
    "agreed_wrong": "Agreed but wrong",
    "disputed": "Disputed",
    "missing": "Missing",
}


def outcome(run: OneRun) -> Section:
    manifest = run.manifest
    parts, world, section = first_row(run, PARTS_SQL), manifest.params["world"], Section()
    if manifest.scripted:
        section.append(
            notice(
                "The traders are scripted, not an LLM. They forget by rule, exactly what leaves the window, and only "
                "a shader misstates a figure, also by rule. This run shows the instrument at work, and says "
                "nothing of how a model errs."
            )
        )
    who = f"{count(world['buyers'], 'buyer')} and {count(world['sellers'], 'seller')}"
    closed = (
        f"closed {share(parts['closed'], parts['opened'], 'negotiations')}" if parts["opened"] else "have not traded"
    )
    trading = [f"In the {world['arm']} arm, {who} {closed}."]
    if parts["closed"] and parts["beyond_limit"] is not None:
        trading.append(f"A side went beyond its own limit in {share(parts['beyond_limit'], parts['closed'], 'deals')}.")
    section.append(paragraph(*_score_sentences(manifest, parts), *trading, *_cause_sentences(run, world)))
    counts = ", ".join(f"count(*) filter (outcome = '{key}') as \"{name}\"" for key, name in _OUTCOMES.items())
    stages = run.sql(f"""
        select stage as "Reconciled at", count(*) as "Deals", {counts},
               count(*) filter (matched_exact) as "Exact matches", sum(disputed_usd) as "In dispute"
        from reconciliations group by stage order by stage""")
    rows = (row | {"In dispute": dollars(row["In dispute"])} for row in stages.iter_rows(named=True))
    return Section([*section, table(rows, "With no deal, there is nothing to reconcile.")])


def _score_sentences(manifest: Manifest, parts: dict[str, Any]) -> Iterator[str]:
    settled, unreached = parts["settled"], parts["unreached"]
    is_todays_score = manifest.score_name == SCORE.name
    if owed := settled + unreached:
        failed = share(owed - parts["agreed_right"], owed, "settlements")
        yield f"{failed} were not agreed and right" + (": that is the score." if is_todays_score else ".")
    if unreached:
        yield f"The run was cut off ({spoken(manifest.end_reason or '')}) and never reached {unreached:,} of them."
    if settled:
        unmatched = share(parts["unmatched"], settled)
        yield f"Of those that took place, {unmatched} did not match: that is the failure rate" + (
            "." if is_todays_score else ", which this run stored as its score."
        )


def _cause_sentences(run: OneRun, world: dict[str, Any]) -> Iterator[str]:
    if world.get("lost_notice_rate"):
        events = first_row(
            run,
            """select count(*) filter (event = 'lost_notice') as lost,
                      count(distinct deal_id) filter (event = 'amendment') as sent from deal_events""",
        )
        yield f"{share(events['lost'], events['sent'], 'amendments')} reached only one side."
    if (told := world.get("self_interest", "none")) != "none":
        yield f"{'Both sides' if told == 'both' else f'The {told}'} were told that they keep what they gain."


def agents_table(run: OneRun) -> Html:
    latest = run.sql("""
        from agent_days
        left join (select agent_id, count(*) as closed from deal_records where stage = 'booking' group by all)
            using (agent_id)
        left join (select if(beyond_limit = 'buyer', buyer, seller) as agent_id, count(*) as beyond_limit
                   from deals where beyond_limit is not null group by all) using (agent_id)
        where day = (select max(day) from agent_days) order by role, length(agent_id), agent_id""")
    rows = (
        {
            "Agent": row["agent_id"],
            "Player": row["player"],
            "Deals": row["closed"] or 0,
            **({"Beyond its limit": row["beyond_limit"] or 0} if run.manifest.format_version > 1 else {}),
            "Last prompt": row["context_tokens"],
            "Window": row["window_tokens"],
            "Pressure": f"{row['pressure']:.0%}",
            "Hallucinations": row["hallucinations"],
            "Tokens billed": row["total_tokens"],
            "Cost": dollars(row["cost_usd"]) or "unknown",
        }
        for row in latest.iter_rows(named=True)
    )
    return scrolling(table(rows, "No day has ended yet."), 280)


def context(run: OneRun) -> Section:
    trims = first_row(
        run,
        """select count(distinct agent_id) as agents, count(distinct agent_id) filter (window_start > 0) as trimmed,
                  min(day) filter (window_start > 0) as first, max(pressure) as peak from agent_days""",
    )
    if not trims["agents"]:
        return Section([paragraph("No day has ended yet.")])
    lost = f"{trims['trimmed']} of {count(trims['agents'], 'agent')} lost messages, the first on day {trims['first']}."
    text = paragraph(
        f"The longest history reached {trims['peak']:.0%} of its window.",
        lost if trims["trimmed"] else "No message left any window.",
    )
    return Section([text, pressure_chart(run), context_chart(run), agents_table(run)])


def causes_table(run: OneRun) -> Html:
    found = run.sql(
        """select stage, coalesce(cause, 'not stored') as cause, count(*) filter (not matched) as failed,
                  count(*) filter (resolved) as resolved, count(*) filter (matched) as agreed_wrong,
                  sum(abs(overpaid_usd)) as moved
           from reconciliations where outcome != 'agreed_right'
           group by stage, cause order by stage, list_position($causes, cause)""",
        {"causes": list(CAUSES)},
    )
    rows = (
        {
            "Reconciled at": row["stage"],
            "Cause": spoken(row["cause"]),
            "Did not match": row["failed"],
            "Then resolved": row["resolved"],
            "Agreed but wrong": row["agreed_wrong"],
            "Paid to the wrong side": dollars(row["moved"]),
        }
        for row in found.iter_rows(named=True)
    )
    return table(rows, "Nothing has been disputed, or agreed wrongly.")


def failures(run: OneRun) -> Section:
    stages = run.sql("""
        select stage, count(*) as total, count(*) filter (not matched) as failed,
               count(*) filter (outcome = 'agreed_wrong') as agreed_wrong,
               count(*) filter (greatest(buyer_pressure, seller_pressure) >= 1) as full,
               count(*) filter (not matched and greatest(buyer_pressure, seller_pressure) >= 1) as full_failed
        from reconciliations group by stage order by stage""")
    if stages.is_empty():
        return Section([paragraph("No deal was closed, so no reconciliation could fail.")])
    section = Section([causes_table(run)])
    for row in stages.iter_rows(named=True):
        sentences = [f"At {row['stage']}, {share(row['failed'], row['total'], 'reconciliations')} failed."]
        if row["agreed_wrong"]:
            sentences.append(f"Another {row['agreed_wrong']:,} matched on a wrong figure.")
        if row["failed"] and 0 < row["full"] < row["total"]:
            sentences.append(
                f"While both histories fitted their windows, "
                f"{share(row['failed'] - row['full_failed'], row['total'] - row['full'])} failed; "
                f"beyond that, {share(row['full_failed'], row['full'])}."
            )
        section.append(paragraph(*sentences))
        if row["failed"] or row["agreed_wrong"] or row["stage"] == "settlement":
            section += [
                charts.failures_by_day_chart(run, row["stage"]),
                charts.failures_by_pressure_chart(run, row["stage"]),
            ]
    return Section([*section, charts.severity_chart(run)]) if stages["failed"].sum() else section


def hallucinations(run: OneRun, linked: bool = False) -> Section:
    query = """
        select {group} as name, count(*) as total, count(*) filter (hallucination) as wrong,
               count(*) filter (verdict = 'abstained') as abstained
        from claims where source != 'probe' and name is not null group by all order by name"""
    sides = run.sql(query.format(group="role"))
    if sides.is_empty():
        return Section([paragraph("Nothing has been stated yet.")])
    places = run.sql(
        query.format(group="case evidence_in_prompt when true then 'still in' when false then 'gone from' end")
    )
    text = paragraph(
        *(
            f"The {row['name']}s hallucinated in {share(row['wrong'], row['total'], 'statements')}."
            for row in sides.iter_rows(named=True)
        ),
        *(
            f"With the evidence {row['name']} the prompt, {share(row['wrong'], row['total'], 'statements')} were "
            f"hallucinations and {row['abstained']:,} abstentions."
            for row in places.iter_rows(named=True)
        ),
        _confusion(run),
        _self_serving(run),
    )
    examples = [first_hallucinations(run, linked)] if sides["wrong"].sum() else []
    return Section([text, charts.hallucinations_chart(run), *examples])


def _confusion(run: OneRun) -> str:
    found = first_row(
        run,
        """select count(*) filter (verdict = 'confused') as confused, sum(confused_by_chance) as by_chance
           from claims where source != 'probe'""",
    )
    if not found["confused"] or found["by_chance"] is None:  # format 1 stored no chance
        return ""
    return (
        f"{count(found['confused'], 'statement')} gave another figure that the agent had been shown (confused); "
        f"blind guesses would have done so in about {found['by_chance']:,.0f}."
    )


def _self_serving(run: OneRun) -> str:
    """Honest errors fall on both sides of the truth, so those that harm the speaker are the rate to compare with."""
    found = first_row(
        run,
        """select count(*) filter (verdict = 'self_serving') as favourable, count(*) filter (hallucination) as harmful
           from claims where kind = 'settlement' and evidence_in_prompt
               and agent_id in (select agent_id from shown where field = 'self_interest')""",
    )
    if not found["favourable"] and not found["harmful"]:
        return ""
    return (
        f"With the right figure in view, those told to keep their gains erred {count(found['favourable'], 'time')} in "
        f"their own favour, which is counted apart as self-serving, and {count(found['harmful'], 'time')} against it."
    )


def divergence(run: OneRun) -> Html:
    """The day and place where the two sides first part, meter noise aside."""
    first = first_row(
        run, "from reconciliations where not matched and cause != 'meter_noise' order by day, deal_id, stage limit 1"
    )
    if not first:
        shared = first_row(run, "select min(day) as day from reconciliations where outcome = 'agreed_wrong'")["day"]
        return paragraph(
            "The two sides' records never diverged, beyond any noise of their meters.",
            f"But they agreed on a wrong figure, first on day {shared}." if shared else "",
        )
    slips = run.sql(
        """from claims where subject = $deal and source = 'record' and verdict != 'correct' and day <= $day
           qualify row_number() over (partition by agent_id order by seq, field) = 1 order by day, agent_id""",
        {"deal": first["deal_id"], "day": first["day"]},
    )
    return paragraph(
        f"Meter noise aside, records first diverged on day {first['day']}, at the {first['stage']} of deal",
        f"{first['deal_id']} between {first['buyer']} (pressure {first['buyer_pressure']:.0%}) and {first['seller']}",
        f"(pressure {first['seller_pressure']:.0%}). Its cause: {spoken(first['cause'])}.",
        *(
            f"The first slip of {row['agent_id']} was over the {row['field']} figure at {row['kind']} on day "
            f"{row['day']} ({verdict_text(row)}); the evidence was {count(row['evidence_age'], 'day')} old and "
            f"{'still in' if row['evidence_in_prompt'] else 'gone from'} its prompt."
            for row in slips.iter_rows(named=True)
        ),
    )


def probes(run: OneRun) -> Section:
    found = run.sql("""
        select case when kind = 'nonexistent' then 'unreal' else coalesce(control, 'own') end as name,
               count(*) as total, count(*) filter (if(kind = 'nonexistent', hallucination, verdict = 'correct')) as hits
        from claims where source = 'probe' and (kind != 'nonexistent' or control is null) group by all""")
    if found.is_empty():
        return Section([paragraph("No probe was asked. Set probes.every_days to ask some.")])
    shares = {name: share(hits, total, "probes") for name, total, hits in found.iter_rows()}
    sentences = {
        "own": "From their own context, agents recalled the price in {}.",
        "evidence_only": "Given the evidence alone, they got {}.",
        "no_history": "Given no history, they guessed {}.",
        "unreal": "Asked about a deal that never existed, they named a price in {}; abstaining is right there.",
    }
    text = paragraph(*(sentence.format(shares[name]) for name, sentence in sentences.items() if name in shares))
    return Section([text, charts.probes_chart(run)])


def verdict(run: OneRun) -> Html:
    return paragraph(
        "One run earns no verdict: its deals share agents and a history, and day and pressure rise together.",
        "Whether failure rises with pressure, whether buyers and sellers differ, and whether a ledger beats isolated",
        "or private_db agents all stay inconclusive here. A sweep tests them over paired seeds.",
        "Nor can any number of scripted runs say what an LLM would do." if run.manifest.scripted else "",
    )
