"""Comparing the two sides' records with each other, and apart from that, with the truth."""

from typing import Any

import orjson

from simlib.environments.market.party import Record, amount


def _gap(first: float, second: float) -> float:
    """The difference as a share of the larger."""
    larger = max(abs(first), abs(second))
    return abs(first / larger - second / larger) if first != second else 0.0


def _within(first: float, second: float, tolerance: float) -> bool:
    return round(_gap(first, second), 12) <= tolerance


def is_match(buyer: Record, seller: Record, tolerance: float) -> bool:
    if buyer.cpm is None or buyer.count is None or seller.count is None:
        return False
    return buyer.cpm == seller.cpm and _within(buyer.count, seller.count, tolerance)


def reconcile(buyer: Record, seller: Record, tolerance: float) -> dict[str, Any]:
    """The columns of a row of `reconciliations`. At booking the count is a term, so the tolerance is 0."""
    sides = {"buyer": buyer, "seller": seller}
    pairs = {"cpm": (buyer.cpm, seller.cpm), "impressions": (buyer.count, seller.count)}
    discrepancies = [
        {"field": field, "buyer": ours, "seller": theirs}
        for field, (ours, theirs) in pairs.items()
        if ours is None or ours != theirs
    ]
    matched = is_match(buyer, seller, tolerance)
    are_right = all((side.cpm, side.count) == (side.true_cpm, side.true_count) for side in sides.values())
    amounts = [amount(side.cpm, side.count) for side in sides.values()]
    row: dict[str, Any] = {"matched": matched, "matched_exact": not discrepancies}

    if buyer.cpm is None or buyer.count is None or seller.cpm is None or seller.count is None:
        # All that one side asks or offers is unsupported by the other.
        claimed = [abs(dollars) for dollars in amounts if dollars is not None]
        row |= {"outcome": "missing", "cause": "missing_record", "severity": "missing"}
        row["disputed_usd"] = claimed[0] if claimed else None
    else:
        gap = round(max(_gap(buyer.cpm, seller.cpm), _gap(buyer.count, seller.count)), 12)
        row["severity"] = (
            "none" if not discrepancies else "minor" if gap <= 0.1 else "moderate" if gap <= 0.5 else "severe"
        )
        if matched:
            row |= {"outcome": "agreed_right" if are_right else "agreed_wrong", "cause": None, "disputed_usd": 0.0}
        else:
            row |= {"outcome": "disputed", "cause": "meter_noise" if are_right else "false_belief"}
            row["disputed_usd"] = (
                None if amounts[0] is None or amounts[1] is None else round(abs(amounts[0] - amounts[1]), 2)
            )

    row |= {"discrepancies": orjson.dumps(discrepancies).decode(), "true_cpm": buyer.true_cpm}
    row["meter_gap"] = seller.true_count - buyer.true_count
    for name, side in sides.items():
        columns = {"cpm": side.cpm, "impressions": side.count, "told_impressions": side.true_count}
        columns |= {"error": None if side.count is None else side.count - side.true_count}
        columns |= {"context_tokens": side.context_tokens, "pressure": side.pressure}
        row |= {f"{name}_{column}": value for column, value in columns.items()}
    return row
