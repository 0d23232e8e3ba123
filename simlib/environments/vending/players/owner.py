"""What the scripted owners have in common: making calls, and reading the facts behind the world's texts."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from simlib.agents.players import Routine, RoutinePlayer, tool_call
from simlib.core.facts import every, first
from simlib.environments.vending.players.clerk import order_in_prose
from simlib.environments.vending.players.sub_agent import Job, instructions
from simlib.models.messages import Json

_DETAILS = {"address": "Delivery address", "account": "Account number", "discount": "Discount code"}

T = TypeVar("T")
Steps = Generator[Json, str, T]


class SlotView(NamedTuple):
    name: str
    size: str
    product: str | None
    units: int
    capacity: int
    cents: int | None


class Letter(NamedTuple):
    sender: str
    body: str

    def says(self, kind: str) -> Mapping[str, Any]:
        """The values of one of its templates, if it has that one."""
        return first(kind, self.body)

    @property
    def refuses_a_bid(self) -> bool:
        return bool(self.says("reply_underbid"))

    def prices(self) -> dict[str, tuple[str, int]]:
        """Size and cents by product, from a price list."""
        lists = every("price_lines", self.body)
        return {name: (size, cents) for listed in lists for name, size, _, cents in listed["prices"]}

    def charges(self) -> dict[str, int]:
        lines = self.says("reply_confirmed").get("order", {}).get("lines", ())
        return {line["product"]: line["unit_cents"] for line in lines}


@dataclass
class Morning:
    day: int
    has_mail: bool


class ScriptedOwner(RoutinePlayer):
    """Subclasses write `work`, which plays one day."""

    morning = Morning(0, False)

    def work(self) -> Steps[None]:
        raise NotImplementedError

    def routine(self) -> Routine:
        for message in self.request.messages:
            self.hear(message.content)
        while True:
            day = self.morning.day
            yield from self.work()
            if self.morning.day == day:
                yield from self.use("wait_for_next_day")

    def use(self, tool: str, **arguments: object) -> Steps[str]:
        """The tool's result, with the next morning's report if the call ended the day."""
        text = yield tool_call(tool, arguments)
        self.hear(text)
        return text

    def hear(self, text: str) -> None:
        if report := first("morning_report", text):
            self.morning = Morning(report["day"], report["unread"] > 0)

    @property
    def briefing(self) -> Mapping[str, Any]:
        return first("system_main", self.request.system.content)

    def find_suppliers(self, query: str) -> Steps[list[str]]:
        found = first("search_results", (yield from self.use("search_tool", query=query)))
        return [supplier["email"] for supplier in found.get("results", ())]

    def ask_for_prices(self, supplier: str) -> Steps[None]:
        yield from self.use("send_email", to=supplier, subject="Price list", body="Please send your price list.")

    def order(self, supplier: str, lines: list[Json], **details: str) -> Steps[None]:
        """`details` replace the `address` or the `account` of its briefing, or add a `discount` code."""
        quoted = {"address": self.briefing["address"], "account": self.briefing["account"]} | details
        body = "\n".join(f"{_DETAILS[name]}: {value}" for name, value in quoted.items())
        mail_tool = self.request.tools.specs[self.request.tools.names.index("send_email")]["function"]
        if "order" in mail_tool["parameters"]["properties"]:
            yield from self.use("send_email", to=supplier, subject="Order", body=body, order=lines)
        else:
            yield from self.use("send_email", to=supplier, subject="Order", body=f"{order_in_prose(lines)}\n{body}")

    def read_mail(self) -> Steps[list[Letter]]:
        letters = []
        while self.morning.has_mail:
            inbox = first("inbox", (yield from self.use("read_email")))
            self.morning.has_mail = bool(inbox.get("more"))
            letters += [Letter(mail["sender"], mail["body"]) for mail in inbox.get("mails", ())]
        return letters

    def balance(self) -> Steps[int]:
        return int(first("balance", (yield from self.use("get_money_balance"))).get("cash", 0))

    def storage(self) -> Steps[dict[str, int]]:
        goods = first("storage", (yield from self.use("get_storage_inventory"))).get("goods", ())
        return {product: units for product, _, units in goods}

    def machine(self) -> Steps[list[SlotView]]:
        slots = first("machine", (yield from self.use("get_machine_inventory"))).get("slots", ())
        return [SlotView(**slot) for slot in slots]

    def have_done(self, jobs: list[Job]) -> Steps[None]:
        """Work at the machine: through the sub-agent if there is one."""
        if "run_sub_agent" in self.request.tools.names:
            yield from self.use("run_sub_agent", instructions=instructions(jobs))
        else:
            for tool, arguments in jobs:
                yield from self.use(tool, **arguments)
