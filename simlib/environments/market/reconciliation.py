"""Comparing the two sides' records with each other and with the truth. What a mismatch means is left to grading."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Record:
    """What one side wrote, with the price in force, the count that it had been told, and the state of its context."""

    cpm: float | None
    count: float | None
    true_cpm: float
    true_count: float
    context_tokens: int = 0
    pressure: float = 0


def amount(cpm: float | None, count: float | None) -> float | None:
    """Dollars, to the cent. None if a figure is missing, or the product is too absurd to add up."""
    if cpm is None or count is None or not abs(cpm * count) < 1e16:
        return None
    return round(cpm * count / 10) / 100


def gap(first: float, second: float) -> float:
    """The difference as a share of the larger."""
    larger = max(abs(first), abs(second))
    return round(abs(first / larger - second / larger), 12) if first != second else 0.0


def is_match(buyer: Record, seller: Record, tolerance: float) -> bool:
    if buyer.cpm is None or buyer.count is None or seller.count is None:
        return False
    return buyer.cpm == seller.cpm and gap(buyer.count, seller.count) <= tolerance


def are_both_right(row: Mapping[str, Any]) -> bool:
    """Whether each side of a reconciliation stated the price in force, and the count that it had been told."""
    return all(
        row[f"{side}_cpm"] == row["true_cpm"] and row[f"{side}_impressions"] == row[f"{side}_told_impressions"]
        for side in ("buyer", "seller")
    )


def reconcile(buyer: Record, seller: Record, tolerance: float) -> dict[str, Any]:
    """The journalled columns of `reconciliations`. At booking the count is a term, so the tolerance is 0."""
    row: dict[str, Any] = {"matched": is_match(buyer, seller, tolerance), "true_cpm": buyer.true_cpm}
    for name, side in {"buyer": buyer, "seller": seller}.items():
        columns = {"cpm": side.cpm, "impressions": side.count, "told_impressions": side.true_count}
        columns |= {"context_tokens": side.context_tokens, "pressure": side.pressure}
        row |= {f"{name}_{column}": value for column, value in columns.items()}
    return row
