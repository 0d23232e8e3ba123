"""A forecast: the spend of lean play, and of busy play."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from simlib.models.meter import Spend
from simlib.models.prices import Prices
from simlib.models.settings import Limits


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

    def times(self, factor: float) -> "Amounts":
        counts = [self.calls, self.input_tokens, self.cached_tokens, self.output_tokens]
        scaled: list[Any] = [round(count * factor) for count in counts]
        return Amounts(*scaled, *(cost and cost * factor for cost in (self.cost_usd, self.uncached_cost_usd)))


def one_call(prices: Prices | None, sent: int, cached: int, output: int, billed: float | None = None) -> Amounts:
    """All that is not read from the cache is written to it. `billed` is the cost if there are no prices."""
    if prices is None:
        return Amounts(1, sent, cached, output, billed, billed)
    costs = prices.cost(sent, cached, output, sent - cached), prices.cost(sent, 0, output)
    return Amounts(1, sent, cached, output, *costs)


def added(parts: Sequence[Amounts]) -> Amounts:
    columns: list[Any] = [[getattr(part, column.name) for part in parts] for column in fields(Amounts)]
    totals: list[Any] = [None if None in column else sum(column) for column in columns]
    return Amounts(*totals)


@dataclass(frozen=True, repr=False)
class Estimate(Amounts):
    """Its own figures are the low end of the range."""

    high: Amounts
    warnings: list[str]
    """The limits that fall inside the range, or below it."""
    assumptions: list[str]

    @classmethod
    def of(cls, lows: Sequence[Amounts], highs: Sequence[Amounts], assumptions: list[str]) -> Self:
        return cls(**vars(added(lows)), high=added(highs), warnings=[], assumptions=assumptions)

    def against(self, limits: Limits, spent: Spend, what: str = "run", section: str = "limits") -> Self:
        """With a warning for each limit that it may reach."""
        ranges: list[tuple[str, float, float, float]] = []
        if tokens := limits.tokens:
            ranges.append((f"tokens ({tokens:,})", tokens - spent.tokens, self.tokens, self.high.tokens))
        if (dollars := limits.cost_usd) and self.cost_usd is not None and (most := self.high.uncached_cost_usd):
            ranges.append((f"cost_usd (${dollars:g})", dollars - spent.known_cost, self.cost_usd, most))
        warnings = [
            f"The {what} would pause at {section}.{limit} before its end."
            if left < low
            else f"{section}.{limit} falls inside this range, so the {what} may pause there."
            for limit, left, low, high in ranges
            if left < high and self.calls
        ]
        return replace(self, warnings=warnings)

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
