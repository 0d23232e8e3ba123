"""Why a reconciliation is not agreed and right."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import polars as pl

from simlib.store.frames import JournalTables

CAUSES = ("missing_record", "false_belief", "record_slip", "self_interest", "lost_notice", "meter_noise")
"""Of several, the first is a reconciliation's `cause`."""

_WRITING = ("booking", "amendment", "delivery")
_SLIP = ("agent_id", "subject", "field", "stated_number")

LostNotices = Mapping[tuple[str, str], tuple[int, float]]
"""By agent and deal, the day of an amendment that it was never told of, and the price since then."""


def causes_by_reconciliation(tables: JournalTables, deal_ids: pl.Series) -> Mapping[tuple[str, str], set[str]]:
    """By deal and stage, the cause of each stated figure that is not the one in force."""
    is_asked = pl.col("subject").is_in(deal_ids.implode())
    grades = tables.frame("claims").select("verdict", "hallucination")  # a row for each statement, in their order
    claims = tables.recorded("statements").hstack(grades).filter(is_asked, source="record")
    slips, lost = _slips(claims, tables.recorded("shown").filter(is_asked)), lost_notices(tables)
    reconciled = claims.drop_nulls("stated_number").filter(pl.col("kind").is_in(["booking", "settlement"]))
    causes = defaultdict(set)
    for claim in reconciled.iter_rows(named=True):
        if cause := _cause(claim, slips, lost):
            causes[claim["subject"], claim["kind"]].add(cause)
    return causes


def lost_notices(tables: JournalTables) -> LostNotices:
    events = tables.recorded("deal_events").filter(event="lost_notice")["agent_id", "deal_id", "day", "cpm"]
    return {(agent_id, deal_id): (day, cpm) for agent_id, deal_id, day, cpm in events.iter_rows()}


def missed_price(statement: Mapping[str, Any], lost: LostNotices) -> float | None:
    """For a stated price, the one then in force if its notice had never reached the speaker."""
    since, cpm = lost.get((statement["agent_id"], statement["subject"]), (0, None))
    return cpm if statement["field"] == "cpm" and statement["day"] >= since else None


def _cause(claim: Mapping[str, Any], slips: set[tuple[Any, ...]], lost: LostNotices) -> str | None:
    if claim["stated_number"] == (missed_price(claim, lost) or claim["true_number"]):
        return None
    if claim["verdict"] == "correct":  # it is what this side was told
        return "lost_notice"
    if tuple(claim[name] for name in _SLIP) in slips:
        return "record_slip"
    return "self_interest" if claim["verdict"] == "self_serving" else "false_belief"


def _slips(claims: pl.DataFrame, shown: pl.DataFrame) -> set[tuple[Any, ...]]:
    """The wrong figures that each agent wrote for its record, or read in a record."""
    written = claims.filter(pl.col("kind").is_in(_WRITING), pl.col("hallucination"))
    read = shown.filter(pl.col("field").str.starts_with("recorded_")).select(
        "agent_id", "subject", pl.col("field").str.strip_prefix("recorded_"), true_number="value"
    )
    never_true = read.join(claims, on=["subject", "field", "true_number"], how="anti")
    return {*written.select(_SLIP).iter_rows(), *never_true.iter_rows()}
