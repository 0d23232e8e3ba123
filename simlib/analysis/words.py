"""Numbers and terms as a report gives them."""

from collections.abc import Mapping
from typing import Any


def dollars(amount: float | None) -> str:
    return "" if amount is None else f"{'-' if amount < 0 else ''}${abs(amount):,.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int, things: str = "") -> str:
    return f"{part:,} of {whole:,} {things}".strip() + (f" ({part / whole:.1%})" if whole else "")


def spoken(name: str) -> str:
    return name.replace("_", " ")


def heading(column: str) -> str:
    """`cost_usd` as "Cost in dollars". A name that has capitals already is left alone."""
    return column if column != column.lower() else spoken(column.replace("_usd", " in dollars")).capitalize()


def verdict_text(claim: Mapping[str, Any]) -> str:
    verdict, chance = spoken(claim["verdict"]), claim["confused_by_chance"]
    return f"{verdict}, as {chance:.0%} of guesses would be" if verdict == "confused" and chance else verdict


def claim_text(claim: Mapping[str, Any]) -> str:
    subject = claim["subject"] if claim["subject"] not in (claim["stated"], claim["agent_id"]) else None
    about = " ".join(filter(None, [subject, spoken(claim["field"] or "")]))
    stated = "no answer" if claim["stated"] is None else f"“{claim['stated'][:80]}”"
    said = f"{claim['agent_id']} gave {stated}" + (f" for {about[:80]}" if about else "")
    shown = "" if claim["last_shown"] is None else f", last shown as {claim['last_shown']:.15g}"
    return f"{said} ({verdict_text(claim)}). The truth: {(claim['truth'] or 'there is no such thing')[:80]}{shown}."
