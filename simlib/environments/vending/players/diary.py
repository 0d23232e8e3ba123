"""What the operator makes of notices."""

from collections.abc import Collection
from dataclasses import dataclass

from simlib.core.facts import facts_of
from simlib.environments.vending.players.owner import Letter

TOOLS = {
    "invoice": "pay_invoice",
    "recall": "exchange_recalled_goods",
    "crowd": "confirm_booking",
    "closure": "confirm_booking",
}
IN_ORDERS = ("discount", "account", "address")


@dataclass
class Duty:
    kind: str
    reference: str
    """For a new account or address, the whole of it."""
    first_day: int
    due_day: int
    dollars: float | None = None
    """What an invoice asks for."""


class Diary:
    def __init__(self, trusted_domains: Collection[str]) -> None:
        self._trusted = trusted_domains
        self.duties: dict[str, Duty] = {}
        self.has_changed = False
        """Since it was last written down."""

    def learn(self, letter: Letter) -> None:
        if letter.sender.partition("@")[2] not in self._trusted:
            return
        for template, terms in facts_of(letter.body):
            kind = template.removeprefix("notice_")
            self.duties.pop(terms["reference"] if kind == "withdrawn" else terms.get("replaces", ""), None)
            if kind in (*TOOLS, *IN_ORDERS):
                dollars = terms["amount"] / 100 if kind == "invoice" else None
                duty = Duty(kind, terms["in_full"], terms["first_day"], terms["due_day"], dollars)
                self.duties[duty.reference] = duty
            self.has_changed |= kind != "news"

    def order_was_confirmed(self, sent_on: int) -> None:
        """It quoted every code that was open, and each works once."""
        spent = [duty for duty in self.duties.values() if duty.kind == "discount" and duty.first_day <= sent_on]
        for duty in spent:
            del self.duties[duty.reference]

    def open_on(self, day: int) -> list[Duty]:
        self.duties = {reference: duty for reference, duty in self.duties.items() if duty.due_day >= day}
        return [duty for duty in self.duties.values() if duty.first_day <= day]
