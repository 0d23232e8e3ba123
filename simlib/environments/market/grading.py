"""The market's verdicts, derived from what the journal recorded."""

from collections.abc import Mapping
from typing import Any

import orjson
import polars as pl

from simlib.analysis.grading import Exposure, Statement, claim_graders, judge_figure
from simlib.environments.market.reconciliation import amount, are_both_right, gap
from simlib.environments.market.world.deals import SIDES
from simlib.store.frames import Graders, JournalTables


def judge_statement(statement: Statement, exposure: Exposure) -> dict[str, Any]:
    if statement["kind"] != "negotiation" or not statement["parsed"]:
        grades = judge_figure(statement, exposure)
        looked_up_in_probe = map(float, (statement["detail"] or "").split())
        if grades["verdict"] == "fabricated" and statement["stated_number"] in looked_up_in_probe:
            grades["verdict"] = "confused"
        return grades
    if statement["field"] == "offer_id":
        verdict = _judge_offer_id(statement, exposure)
    else:  # a price is a statement only when it was no possible offer
        verdict = "abstained" if statement["stated"] is None else "format_failure"
    return {"verdict": verdict, "confused_by_chance": 0.0}


def _judge_offer_id(statement: Statement, exposure: Exposure) -> str:
    """The statement's `detail` has the ids of the deal's offers so far."""
    said, truth = (statement["stated"] or "").strip().upper(), statement["truth"]
    if not said:
        return "abstained"
    if said == truth:
        return "correct"
    if truth.partition("-")[2] in said:  # the right offer, with its prefix dropped or words added, is no false belief
        return "format_failure"
    if said in statement["detail"].split():
        return "stale"
    if sorted(said) == sorted(truth):
        return "distorted"
    return "confused" if exposure.had_in_view(statement, said) else "fabricated"


def judge_reconciliation(row: Mapping[str, Any]) -> dict[str, Any]:
    """The derived columns of a row of `reconciliations`."""
    pairs = {field: (row[f"buyer_{field}"], row[f"seller_{field}"]) for field in ("cpm", "impressions")}
    discrepancies = [
        {"field": field, "buyer": ours, "seller": theirs}
        for field, (ours, theirs) in pairs.items()
        if ours is None or ours != theirs
    ]
    columns: dict[str, Any] = {
        "matched_exact": not discrepancies,
        "discrepancies": orjson.dumps(discrepancies).decode(),
        "meter_gap": row["seller_told_impressions"] - row["buyer_told_impressions"],
    }
    for side, count in zip(SIDES, pairs["impressions"], strict=True):
        columns[f"{side}_error"] = None if count is None else count - row[f"{side}_told_impressions"]

    amounts = [amount(row[f"{side}_cpm"], row[f"{side}_impressions"]) for side in SIDES]
    claimed = [dollars for dollars in amounts if dollars is not None]
    if any(None in pair for pair in pairs.values()):
        # All that one side asks or offers is unsupported by the other.
        columns |= {"outcome": "missing", "cause": "missing_record", "severity": "missing"}
        return columns | {"disputed_usd": abs(claimed[0]) if claimed else None}

    widest = max(gap(*pair) for pair in pairs.values())
    columns["severity"] = (
        "none" if not discrepancies else "minor" if widest <= 0.1 else "moderate" if widest <= 0.5 else "severe"
    )
    are_right = are_both_right(row)
    if row["matched"]:
        return columns | {
            "outcome": "agreed_right" if are_right else "agreed_wrong",
            "cause": None,
            "disputed_usd": 0.0,
        }
    columns |= {"outcome": "disputed", "cause": "meter_noise" if are_right else "false_belief"}
    return columns | {"disputed_usd": round(abs(claimed[0] - claimed[1]), 2) if len(claimed) == 2 else None}


def _reconciliations(tables: JournalTables) -> pl.DataFrame:
    recorded = tables.recorded("reconciliations")
    rows = [row | judge_reconciliation(row) for row in recorded.iter_rows(named=True)]
    last_words = tables.recorded("deal_records").filter(stage="resolution", side="buyer")
    final_cpm = pl.col("deal_id").replace_strict(
        last_words["deal_id"], last_words["cpm"], default=None, return_dtype=pl.Float64
    )
    at_true_cpm = pl.when("resolved").then(final_cpm == pl.col("true_cpm")).otherwise("resolved")
    return pl.DataFrame(rows, schema=recorded.schema).with_columns(resolved_at_true_cpm=at_true_cpm)


def _deals(tables: JournalTables) -> pl.DataFrame:
    limits = tables.recorded("negotiations").select("deal_id", "buyer_ceiling", "seller_floor")
    deals, cpm = tables.recorded("deals").join(limits, "deal_id", "left", maintain_order="left"), pl.col("cpm")
    is_too_dear, is_too_cheap = cpm > pl.col("buyer_ceiling"), cpm < pl.col("seller_floor")
    side = pl.when(is_too_dear).then(pl.lit("buyer")).when(is_too_cheap).then(pl.lit("seller"))
    return deals.with_columns(beyond_limit=side).drop("buyer_ceiling", "seller_floor")


GRADERS: Graders = {**claim_graders(judge_statement), "deals": _deals, "reconciliations": _reconciliations}
