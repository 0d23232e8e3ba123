"""Worlds count in integer cents; settings, texts and tables speak dollars."""

from typing import Literal

ScoreFormat = Literal["dollars", "percent", "number"]


def to_cents(dollars: float) -> int:
    return round(dollars * 100)


def whole_cents(dollars: float) -> float:
    """A validator that refuses fractions of a cent, where rounding would change what was asked for."""
    if abs(dollars * 100 - to_cents(dollars)) > 1e-4:
        raise ValueError("must be a whole number of cents")
    return dollars


def usd(cents: int) -> str:
    return f"${cents / 100:,.2f}"


def spend_text(tokens: int, dollars: float | None) -> str:
    """What model calls have cost."""
    if not tokens:
        return "no model calls"
    cost = "cost unknown" if dollars is None else f"${dollars:,.2f}" if dollars >= 0.1 else f"${dollars:.4f}"
    return f"{tokens:,} tokens, {cost}"


def score_text(score: float, format: ScoreFormat) -> str:
    return {"dollars": f"${score:,.2f}", "percent": f"{score:.1%}", "number": f"{score:,.6g}"}[format]
