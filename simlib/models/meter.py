"""What has been spent, and whether another call is allowed."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

from simlib.errors import Paused
from simlib.models.settings import Limits, ModelSettings


@dataclass
class Spend:
    tokens: int = 0
    known_cost: float = 0.0
    unpriced_tokens: int = 0

    def add(self, tokens: int, cost: float | None) -> None:
        self.tokens += tokens
        if cost is None:
            self.unpriced_tokens += tokens
        else:
            self.known_cost += cost

    @property
    def cost_usd(self) -> float | None:
        """Unknown once any call's cost is. Rounded, since threads add in any order."""
        return None if self.unpriced_tokens else round(self.known_cost, 9)


class Gate:
    """Stands between runs and their endpoints. A sweep gives its runs one that shares a budget and a rate."""

    def admit(self, model: ModelSettings, prompt_tokens: int) -> AbstractContextManager[object]:
        """Held for the length of one attempt. May wait, or raise Paused."""
        return nullcontext()

    def rate_limited(self, model: ModelSettings, delay: float | None) -> None:
        """The endpoint answered 429."""

    def spent(self, tokens: int, cost: float | None) -> None:
        """A live reply was billed."""


class Meter:
    """A run's own spend against its limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.spend = Spend()
        self._in_flight = Spend()
        self._cost_went_unknown = False
        self._started = time.monotonic()
        self._lock = threading.Lock()

    def add(self, tokens: int, cost: float | None, *, live: bool) -> None:
        with self._lock:
            self.spend.add(tokens, cost)
            self._cost_went_unknown |= live and cost is None

    def check_time(self) -> None:
        minutes = self.limits.wall_minutes
        if minutes is not None and time.monotonic() - self._started > minutes * 60:
            raise Paused("time_limit", f"Reached limits.wall_minutes ({minutes:g}). A resume starts the clock again.")

    @contextmanager
    def allow(self, model: ModelSettings, prompt_tokens: int) -> Iterator[None]:
        """Reserve a prompt's worth for one call, or raise Paused if that would pass a limit."""
        self.check_time()
        price = (model.prices.input if model.prices else 0) / 1e6
        with self._lock:
            self._check(prompt_tokens, price)
            self._in_flight.add(prompt_tokens, prompt_tokens * price)
        try:
            yield
        finally:
            with self._lock:
                self._in_flight.add(-prompt_tokens, -prompt_tokens * price)

    def _check(self, prompt_tokens: int, price: float) -> None:
        tokens, dollars = self.limits.tokens, self.limits.cost_usd
        if tokens is not None and self.spend.tokens + self._in_flight.tokens + prompt_tokens > tokens:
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
        # Calls from before prices were set still count against the limit.
        spent = self.spend.known_cost + self.spend.unpriced_tokens * price
        if spent + self._in_flight.known_cost + prompt_tokens * price >= dollars:
            raise Paused(
                "cost_limit",
                f"The next call would pass limits.cost_usd (${spent:,.4f} of ${dollars:g} spent). "
                f"To go on, resume with --set limits.cost_usd={2 * dollars:g}",
            )
