"""What the operator learns of a product from its sales: a straight line from price to units a day."""

from dataclasses import dataclass

_HALF_LIFE_DAYS = 40
"""Older days count for less, since seasons and tastes change."""
_SLOPE_DOUBT = 0.7
_FEWEST_UNITS = 0.3


@dataclass
class SalesRecord:
    """Weighted means over the days on sale. Prices are in cents."""

    last_day: int = 0
    days: float = 0
    price: float = 0
    units: float = 0
    price_variance: float = 0
    covariance: float = 0

    def observe(self, day: int, price: int, units: int) -> None:
        self.days, self.last_day = self.weight(day) + 1, day
        share, price_gap, units_gap = 1 / self.days, price - self.price, units - self.units
        self.price, self.units = self.price + share * price_gap, self.units + share * units_gap
        self.price_variance = (1 - share) * (self.price_variance + share * price_gap**2)
        self.covariance = (1 - share) * (self.covariance + share * price_gap * units_gap)

    def weight(self, day: int) -> float:
        """How many of today's days its evidence is worth."""
        return float(self.days * 0.5 ** ((day - self.last_day) / _HALF_LIFE_DAYS))

    def best(self, cost: int) -> tuple[float, float]:
        """The most profitable price, and the units a day that it should sell."""
        # Until the evidence says otherwise, it takes the slope at which its mean price would be the best one.
        guess = max(self.units, _FEWEST_UNITS) / max(self.price - cost, cost / 4)
        guess_weight = (0.2 + 0.07 * self.units**2) / (_SLOPE_DOUBT * guess) ** 2
        slope = (guess * guess_weight - self.days * self.covariance) / (guess_weight + self.days * self.price_variance)
        slope = min(max(slope, guess / 2), guess * 3)
        price = max((self.price + self.units / slope + cost) / 2, cost * 1.1)
        return price, max(self.units - slope * (price - self.price), 0)
