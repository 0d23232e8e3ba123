"""What has been spent, and whether another call is allowed."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from simlib.core.errors import Paused
from simlib.models.settings import Limits, ModelSettings


class Charge(NamedTuple):
    """What one attempt cost."""

    model: str
    tokens: int
    cost: float | None
    output_tokens: int = 0
    is_presumed: bool = False
    """No bill came, but the endpoint may have done the work."""

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Charge":
        """From a journalled row of `model_calls` or `failed_attempts`."""
        if "total_tokens" not in row:
            return cls(row["model"], row.get("presumed_tokens") or 0, row.get("presumed_cost_usd"), is_presumed=True)
        output = row["total_tokens"] - (row["prompt_tokens"] or row["context_tokens"])
        return cls(row["model"], row["total_tokens"], row["cost_usd"], output)


@dataclass
class Spend:
    tokens: int = 0
    known_cost: float = 0.0
    unpriced_tokens: int = 0
    is_cost_known: bool = True

    def add(self, tokens: int, cost: float | None, is_presumed: bool = False) -> None:
        self.tokens += tokens
        if cost is None:
            self.unpriced_tokens += tokens
            self.is_cost_known &= is_presumed or not tokens
        else:
            self.known_cost += cost

    @property
    def cost_usd(self) -> float | None:
        """Unknown once any reply's cost is. Rounded, since threads add in any order."""
        return round(self.known_cost, 9) if self.is_cost_known else None


class Gate:
    """Stands between runs and their endpoints. A sweep gives its runs one that shares a budget and a rate."""

    def admit(self, model: ModelSettings, prompt_tokens: int) -> AbstractContextManager[object]:
        """Held for the length of one attempt. May wait, or raise Paused."""
        return nullcontext()

    def rate_limited(self, model: ModelSettings, delay: float | None) -> None:
        """The endpoint answered 429."""

    def spent(self, charge: Charge) -> None:
        """A live attempt was billed, or may have been."""


class Meter:
    """Spend against limits. Near a limit calls wait for each other, so that many at once cannot pass it."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.spend = Spend()
        self._dearest: dict[str, tuple[int, float]] = {}
        """By model: the most tokens that a reply has had so far, and the highest cost of a token."""
        self._in_flight: list[tuple[int, float]] = []
        self._cost_went_unknown = False
        self._started = time.monotonic()
        self._changed = threading.Condition()

    def add(self, charge: Charge, *, live: bool) -> None:
        with self._changed:
            self.spend.add(charge.tokens, charge.cost, charge.is_presumed)
            if not charge.is_presumed:
                self._cost_went_unknown |= live and charge.cost is None
                output, rate = self._dearest.get(charge.model, (0, 0.0))
                own_rate = (charge.cost or 0) / max(charge.tokens, 1)
                self._dearest[charge.model] = max(output, charge.output_tokens), max(rate, own_rate)

    def raise_to(self, spend: Spend) -> None:
        """Take in a count that was made elsewhere, where it is higher."""
        with self._changed:
            own = self.spend
            own.tokens, own.known_cost = max(own.tokens, spend.tokens), max(own.known_cost, spend.known_cost)
            own.unpriced_tokens = max(own.unpriced_tokens, spend.unpriced_tokens)
            own.is_cost_known &= spend.is_cost_known

    def presumed(self, model: ModelSettings, prompt_tokens: int, output_tokens: int | None = None) -> Charge:
        """For an attempt that came with no bill. Unless told, it wrote as much as it could or ever has."""
        if output_tokens is None:
            output_tokens = model.output_cap or self._dearest.get(model.name, (0, 0.0))[0]
        tokens, rate, prices = prompt_tokens + output_tokens, self._mean_rate(), model.known_prices
        cost = (
            prices.cost(prompt_tokens, 0, output_tokens, prompt_tokens) if prices else tokens * rate if rate else None
        )
        return Charge(model.name, tokens, cost, output_tokens, is_presumed=True)

    def check_time(self) -> None:
        minutes = self.limits.wall_minutes
        if minutes is not None and time.monotonic() - self._started > minutes * 60:
            raise Paused("time_limit", f"Reached limits.wall_minutes ({minutes:g}). A resume starts the clock again.")

    @contextmanager
    def allow(self, model: ModelSettings, prompt_tokens: int) -> Iterator[None]:
        """Reserve one call's worth, or raise Paused if even its prompt would pass a limit."""
        self.check_time()
        with self._changed:
            self._changed.wait_for(lambda: not self._in_flight or self._has_room(model, prompt_tokens))
            self._check(model, prompt_tokens)
            self._in_flight.append(reserved := self._at_most(model, prompt_tokens))
        try:
            yield
        finally:
            with self._changed:
                self._in_flight.remove(reserved)
                self._changed.notify_all()

    def _at_most(self, model: ModelSettings, prompt_tokens: int) -> tuple[int, float]:
        """Tokens and dollars, if the call is as dear as any so far. The first could cost anything."""
        if model.name not in self._dearest:
            return prompt_tokens + (model.output_cap or 0), float("inf")
        (output, rate), prices = self._dearest[model.name], model.known_prices
        priced = prices.cost(prompt_tokens, 0, output, prompt_tokens) if prices else 0
        return prompt_tokens + output, max(priced, (prompt_tokens + output) * rate)

    def _has_room(self, model: ModelSettings, prompt_tokens: int) -> bool:
        tokens, dollars = map(sum, zip(*self._in_flight, self._at_most(model, prompt_tokens), strict=True))
        limits = self.limits
        fits_tokens = limits.tokens is None or self.spend.tokens + tokens <= limits.tokens
        return fits_tokens and (limits.cost_usd is None or self._dollars_spent(model) + dollars < limits.cost_usd)

    def _mean_rate(self) -> float:
        return self.spend.known_cost / max(self.spend.tokens - self.spend.unpriced_tokens, 1)

    def _input_price(self, model: ModelSettings) -> float:
        return prices.input / 1e6 if (prices := model.known_prices) else self._mean_rate()

    def _dollars_spent(self, model: ModelSettings) -> float:
        """Calls from before prices were set still count against the limit."""
        return self.spend.known_cost + self.spend.unpriced_tokens * self._input_price(model)

    def _check(self, model: ModelSettings, prompt_tokens: int) -> None:
        tokens, dollars = self.limits.tokens, self.limits.cost_usd
        if tokens is not None and self.spend.tokens + prompt_tokens > tokens:
            raise Paused(
                "token_limit",
                f"The next call would pass limits.tokens ({self.spend.tokens:,} of {tokens:,} used). "
                f"To go on, resume with --set limits.tokens={2 * max(tokens, prompt_tokens)}",
            )
        if dollars is None:
            return
        if self._cost_went_unknown:
            raise Paused(
                "cost_unknown",
                "limits.cost_usd cannot be enforced: a reply came with no cost and no usage to price. "
                "Resume with --set limits.cost_usd=null, and rely on limits.tokens.",
            )
        if (spent := self._dollars_spent(model)) + prompt_tokens * self._input_price(model) >= dollars:
            raise Paused(
                "cost_limit",
                f"The next call would pass limits.cost_usd (${spent:,.4f} of ${dollars:g} spent). "
                f"To go on, resume with --set limits.cost_usd={2 * dollars:g}",
            )
