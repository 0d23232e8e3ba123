"""Numbers as a report's sentences give them."""


def dollars(amount: float | None) -> str:
    return "" if amount is None else f"{'-' if amount < 0 else ''}${abs(amount):,.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int, things: str = "") -> str:
    return f"{part:,} of {whole:,} {things}".strip() + (f" ({part / whole:.1%})" if whole else "")


def spoken(name: str) -> str:
    return name.replace("_", " ")
