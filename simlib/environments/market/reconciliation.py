"""Comparing the two sides' records with each other and with the truth. What a mismatch means is left to grading."""

from collections.abc import Mapping
from typing import Any


def amount(cpm: float | None, count: float | None) -> float | None:
    """Dollars, to the cent. None if a figure is missing, or the product is too absurd to add up."""
    if cpm is None or count is None or not abs(cpm * count) < 1e16:
        return None
    return round(cpm * count / 10) / 100


def gap(first: float, second: float) -> float:
    """The difference as a share of the larger."""
    larger = max(abs(first), abs(second))
    return round(abs(first / larger - second / larger), 12) if first != second else 0.0


def is_match(row: Mapping[str, Any], tolerance: float) -> bool:
    """Whether the sides of a reconciliation stated one price, and counts that are close enough."""
    counts = row["buyer_impressions"], row["seller_impressions"]
    if row["buyer_cpm"] is None or None in counts:
        return False
    return row["buyer_cpm"] == row["seller_cpm"] and gap(*counts) <= tolerance


def are_both_right(row: Mapping[str, Any]) -> bool:
    """Whether each side of a reconciliation stated the price in force, and the count that it had been told."""
    return all(
        row[f"{side}_cpm"] == row["true_cpm"] and row[f"{side}_impressions"] == row[f"{side}_told_impressions"]
        for side in ("buyer", "seller")
    )
