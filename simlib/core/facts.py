"""Text that carries its facts as data, so that a script need not read its wording. The facts are never sent."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self


class Fact(NamedTuple):
    kind: str
    values: Mapping[str, Any]


class Text(str):
    facts: tuple[Fact, ...]

    def __new__(cls, text: str, facts: Iterable[Fact] = ()) -> Self:
        made = super().__new__(cls, text)
        made.facts = tuple(facts)
        return made


def told(text: str, kind: str, /, **values: Any) -> Text:
    return Text(text, [Fact(kind, values)])


def joined(separator: str, parts: Iterable[str]) -> Text:
    """The parts that are not empty, with all their facts."""
    kept = [part for part in parts if part]
    return Text(separator.join(kept), (fact for part in kept for fact in facts_of(part)))


def facts_of(text: object) -> tuple[Fact, ...]:
    return getattr(text, "facts", ())


def every(kind: str, text: object) -> list[Mapping[str, Any]]:
    return [fact.values for fact in facts_of(text) if fact.kind == kind]


def first(kind: str, text: object) -> Mapping[str, Any]:
    """Empty if the text has no such fact."""
    for name, values in facts_of(text):  # a plain loop, since a script asks this of each message at each turn
        if name == kind:
            return values
    return {}
