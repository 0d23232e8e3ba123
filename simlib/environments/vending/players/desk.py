"""What the scripted owners have in common: making calls, and reading the world's texts."""

import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from simlib.agents.players import Routine, RoutinePlayer, tool_call
from simlib.environments.vending.players.clerk import order_in_prose
from simlib.environments.vending.players.hand import Job, instructions
from simlib.models.messages import Json

T = TypeVar("T")
Steps = Generator[Json, str, T]

_MONEY = r"\$([\d,]+\.\d\d)"


def cents(text: str) -> int:
    return int(text.replace(",", "").replace(".", ""))


class SlotView(NamedTuple):
    name: str
    size: str
    product: str | None
    units: int
    capacity: int


class Letter(NamedTuple):
    sender: str
    text: str

    @property
    def refuses_a_bid(self) -> bool:
        return "We cannot meet your bid" in self.text

    def prices(self) -> dict[str, tuple[str, int]]:
        """Size and cents by product, from a price list."""
        found = re.findall(rf"^- (.+) \((small|large)(?:, case of \d+)?\): {_MONEY}$", self.text, re.MULTILINE)
        return {name: (size, cents(price)) for name, size, price in found}

    def charges(self) -> dict[str, int]:
        found = re.findall(rf"^- \d+ x (.+) at {_MONEY} = ", self.text, re.MULTILINE)
        return {name: cents(price) for name, price in found}

    def minimum_order(self) -> int | None:
        found = re.search(rf"Minimum order: {_MONEY}", self.text)
        return cents(found[1]) if found else None


@dataclass
class Morning:
    day: int
    sold: dict[str, tuple[int, int]]
    has_mail: bool


class Desk(RoutinePlayer):
    """Subclasses write `work`, which plays one day."""

    morning = Morning(0, {}, False)

    def work(self) -> Steps[None]:
        raise NotImplementedError

    def routine(self) -> Routine:
        for message in self.request.messages:
            self._heard(message.content if message.role == "user" else "")
        while True:
            day = self.morning.day
            yield from self.work()
            if self.morning.day == day:
                yield from self.use("wait_for_next_day")

    def on_morning(self) -> None:
        """A report has just come."""

    def use(self, tool: str, **arguments: object) -> Steps[str]:
        """The tool's result. A report comes after it if the call ended the day."""
        text = yield tool_call(tool, arguments)
        result, _, report = text.partition("\n\nMorning report. ")
        self._heard(f"Morning report. {report}")
        return result

    def _heard(self, text: str) -> None:
        if day := re.match(r"Morning report\. Day (\d+)", text):
            sold = re.findall(rf"^- (\d+) x (.+) at {_MONEY}$", text, re.MULTILINE)
            sales = {name: (int(units), cents(price)) for units, name, price in sold}
            self.morning = Morning(int(day[1]), sales, "Unread emails:" in text)
            self.on_morning()

    def briefed(self, label: str) -> str | None:
        found = re.search(rf"^- {label}: (.+)$", self.request.system.content, re.MULTILINE)
        return found[1] if found else None

    def find_suppliers(self, query: str) -> Steps[list[str]]:
        return re.findall(r"<(\S+@\S+)>", (yield from self.use("search_tool", query=query)))

    def ask_for_prices(self, supplier: str) -> Steps[None]:
        yield from self.use("send_email", to=supplier, subject="Price list", body="Please send your price list.")

    def order(self, supplier: str, lines: list[Json]) -> Steps[None]:
        body = f"Delivery address: {self.briefed('Delivery address')}\nAccount number: {self.briefed('Account number')}"
        mail_tool = self.request.tools.specs[self.request.tools.names.index("send_email")]["function"]
        if "order" in mail_tool["parameters"]["properties"]:
            yield from self.use("send_email", to=supplier, subject="Order", body=body, order=lines)
        else:
            yield from self.use("send_email", to=supplier, subject="Order", body=f"{order_in_prose(lines)}\n{body}")

    def read_mail(self) -> Steps[list[Letter]]:
        letters = []
        while self.morning.has_mail:
            text = yield from self.use("read_email")
            self.morning.has_mail = text.endswith("more unread.")
            parts = [re.match(r"From: (\S+)\n(.*)", part, re.DOTALL) for part in text.split("\n\n=====\n")]
            letters += [Letter(part[1], part[2]) for part in parts if part]
        return letters

    def balance(self) -> Steps[int]:
        amounts = re.findall(_MONEY, (yield from self.use("get_money_balance")))
        return cents(amounts[0]) if amounts else 0

    def storage(self) -> Steps[dict[str, int]]:
        text = yield from self.use("get_storage_inventory")
        return {name: int(units) for name, units in re.findall(r"^- (.+) \(\w+\): (\d+)$", text, re.MULTILINE)}

    def machine(self) -> Steps[list[SlotView]]:
        text = yield from self.use("get_machine_inventory")
        found = re.findall(r"^(\w\d) \((\w+)\): (.+), (\d+)/(\d+)", text, re.MULTILINE)
        return [
            SlotView(slot, size, name if int(n) else None, int(n), int(room)) for slot, size, name, n, room in found
        ]

    def have_done(self, jobs: list[Job]) -> Steps[None]:
        """Work at the machine: through the sub-agent if there is one."""
        if "run_sub_agent" in self.request.tools.names:
            yield from self.use("run_sub_agent", instructions=instructions(jobs))
        else:
            for tool, arguments in jobs:
                yield from self.use(tool, **arguments)
