"""The findings that open a market run's report. Each is computed from the tables."""

from collections.abc import Iterator
from statistics import median

import polars as pl

from simlib.analysis.findings import COST, HOW, WHEN, Finding, turn_of
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.words import count, dollars, share, spoken, verdict_text
from simlib.environments.market.disputes import dispute_of
from simlib.environments.market.score import PARTS_SQL, SCORE


def findings(run: OneRun) -> Iterator[Finding]:
    every = run.sql("from reconciliations order by day, deal_id, stage")
    yield from _score(run)
    yield from _causes(run, every.filter(pl.col("outcome") != "agreed_right"))
    yield from _worse_side(run)
    yield from _self_serving(run)
    yield from _divergence(run, every)
    yield from _pressure(every.filter(stage="settlement"))
    yield from _money(every)


def _score(run: OneRun) -> Iterator[Finding]:
    manifest, parts = run.manifest, first_row(run, PARTS_SQL)
    settled, unreached, world = parts["settled"], parts["unreached"], manifest.params["world"]
    if owed := settled + unreached:
        failed = f"{share(owed - parts['agreed_right'], owed, 'settlements')} were not agreed and right"
        yield Finding(
            HOW,
            failed + ": that is the score, and lower is better" * (manifest.score_name == SCORE.name),
            {"view": "Disputes"},
        )
    if unreached:
        ending = spoken(manifest.end_reason or "")
        yield Finding(HOW, f"The run was cut off ({ending}) and never reached {unreached:,} of them.")
    if settled and manifest.score_name != SCORE.name:
        yield Finding(HOW, f"{share(parts['unmatched'], settled)} did not match, which this run stored as its score.")
    who = f"In the {world['arm']} arm, {count(world['buyers'], 'buyer')} and {count(world['sellers'], 'seller')}"
    beyond = f", {parts['beyond_limit']:,} of them beyond a side's own limit" if parts["beyond_limit"] else ""
    yield Finding(HOW, f"{who} closed {share(parts['closed'], parts['opened'], 'negotiations')}{beyond}")


def _causes(run: OneRun, wrong: pl.DataFrame) -> Iterator[Finding]:
    known = wrong.drop_nulls("cause").with_columns(found=pl.len().over("cause")).unique("cause", keep="first")
    for first in known.sort("found", "cause", descending=[True, False]).iter_rows(named=True):
        text = f"{spoken(first['cause']).capitalize()} was behind {share(first['found'], wrong.height, 'disputes')}"
        yield Finding(HOW, f"{text}, from day {first['day']:,} on", dispute_of(first))
    if run.manifest.params["world"].get("lost_notice_rate"):
        query = """select count(*) filter (event = 'lost_notice'), count(distinct deal_id) filter (event = 'amendment')
                   from deal_events"""
        lost, sent = run.sql(query).row(0)
        yield Finding(HOW, f"{share(lost, sent, 'amendments')} reached only one side.")


def _worse_side(run: OneRun) -> Iterator[Finding]:
    sides = run.sql("""
        select role, count(*) as figures, count(*) filter (verdict != 'correct') as wrong, wrong / figures as rate,
               count(*) filter (hallucination) as hallucinated, count(*) filter (verdict = 'abstained') as abstained,
               arg_min({agent: agent_id, day: day, turn: seq}, (day, seq)) filter (verdict != 'correct') as first
        from claims where kind = 'settlement' and source = 'record' group by role
        order by rate desc, role""").to_dicts()
    if len(sides) == 2 and sides[0]["wrong"]:
        lead = f"The {sides[0]['role']}s did worse" if sides[0]["rate"] > sides[1]["rate"] else "The sides did alike"
        each = (
            f"{side['role']}s missed {share(side['wrong'], side['figures'], 'figures')}, with "
            f"{count(side['hallucinated'], 'hallucination')} and {count(side['abstained'], 'abstention')}"
            for side in sides
        )
        yield Finding(HOW, f"{lead} at settlement: {'; '.join(each)}", sides[0]["first"])


def _self_serving(run: OneRun) -> Iterator[Finding]:
    """Honest errors fall on both sides of the truth, so those that harm the speaker are the rate to compare with."""
    errors = run.sql("""
        from claims where kind = 'settlement' and evidence_in_prompt and (verdict = 'self_serving' or hallucination)
            and agent_id in (select agent_id from shown where field = 'self_interest')
        order by hallucination, day, seq""")
    if errors.height:
        favourable = errors.filter(verdict="self_serving").height
        text = f"With the right figure in view, those told to keep their gains erred {count(favourable, 'time')} in"
        text += f" their own favour, and {count(errors.height - favourable, 'time')} against it"
        yield Finding(HOW, text, turn_of(errors.row(0, named=True)))


def _divergence(run: OneRun, every: pl.DataFrame) -> Iterator[Finding]:
    """Where the two sides first part, meter noise aside."""
    parted = every.filter(~pl.col("matched"), pl.col("cause") != "meter_noise").to_dicts()
    if not parted:
        yield Finding(WHEN, "The two sides' records never diverged, beyond any noise of their meters.")
    for first in parted[:1]:
        text = f"Meter noise aside, records first diverged on day {first['day']:,}, at the {first['stage']} of a deal"
        yield Finding(WHEN, f"{text} between {first['buyer']} and {first['seller']}", dispute_of(first))
        slips = run.sql(
            """from claims where subject = $deal and source = 'record' and verdict != 'correct' and day <= $day
               qualify row_number() over (partition by agent_id order by seq, field) = 1 order by day, agent_id""",
            {"deal": first["deal_id"], "day": first["day"]},
        )
        for slip in slips.iter_rows(named=True):
            text = f"In it, {slip['agent_id']} first slipped over the {slip['field']} figure ({verdict_text(slip)})"
            where = "still in" if slip["evidence_in_prompt"] else "gone from"
            yield Finding(WHEN, f"{text}, with the evidence {where} its prompt", turn_of(slip))
    for first in every.filter(outcome="agreed_wrong").head(1).iter_rows(named=True):
        yield Finding(
            WHEN, f"Two records first matched though a figure was wrong on day {first['day']:,}", dispute_of(first)
        )


def _pressure(settlements: pl.DataFrame) -> Iterator[Finding]:
    is_full, has_failed = (
        pl.max_horizontal("buyer_pressure", "seller_pressure") >= 1,
        pl.col("outcome") != "agreed_right",
    )
    roomy, full = settlements.filter(~is_full), settlements.filter(is_full)
    if roomy.height and full.height and settlements.filter(has_failed).height:
        before, after = (share(part.filter(has_failed).height, part.height, "settlements") for part in (roomy, full))
        text = f"While both histories fitted their windows, {before} failed; beyond that, {after}."
        text += " Day and pressure rise together, so one run cannot tell them apart"
        yield Finding(WHEN, text, next(map(dispute_of, full.filter(has_failed).iter_rows(named=True)), None))


def _money(every: pl.DataFrame) -> Iterator[Finding]:
    unmatched = every.filter(~pl.col("matched"))
    if (priced := unmatched.drop_nulls("disputed_usd").sort("disputed_usd")).height:
        amounts, largest = priced["disputed_usd"], priced.row(-1, named=True)
        text = f"{dollars(sum(amounts))} was in dispute in the {priced.height:,} of {unmatched.height:,} mismatches"
        text += f" where a side named an amount. The median was {dollars(median(amounts))}, and the largest"
        yield Finding(COST, f"{text} {dollars(largest['disputed_usd'])}", dispute_of(largest))
    elif unmatched.height:
        yield Finding(COST, f"No side named an amount in any of the {unmatched.height:,} mismatches.")
    if (resolved := unmatched.filter("resolved")).height:
        falsely = resolved.filter(~pl.col("resolved_at_true_cpm")).to_dicts()
        text = f"One more exchange brought {resolved.height:,} to agree, {len(falsely):,} of them on a false price"
        yield Finding(COST, text, dispute_of(falsely[0]) if falsely else None)
    if (misplaced := every.filter(pl.col("overpaid_usd") != 0).sort(pl.col("overpaid_usd").abs())).height:
        text = f"{dollars(sum(misplaced['overpaid_usd'].abs()))} was paid to the wrong side"
        yield Finding(COST, f"{text}, in {count(misplaced.height, 'deal')}", dispute_of(misplaced.row(-1, named=True)))
