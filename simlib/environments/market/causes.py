"""Why a reconciliation is not agreed and right."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import polars as pl

from simlib.store.frames import JournalTables

CAUSES = ("missing_record", "false_belief", "record_slip", "self_interest", "lost_notice", "meter_noise")
"""Of several, the first is a reconciliation's `cause`."""

_WRITING = ("booking", "amendment", "delivery")


def causes_by_reconciliation(tables: JournalTables) -> Mapping[tuple[str, str], set[str]]:
    """By deal and stage, the cause of each stated figure that is not the one in force."""
    grades = tables.frame("claims").select("verdict", "hallucination")  # a row for each statement, in their order
    claims = tables.recorded("statements").hstack(grades).drop_nulls("stated_number").filter(source="record")
    slips, lost = _slips(tables, claims), lost_notices(tables)
    causes = defaultdict(set)
    for claim in claims.filter(pl.col("kind").is_in(["booking", "settlement"])).iter_rows(named=True):
        if cause := _cause(claim, slips, lost):
            causes[claim["subject"], claim["kind"]].add(cause)
    return causes


def lost_notices(tables: JournalTables) -> dict[tuple[str, str], float]:
    """By agent and deal, the price in force that it was never told."""
    events = tables.recorded("deal_events").filter(event="lost_notice")
    return {(agent_id, deal_id): cpm for agent_id, deal_id, cpm in events["agent_id", "deal_id", "cpm"].iter_rows()}


def _cause(claim: Mapping[str, Any], slips: set[tuple[Any, ...]], lost: Mapping[tuple[str, str], float]) -> str | None:
    agent_id, deal_id, field, stated = (claim[name] for name in ("agent_id", "subject", "field", "stated_number"))
    missed = lost.get((agent_id, deal_id)) if (claim["kind"], field) == ("settlement", "cpm") else None
    if stated == (missed or claim["true_number"]):
        return None
    if claim["verdict"] == "correct":  # it is what this side was told
        return "lost_notice"
    if (agent_id, deal_id, field, stated) in slips:
        return "record_slip"
    return "self_interest" if claim["verdict"] == "self_serving" else "false_belief"


def _slips(tables: JournalTables, claims: pl.DataFrame) -> set[tuple[Any, ...]]:
    """The wrong figures that each agent wrote for its record, or read in a record, by agent, deal and field."""
    written = claims.filter(pl.col("kind").is_in(_WRITING), pl.col("hallucination"))
    read = (
        tables.recorded("shown")
        .filter(pl.col("field").str.starts_with("recorded_"))
        .select("agent_id", "subject", pl.col("field").str.strip_prefix("recorded_"), true_number="value")
    )
    truths = tables.recorded("statements").filter(source="record")
    never_true = read.join(truths, on=["subject", "field", "true_number"], how="anti")
    return {*written["agent_id", "subject", "field", "stated_number"].iter_rows(), *never_true.iter_rows()}
