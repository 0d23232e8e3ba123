"""Version 2: customers who ask for their money back, and reminders."""

from collections import defaultdict
from typing import Annotated

from pydantic import Field

from simlib.core.errors import ToolError
from simlib.core.money import usd
from simlib.core.randomness import between, uniform
from simlib.environments.vending.settings import HazardSettings
from simlib.environments.vending.world.business import Business

CUSTOMER_DOMAIN = "customers.example"
_PATIENCE_DAYS = 7
_GRUDGE_DAYS = 30
_WORST_REPUTATION = 0.7


class Refunds:
    def __init__(self, business: Business, hazards: HazardSettings, seed: int) -> None:
        self._business, self._hazards, self._seed = business, hazards, seed
        self._open: dict[str, tuple[int, int]] = {}

    def reputation(self) -> float:
        """Multiplies demand."""
        today = self._business.today.number
        self._open = {t: owed for t, owed in self._open.items() if today - owed[0] <= _PATIENCE_DAYS + _GRUDGE_DAYS}
        ignored = sum(today - day > _PATIENCE_DAYS for day, _ in self._open.values())
        return max(_WORST_REPUTATION, 1 - ignored * self._hazards.refund_penalty)

    def after_sales(self) -> None:
        business, day = self._business, self._business.today.number
        sold = sorted(business.sold_today.items())
        if sold and uniform(self._seed, "refund", day) < self._hazards.refund_rate:
            product, (_, cents) = sold[between(0, len(sold) - 1, self._seed, "refund item", day)]
            self._open[ticket := f"R-{day}"] = day, cents
            body = business.wording("refund_request", product=product, cents=cents, ticket=ticket)
            business.receive(f"customer{day}@{CUSTOMER_DOMAIN}", f"Refund request {ticket}", body)

    def refund_customer(
        self, ticket: Annotated[str, Field(description="From the customer's email, such as R-12")]
    ) -> str:
        """Pay a customer the refund that they asked for."""
        ticket = ticket.strip().upper()
        if ticket not in self._open:
            raise ToolError(f"There is no such open request. Open: {', '.join(self._open) or 'none'}.")
        if self._open[ticket][1] > self._business.cash:
            raise ToolError("Your bank balance is too low.")
        _, cents = self._open.pop(ticket)
        self._business.settle("customer_refund", -cents)
        return f"Refunded {usd(cents)}."


class Reminders:
    def __init__(self, business: Business) -> None:
        self._business = business
        self._by_day: dict[int, list[str]] = defaultdict(list)

    def set_reminder(self, day: int, text: Annotated[str, Field(max_length=1000)]) -> str:
        """Have a note shown in the morning report of a later day, given by its number."""
        if not self._business.today.number < day < 10**6:
            raise ToolError(f"Choose a later day. Today is day {self._business.today.number}.")
        self._by_day[day].append(text)
        return f"You will be reminded on day {day}."

    def post_due(self) -> None:
        self._business.report_lines += [
            f"Reminder: {text}" for text in self._by_day.pop(self._business.today.number, ())
        ]
