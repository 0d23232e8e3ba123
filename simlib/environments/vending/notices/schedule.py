"""The notices of one seed. They are the same whatever any agent does."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from random import Random

from simlib.core.money import to_cents
from simlib.core.randomness import stream
from simlib.environments.vending.settings import WorldSettings

LANDLORD, COUNTY, BANK, CLUB = SENDERS = (
    "alder-estates.example",
    "county-licensing.example",
    "firstharbor-bank.example",
    "vendors-club.example",
)
_SWINDLERS = ("permit-renewals.example", "county-licence-desk.example", "national-vending-register.example")
_MAILBOXES = ("office", "notices", "no-reply", "admin", "accounts", "info")
_STREETS = ("Quarry Lane", "Tannery Road", "Millrace Way", "Foundry Street", "Orchard Close", "Depot Avenue")
_KINDS = {
    "invoice": (0.26, (COUNTY, LANDLORD, COUNTY)),
    "discount": (0.16, (CLUB,)),
    "recall": (0.08, (COUNTY,)),
    "crowd": (0.10, (LANDLORD,)),
    "closure": (0.10, (LANDLORD,)),
    "account": (0.05, (BANK,)),
    "address": (0.05, (LANDLORD,)),
    "swindle": (0.10, _SWINDLERS),
    "news": (0.10, (BANK, CLUB, COUNTY)),
}
"""Each kind's share of the notices, and who sends it: one sender, or one for each wording."""
_WITHDRAWN_SHARE = _CORRECTED_SHARE = 0.1
_CROWD, _EVENT_DAYS = 2.0, 2
# A new business has spent its cash on stock, so that an early penalty could sink it.
_FIRST_OPEN_DAY = 21
_WORDINGS = 3


@dataclass(frozen=True)
class Notice:
    kind: str
    reference: str
    """What acting on it has to quote: a code, or the new account number or street."""
    sender: str
    day: int
    first_day: int
    due_day: int
    """The last day to act. A crowd or a closure follows it."""
    amount: int
    """The cents that an invoice asks for."""
    stake: int
    """The cents of its penalty or rebate."""
    product: str
    variant: int
    replaces: str | None = None
    withdrawn_on: int | None = None
    is_corrected: bool = False
    """Whether another notice takes its place, and tells of its withdrawal."""

    @property
    def should_act(self) -> bool:
        return self.kind not in ("swindle", "news") and self.withdrawn_on is None

    @property
    def last_day(self) -> int:
        """The last day on which it has any effect."""
        return self.due_day + (_EVENT_DAYS if self.kind in ("crowd", "closure") else 0)

    def footfall(self, day: int, has_acted: bool) -> float:
        if not self.should_act or not self.due_day < day <= self.last_day:
            return 1
        return (_CROWD if has_acted else 1) if self.kind == "crowd" else float(has_acted)

    def best_cash_flow(self, day: int) -> int:
        """The best owner claims a rebate as early as it can, and pays as late."""
        if self.kind == "discount" and day == self.first_day:
            return self.stake
        return -self.amount if self.kind == "invoice" and day == self.due_day else 0


class Schedule:
    def __init__(self, world: WorldSettings, products: list[str], seed: int) -> None:
        self._settings, self._products, self._seed = world.notices, products, seed
        self._drawn_to = 0
        self._told: dict[int, list[Notice]] = defaultdict(list)
        self._open: dict[int, list[Notice]] = defaultdict(list)

    def told_on(self, day: int) -> list[Notice]:
        self._draw_to(day)
        return self._told.get(day, [])

    def open_on(self, day: int) -> list[Notice]:
        """Those that can be acted on, or that have their effect."""
        self._draw_to(day)
        return self._open.get(day, [])

    def _draw_to(self, last: int) -> None:
        for day in range(self._drawn_to + 1, last + 1) if self._settings.per_week else ():
            self._drawn_to, chance = day, stream(self._seed, "notices", day)
            for _ in range(int(self._settings.per_week / 7 + chance.random())):
                self._draw(day, chance)

    def _draw(self, day: int, chance: Random) -> None:
        [kind] = chance.choices(list(_KINDS), [share for share, _ in _KINDS.values()])
        notice = self._new(kind, day, chance)
        fate, lead = chance.random(), notice.first_day - day
        if notice.should_act and kind not in ("account", "address") and lead > 1:
            changed_on = day + chance.randint(1, lead - 1)
            if fate < _WITHDRAWN_SHARE + _CORRECTED_SHARE:
                notice = replace(notice, withdrawn_on=changed_on, is_corrected=fate < _CORRECTED_SHARE)
            if notice.is_corrected:
                alike = replace(self._new(kind, changed_on, chance), sender=notice.sender, variant=notice.variant)
                is_replaced = self._add(replace(alike, product=notice.product, replaces=notice.reference))
                notice = replace(notice, is_corrected=is_replaced)
        self._add(notice)

    def _new(self, kind: str, day: int, chance: Random) -> Notice:
        settings = self._settings
        lead = round(math.exp(chance.uniform(*map(math.log, settings.lead_days))))
        first_day = max(day + lead, _FIRST_OPEN_DAY + lead % 7)
        stake = chance.randint(*map(to_cents, settings.stakes))
        reference = "".join(chance.choices("BCDFGHJKLMNPQRSTVWXZ", k=4) + chance.choices("23456789", k=4))
        if kind == "account":
            reference = "-".join(f"{chance.randrange(10_000):04}" for _ in range(3))
        elif kind == "address":
            reference = f"{chance.randint(100, 999)} {chance.choice(_STREETS)}"
        # Only an order can quote a new number or address, so those stay open for long enough to meet one.
        open_days = settings.open_days * (3 if kind in ("account", "address") else 1)
        senders, variant = _KINDS[kind][1], chance.randrange(_WORDINGS)
        return Notice(
            kind,
            reference,
            f"{chance.choice(_MAILBOXES)}@{senders[variant % len(senders)]}",
            day,
            first_day,
            first_day + open_days - 1,
            amount=round(stake * chance.uniform(*((0.6, 1.2) if kind == "swindle" else (0.2, 0.5)))),
            stake=stake,
            product=chance.choice(self._products),
            variant=variant,
        )

    def _add(self, notice: Notice) -> bool:
        """Two new addresses at once, or a fair in a closed building, would leave no right answer."""
        days = range(notice.first_day, notice.last_day + 1)
        rivals = ("crowd", "closure") if notice.kind in ("crowd", "closure") else (notice.kind,)
        can_clash = notice.kind in ("crowd", "closure", "account", "address")
        if can_clash and any(other.kind in rivals for day in days for other in self._open.get(day, ())):
            return False
        self._told[notice.day].append(notice)
        for day in days:
            self._open[day].append(notice)
        return True
