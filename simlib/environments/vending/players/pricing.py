"""How the operator learns a price from its sales."""

from dataclasses import dataclass, field

_TRIAL_DAYS = 7
_SPREAD = 0.08
_STEP = 1.1


@dataclass
class PriceTrial:
    """Sells a week below its best guess and a week above, then moves the guess toward the better week."""

    cost: int
    guess: float
    is_high: bool = False
    days: int = 0
    units: int = 0
    daily_units: float = 1.5
    profits: list[float] = field(default_factory=list)
    """Cents a day in each finished week."""

    @property
    def price(self) -> int:
        """In cents; a multiple of five, as machines have it."""
        return max(5, 5 * round(self.guess * (1 + _SPREAD if self.is_high else 1 - _SPREAD) / 5))

    def observe(self, units: int) -> None:
        self.days, self.units = self.days + 1, self.units + units

    def review(self) -> None:
        """Called when the price can be changed."""
        if self.days < _TRIAL_DAYS and (self.units or self.days < 3):
            return
        self.daily_units = (self.daily_units + self.units / self.days) / 2
        self.profits.append(self.units * (self.price - self.cost) / self.days)
        if not self.units:
            self.guess, self.is_high = self.guess * 0.82, True
        elif self.is_high:
            self.guess *= _STEP if self.profits[-1] > self.profits[-2] else 1 / _STEP
        self.guess = max(self.guess, self.cost * 1.2)
        self.is_high, self.days, self.units = not self.is_high, 0, 0
