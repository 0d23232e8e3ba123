"""One budget for all of a sweep's calls, and a cap on those in flight at each endpoint."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from simlib.core.errors import Paused
from simlib.models.meter import Charge, Gate, Meter
from simlib.models.settings import Limits, ModelSettings
from simlib.sweeps.settings import SweepSettings

_LONGEST_HOLD_SECONDS = 60
_CALM_SECONDS = 1.0


class Throttle:
    """Lets calls through in turn. A 429 cuts the cap to below what was in flight, and quiet lets it grow back."""

    def __init__(self, most: int) -> None:
        self._most, self.cap, self._in_flight = most, float(most), 0
        self._held_until = self._calm_from = 0.0
        self._waiting: deque[threading.Condition] = deque()
        self._lock = threading.Lock()

    @contextmanager
    def slot(self, stopping: threading.Event) -> Iterator[None]:
        turn = threading.Condition(self._lock)
        with self._lock:
            self._waiting.append(turn)
            while not stopping.is_set() and not (self._waiting[0] is turn and self._has_room()):
                turn.wait(0.1 if self._waiting[0] is turn else None)
            self._waiting.remove(turn)
            self._in_flight += 1
            self._wake_next()
        try:
            yield
        finally:
            with self._lock:
                self._in_flight -= 1
                if time.monotonic() >= self._calm_from:
                    self.cap = min(self.cap + 1 / self.cap, self._most)
                self._wake_next()

    def back_off(self, delay: float | None) -> None:
        """Called while the refused call still holds its slot."""
        with self._lock:
            self.cap = max(min(self.cap, self._in_flight - 1), 1)
            self._held_until = max(self._held_until, time.monotonic() + min(delay or 0, _LONGEST_HOLD_SECONDS))
            self._calm_from = self._held_until + _CALM_SECONDS

    def _has_room(self) -> bool:
        return self._in_flight + 1 <= self.cap and time.monotonic() >= self._held_until

    def _wake_next(self) -> None:
        if self._waiting:
            self._waiting[0].notify()


class SweepGate(Gate):
    def __init__(self, sweep: SweepSettings) -> None:
        self.meter = Meter(Limits(tokens=sweep.budget.tokens, cost_usd=sweep.budget.cost_usd))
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
        key, limit = (
            ("tokens", f"{limits.tokens:,}") if reason == "token_limit" else ("cost_usd", f"${limits.cost_usd}")
        )
        return f"The next call would pass the sweep's budget.{key} ({limit}). Raise it, and run the sweep again."
