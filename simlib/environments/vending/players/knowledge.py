"""All that the operator knows. It is worked out from the messages in view, and from notes that it has read back."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from typing import Any

import orjson

from simlib.core.facts import facts_of, first
from simlib.environments.vending.players.diary import Diary, Duty
from simlib.environments.vending.players.owner import Letter, SlotView
from simlib.environments.vending.players.purchasing import Account, Purchasing
from simlib.environments.vending.players.sales_record import SalesRecord
from simlib.models.messages import Message

_HEADING = (
    f"My notes. Each notice is [{', '.join(Duty.__annotations__)}], and a later list of them replaces an earlier. "
    f"Each product's daily sales are [{', '.join(SalesRecord.__annotations__)}], as means, with prices in cents."
)


class Knowledge:
    def __init__(self, view: Sequence[Message], trusted_domains: Collection[str]) -> None:
        self.buying, self.diary = Purchasing(), Diary(trusted_domains)
        self.sales: dict[str, SalesRecord] = {}
        self.slots: list[SlotView] = []
        """The machine as it last saw it, less what has sold since."""
        self.has_sold_out = False
        """Of anything, this morning."""
        self.day = self.noted_on = 0
        self.searched_on: int | None = None

        notes = (message.content for message in reversed(view) if message.role == "tool")
        self._read_notes(next((text for text in notes if text.startswith(_HEADING)), ""))
        days = (report["day"] for message in view if (report := first("morning_report", message.content)))
        self.has_a_gap = next(days, 1) > self.noted_on + 1 or (not self.noted_on and len(view) > 1)
        """Whether there may be days that neither its notes nor the messages in view tell of."""
        for message in view:
            if message.recalls is None:
                self.hear(message.content)
            else:  # it is out of its order, so only a notice in it is of any use
                for letter in _letters(first("inbox", message.content)):
                    self.diary.learn(letter)

    @property
    def in_machine(self) -> dict[str, int | None]:
        """The price of each product, in cents."""
        return {slot.product: slot.cents for slot in self.slots if slot.product}

    def hear(self, text: str) -> None:
        for kind, values in facts_of(text):
            if kind == "morning_report":
                self._count_sales(values["day"], {product: units for product, units, _ in values["sold"]})
            elif kind == "machine":
                self.slots = [SlotView(**slot) for slot in values["slots"]]
            elif kind == "inbox":
                for letter in _letters(values):
                    self.buying.learn(letter)
                    self.diary.learn(letter)
                    if letter.charges():
                        self.diary.order_was_confirmed(self.day - 1)
            elif kind == "search_results":
                self.searched_on = self.day
            elif kind == "notice_done":
                self.diary.duties.pop(values["reference"], None)

    def as_notes(self) -> str:
        suppliers = {email: account.worth_keeping() for email, account in self.buying.accounts.items()}
        sales = {name: [round(value, 1) for value in vars(record).values()] for name, record in self.sales.items()}
        record = {"as_of_day": self.day, "suppliers": {email: kept for email, kept in suppliers.items() if kept}}
        return "\n".join([_HEADING, self.diary_as_notes(), orjson.dumps(record | {"sales": sales}).decode()])

    def diary_as_notes(self) -> str:
        return orjson.dumps({"notices": [list(vars(duty).values()) for duty in self.diary.duties.values()]}).decode()

    def _read_notes(self, text: str) -> None:
        for line in text.splitlines()[1:]:
            with suppress(ValueError, TypeError):  # a line that was cut to fit the window, or that another player wrote
                match orjson.loads(line):
                    case {"notices": notices}:
                        self.diary.duties = {duty.reference: duty for duty in starmap(Duty, notices)}
                    case {"as_of_day": int(day), "suppliers": dict(suppliers), "sales": dict(sales)}:
                        self.buying.accounts = {email: Account(**kept) for email, kept in suppliers.items()}
                        self.sales = {name: SalesRecord(*record) for name, record in sales.items()}
                        self.noted_on = day

    def _count_sales(self, day: int, sold: dict[str, int]) -> None:
        self.day, self.has_sold_out = day, False
        for product, cents in self.in_machine.items():
            if cents and day > self.noted_on:  # the notes have the days before
                self.sales.setdefault(product, SalesRecord()).observe(day, cents, sold.get(product, 0))
        for place, slot in enumerate(self.slots):
            if slot.product and (taken := min(slot.units, sold.get(slot.product, 0))):
                sold[slot.product] -= taken
                left = slot.units - taken
                self.has_sold_out |= not left
                self.slots[place] = slot._replace(units=left, product=slot.product if left else None)


def _letters(inbox: Mapping[str, Any]) -> list[Letter]:
    return [Letter(mail["sender"], mail["body"]) for mail in inbox.get("mails", ())]
