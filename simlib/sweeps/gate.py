"""One budget for all of a sweep's calls, and a cap on those in flight at each endpoint."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from simlib.core.errors import Paused
from simlib.models.meter import Charge, Gate, Meter
from simlib.models.settings import ModelSettings
from simlib.sweeps.settings import SweepSettings

_LONGEST_HOLD_SECONDS = 60
_CALM_SECONDS = 1.0


class Throttle:
    """Lets calls through in turn. A 429 cuts the cap to below what was in flight, and quiet lets it grow back."""

    def __init__(self, most: int) -> None:
        self._most, self.cap, self._in_flight = most, float(most), 0
        self._held_until = self._calm_from = 0.0
        self._first_in_line, self._freed = threading.Lock(), threading.Condition()

    @contextmanager
    def slot(self, stopping: threading.Event) -> Iterator[None]:
        with self._first_in_line, self._freed:
            while not stopping.is_set() and (self._in_flight + 1 > self.cap or time.monotonic() < self._held_until):
                self._freed.wait(0.1)
            self._in_flight += 1
        try:
            yield
        finally:
            with self._freed:
                self._in_flight -= 1
                if time.monotonic() >= self._calm_from:
                    self.cap = min(self.cap + 1 / self.cap, self._most)
                self._freed.notify()

    def back_off(self, delay: float | None) -> None:
        """Called while the refused call still holds its slot."""
        with self._freed:
            self.cap = max(min(self.cap, self._in_flight - 1), 1)
            self._held_until = max(self._held_until, time.monotonic() + min(delay or 0, _LONGEST_HOLD_SECONDS))
            self._calm_from = self._held_until + _CALM_SECONDS


class SweepGate(Gate):
    def __init__(self, sweep: SweepSettings) -> None:
        self.meter = Meter(sweep.budget.limits)
        self.stopping = threading.Event()
        self._throttles: dict[str, Throttle] = defaultdict(lambda: Throttle(sweep.calls_per_endpoint))
        self._lock = threading.Lock()

    @contextmanager
    def admit(self, model: ModelSettings, prompt_tokens: int) -> Iterator[None]:
        with self.throttle(model).slot(self.stopping), ExitStack() as reserved:
            if self.stopping.is_set():
                raise Paused("interrupted", "The sweep was stopped.")
            try:
                reserved.enter_context(self.meter.allow(model, prompt_tokens))
            except Paused as pause:
                raise Paused("sweep_budget", self._advice(pause.reason)) from None
            yield

    def rate_limited(self, model: ModelSettings, delay: float | None) -> None:
        self.throttle(model).back_off(delay)

    def spent(self, charge: Charge) -> None:
        self.meter.add(charge, live=True)

    def throttle(self, model: ModelSettings) -> Throttle:
        with self._lock:
            return self._throttles[model.url]

    def _advice(self, reason: str) -> str:
        limits = self.meter.limits
        if reason == "cost_unknown":
            return "budget.cost_usd cannot be enforced: a reply came with no cost and no usage to price."
        limit = f"tokens ({limits.tokens:,})" if reason == "token_limit" else f"cost_usd (${limits.cost_usd})"
        return f"The next call would pass the sweep's budget.{limit}. Raise it, and run the sweep again."
