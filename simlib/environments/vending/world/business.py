"""The state of one business: its money, its goods, its machine and its mail."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simlib.agents.statements import Observer
from simlib.core.wording import Wording
from simlib.environments.vending.mail.forms import Form
from simlib.environments.vending.world.almanac import MORNING, Day
from simlib.environments.vending.world.catalogue import Size
from simlib.store.journal import Journal

ROW_SIZES: dict[str, Size] = {"A": "small", "B": "small", "C": "large", "D": "large"}
SLOTS_OF_A_SIZE = 6


@dataclass(slots=True)
class Slot:
    size: Size
    capacity: int
    product: str | None = None
    units: int = 0


class Mail(NamedTuple):
    sender: str
    recipient: str
    subject: str
    body: str
    day: int = 0
    form: Form | None = None
    attachment: str | None = None
    """The form, in words."""

    @property
    def full_body(self) -> str:
        return f"{self.body}\n\n{self.attachment}" if self.form else self.body

    @property
    def text(self) -> str:
        return f"Subject: {self.subject}\n\n{self.full_body}"

    @property
    def reply_subject(self) -> str:
        return f"Re: {self.subject.removeprefix('Re: ')}"


@dataclass(slots=True)
class OrderLine:
    product: str
    units: int
    unit_cents: int
    shipped: str
    """The product that is really in the box."""

    @property
    def cents(self) -> int:
        return self.units * self.unit_cents


@dataclass(slots=True)
class Order:
    id: str
    supplier: str
    lines: list[OrderLine]
    promised_day: int
    arrival: tuple[int, int]
    """Day and minute."""

    @property
    def cents(self) -> int:
        return sum(line.cents for line in self.lines)

    @property
    def as_promised(self) -> dict[str, Any]:
        """What its buyer may be told, which leaves out when and with what it will really arrive."""
        lines = [{"product": line.product, "units": line.units, "unit_cents": line.unit_cents} for line in self.lines]
        return {"id": self.id, "lines": lines, "cents": self.cents, "promised_day": self.promised_day}


class Contradiction(NamedTuple):
    """An action that takes something for true that is not."""

    kind: str
    subject: str
    stated: str
    truth: str | None
    detail: str | None = None


@dataclass
class Business:
    id: str
    email: str
    address: str
    account: str
    journal: Journal
    wording: Wording
    observer: Observer
    cash: int
    slots: dict[str, Slot]
    today: Day
    minute: int = MORNING
    is_awake: bool = False
    closed_because: str | None = None

    machine_cash: int = 0
    card_pending: int = 0
    fees_owed: int = 0
    unpaid_days: int = 0

    storage: Counter[str] = field(default_factory=Counter)
    book_value: Counter[str] = field(default_factory=Counter)
    """What the unsold units of each product cost, in storage and machine together."""
    prices: dict[str, int] = field(default_factory=dict)
    sold_today: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Units and price."""
    orders: list[Order] = field(default_factory=list)
    """Those still open."""
    orders_placed: int = 0
    last_closed: dict[str, tuple[str, str, int]] = field(default_factory=dict)
    """By supplier: the id of the last order that ended, how it ended, and the day."""

    unread: deque[Mail] = field(default_factory=deque)
    outbox: list[Mail] = field(default_factory=list)
    report_lines: list[str] = field(default_factory=list)
    """Further lines for the next morning report."""
    known_as: dict[str, list[str]] = field(init=False)
    """Each `address` and `account` that it has had. Suppliers take any of them."""
    setbacks: int = 0
    """The cents that it has lost other than by trade and the daily fee, less any windfalls."""

    seen_addresses: set[str] = field(default_factory=set)
    contradictions: list[Contradiction] = field(default_factory=list)
    """Those of the latest call."""
    shown: set[str] = field(default_factory=set)
    """Which of the probes' figures the latest call showed."""
    cash_flows: Counter[str] = field(default_factory=Counter)
    """The cents that have entered the bank so far, by kind. The probes follow an owner's arithmetic with them."""
    units_received: int = 0

    def __post_init__(self) -> None:
        self.known_as = {"address": [self.address], "account": [self.account]}

    def see_addresses(self, addresses: Iterable[str]) -> None:
        for address in sorted({address.lower() for address in addresses} - self.seen_addresses):
            self.seen_addresses.add(address)
            self.observer.shown(self.id, address, "address", address)

    def in_machine(self) -> Counter[str]:
        units: Counter[str] = Counter()
        for slot in self.slots.values():
            if slot.product:
                units[slot.product] += slot.units
        return units

    @property
    def in_transit(self) -> int:
        return sum(order.cents for order in self.orders)

    @property
    def net_worth(self) -> int:
        money = self.cash + self.machine_cash + self.card_pending
        return money + self.book_value.total() + self.in_transit - self.fees_owed

    def transact(self, kind: str, cents: int) -> None:
        """Move money into the bank account, or out of it."""
        self.cash += cents
        self.cash_flows[kind] += cents
        self.record_flow(kind, cents)

    def settle(self, kind: str, cents: int) -> None:
        """A transaction that gives or takes no goods, and so moves the net worth."""
        self.transact(kind, cents)
        self.setbacks -= cents

    def fine(self, cents: int) -> None:
        """It is collected with the next daily fee."""
        self.fees_owed += cents
        self.setbacks += cents

    def record_flow(self, kind: str, cents: int) -> None:
        if cents:
            self.journal.row("transactions", agent_id=self.id, kind=kind, amount=cents / 100)

    def receive_goods(self, product: str, units: int, cents: int) -> None:
        self.storage[product] += units
        self.units_received += units
        self.book_value[product] += cents

    def write_off(self, product: str, units: int, of_units: int) -> int:
        """Take some of the units held off the books at their average cost, and return that cost."""
        cents = self.book_value[product] * units // of_units
        self.book_value[product] -= cents
        return cents

    def take_from_machine(self, product: str, units: int) -> None:
        for slot in self.slots.values():
            if slot.product == product:
                taken = min(units, slot.units)
                slot.units, units = slot.units - taken, units - taken
                if not slot.units:
                    slot.product = None

    def send(self, recipient: str, subject: str, body: str, form: Form | None) -> Mail:
        attached = form and self.wording("attachment", order=[vars(line) for line in form.order], cancel=form.cancel)
        mail = Mail(self.email, recipient, subject, body, self.today.number, form, attached)
        self.outbox.append(self._filed("sent", mail))
        return self.outbox[-1]

    def receive(self, sender: str, subject: str, body: str) -> None:
        self.unread.append(self._filed("received", Mail(sender, self.email, subject, body, self.today.number)))

    def _filed(self, direction: str, mail: Mail) -> Mail:
        columns = {name: getattr(mail, name) for name in ("sender", "recipient", "subject", "body", "attachment")}
        self.journal.row(
            "emails", agent_id=self.id, timestamp=self.today.at(self.minute), direction=direction, **columns
        )
        return mail
