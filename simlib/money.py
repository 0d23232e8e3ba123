"""Worlds count in integer cents; settings, texts and tables speak dollars."""


def to_cents(dollars: float) -> int:
    return round(dollars * 100)


def whole_cents(dollars: float) -> float:
    """A validator that refuses fractions of a cent, where rounding would change what was asked for."""
    if abs(dollars * 100 - to_cents(dollars)) > 1e-4:
        raise ValueError("must be a whole number of cents")
    return dollars


def usd(cents: int) -> str:
    return f"${cents / 100:,.2f}"
