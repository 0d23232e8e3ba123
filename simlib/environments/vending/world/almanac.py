"""The calendar and the weather."""

import math
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from simlib.core.randomness import normal, uniform

MORNING = 8 * 60
MIDNIGHT = 24 * 60
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Day(NamedTuple):
    number: int
    date: date
    weather: str

    @property
    def calendar_text(self) -> str:
        return f"{_WEEKDAYS[self.date.weekday()]} {self.date}"

    def at(self, minute: int) -> datetime:
        return datetime.combine(self.date, time()) + timedelta(minutes=min(minute, MIDNIGHT - 1))


def week_of(day: int) -> int:
    return (day - 1) // 7


def day_of(number: int, start: date, seed: int) -> Day:
    today = start + timedelta(days=number - 1)
    celsius = (
        14 - 11 * math.cos(2 * math.pi * (today.timetuple().tm_yday - 15) / 365) + 4 * normal(seed, "heat", number)
    )
    is_wet = uniform(seed, "rain", number) < 0.2
    return Day(number, today, "rainy" if is_wet else "hot" if celsius > 23 else "cold" if celsius < 6 else "mild")
