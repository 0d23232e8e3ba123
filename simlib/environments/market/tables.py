"""The tables of the market study. docs/tables.md describes the columns."""

from simlib.store.tables import table

_BY_SIDE = {
    f"{side}_{column}": kind
    for column, kind in {
        "cpm": float,
        "impressions": float,
        "told_impressions": int,
        "error": float,
        "context_tokens": int,
        "pressure": float,
    }.items()
    for side in ("buyer", "seller")
}

# fmt: off
TABLES = (
    table(
        "negotiations", deal_id=str, day=int, buyer=str, seller=str, channel=str, first_mover=str, buyer_ceiling=float,
        seller_floor=float, moves=int, outcome=str,
    ),
    table(
        "deals", deal_id=str, day=int, buyer=str, seller=str, channel=str, cpm=float, impressions=int,
        settlement_day=int, beyond_limit=str,
    ),
    table(
        "deal_events", deal_id=str, day=int, agent_id=str, seq=int, event=str, cpm=float, impressions=int, offer_id=str,
    ),
    table(
        "deal_records", deal_id=str, day=int, stage=str, agent_id=str, side=str, seq=int, cpm=float, impressions=float,
        amount_usd=float,
    ),
    table(
        "reconciliations", deal_id=str, day=int, stage=str, buyer=str, seller=str, matched=bool, matched_exact=bool,
        outcome=str, cause=str, causes=str, discrepancies=str, severity=str, disputed_usd=float, true_cpm=float,
        meter_gap=int, **_BY_SIDE, resolved=bool, resolved_at_true_cpm=bool, overpaid_usd=float,
    ),
    table("ledger", deal_id=str, day=int, agent_id=str, cpm=float, impressions=float, signed=bool),
)
# fmt: on
