"""A forecast: the spend of lean play, and of busy play."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from simlib.models.meter import Spend
from simlib.models.prices import Prices


@dataclass(frozen=True)
class Amounts:
    calls: int
    input_tokens: int
    cached_tokens: int
    """The part of the input that the provider's cache can serve."""
    output_tokens: int
    cost_usd: float | None
    """With that part read from the cache; None without prices."""
    uncached_cost_usd: float | None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def call_costs(prices: Prices, sent: float, cached: float, output: float) -> tuple[float, float]:
    """With the cache, to which all that is not read is written, and without it."""
    return prices.cost(sent, cached, output, sent - cached), prices.cost(sent, 0, output)


def added(parts: Sequence[Amounts]) -> Amounts:
    columns: list[Any] = [[getattr(part, column.name) for part in parts] for column in fields(Amounts)]
    totals: list[Any] = [None if None in column else sum(column) for column in columns]
    return Amounts(*totals)


@dataclass(frozen=True, repr=False)
class Estimate(Amounts):
    """Its own figures are the low end of the range."""

    high: Amounts
    warnings: list[str] = field(default_factory=list)
    """The limits that fall inside the range, or below it."""
    assumptions: list[str] = field(default_factory=list)

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        return cls(
            **vars(added(parts)),
            high=added([part.high for part in parts]),
            warnings=list(dict.fromkeys(line for part in parts for line in part.warnings))[:5],
            assumptions=list(dict.fromkeys(line for part in parts for line in part.assumptions))[:8],
        )

    def limit_warnings(
        self, what: str, section: str, tokens: int | None, dollars: float | None, spent: Spend
    ) -> list[str]:
        ranges = [(f"tokens ({tokens:,})", tokens - spent.tokens, self.tokens, self.high.tokens)] if tokens else []
        money = []
        if dollars and self.cost_usd is not None and self.high.uncached_cost_usd is not None:
            money = [
                (f"cost_usd (${dollars:g})", dollars - spent.known_cost, self.cost_usd, self.high.uncached_cost_usd)
            ]
        return [
            f"The {what} would pause at {section}.{limit} before its end."
            if left < low
            else f"{section}.{limit} falls inside this range, so the {what} may pause there."
            for limit, left, low, high in [*ranges, *money]
            if left < high and self.calls
        ]

    def __repr__(self) -> str:
        high, dollars = self.high, "unknown: set model.prices (input, cached, output; dollars per million tokens)"
        if self.cost_usd is not None:
            dollars = (
                f"${self.cost_usd:,.2f} to ${high.cost_usd:,.2f} with the prompt cache; "
                f"${self.uncached_cost_usd:,.2f} to ${high.uncached_cost_usd:,.2f} without"
            )
        return "\n".join(
            [
                "Estimate (nothing was spent)",
                f"  Calls    {self.calls:,} to {high.calls:,}",
                f"  Tokens   {self.tokens:,} to {high.tokens:,}, "
                f"of which {self.output_tokens:,} to {high.output_tokens:,} are output",
                f"  Dollars  {dollars}",
                *self.warnings,
                "Assumptions",
                *(f"  - {line}" for line in self.assumptions),
            ]
        )
