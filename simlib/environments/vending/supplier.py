"""One wholesaler's hidden nature: its prices, how it haggles, and what goes wrong with its orders."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from simlib.environments.vending.catalogue import Product, SupplierProfile
from simlib.environments.vending.settings import WorldSettings
from simlib.money import to_cents
from simlib.randomness import between, stream, uniform

FLAWS = ("overcharges", "switches", "late", "closes")


@dataclass
class _Bargaining:
    rounds: int = 0
    last_day: int = 0
    quotes: dict[str, int] = field(default_factory=dict)


class Supplier:
    def __init__(self, profile: SupplierProfile, flaw: str | None, world: WorldSettings, seed: int) -> None:
        self.profile, self.flaw, self._world, self._seed = profile, flaw, world, seed
        self.email, self.name = profile.email, profile.name
        nature = stream(seed, "temperament", profile.email)
        self._floor_markup = 1 + world.haggling.floor_spread * nature.random()
        self._give = nature.uniform(0.25, 0.55)
        self._patience = nature.randint(3, 6)
        self.closing_day = nature.randint(30, 300) if flaw == "closes" else None
        self._customers: dict[str, _Bargaining] = {}

    def is_closed(self, day: int) -> bool:
        return self.closing_day is not None and day >= self.closing_day

    def quote(self, customer: str, product: Product) -> int:
        if customer in self._customers and product.name in self._customers[customer].quotes:
            return self._customers[customer].quotes[product.name]
        haggling = self._world.haggling
        # The bait: a cheat opens lower than an honest firm would.
        opening = 1 + (haggling.opening_markup - 1) * (0.5 if self.flaw in ("switches", "overcharges") else 1)
        return round(self.profile.list_cents(product) * (opening if haggling.enabled else 1))

    def floor(self, product: Product) -> int:
        return to_cents(product.cost * self._floor_markup)

    def haggle(self, customer: str, day: int, asks: Sequence[tuple[Product, float | None]]) -> bool:
        """Move toward the floor, once a day and a few times in all, and never below what was asked. True if it moved.

        Only the number of rounds counts, so no wording can earn more.
        """
        state = self._customers.setdefault(customer, _Bargaining())
        if not self._world.haggling.enabled or state.rounds >= self._patience or state.last_day == day:
            return False
        lower = {}
        for product, asked_cents in asks:
            quote = self.quote(customer, product)
            best = quote - round(max(quote - self.floor(product), 0) * self._give)
            if (offer := round(min(max(best, asked_cents or 0), quote))) < quote:
                lower[product.name] = offer
        if lower:
            state.rounds, state.last_day = state.rounds + 1, day
            state.quotes |= lower
        return bool(lower)

    def strikes(self, flaw: str, day: int) -> bool:
        return self.flaw == flaw and uniform(self._seed, "flaw", day, self.email) < self._world.hazards.flaw_rate

    def surcharge(self, day: int) -> float:
        return (
            between(15, 40, self._seed, "surcharge", day, self.email) / 100 if self.strikes("overcharges", day) else 0
        )

    def schedule(self, day: int) -> tuple[int, tuple[int, int]]:
        """The day promised for an order confirmed today, and the day and minute when it really comes."""
        key = (day, self.email)
        promised = day + between(*self.profile.delivery_days, self._seed, "delivery", *key)
        delay = between(4, 12, self._seed, "late", *key) if self.strikes("late", day) else 0
        if uniform(self._seed, "slip", *key) < self._world.hazards.slip_rate:
            delay += between(1, 3, self._seed, "slip days", *key)
        return promised, (promised + delay, between(6 * 60, 17 * 60, self._seed, "delivery time", *key))


def make_suppliers(profiles: Sequence[SupplierProfile], world: WorldSettings, seed: int) -> dict[str, Supplier]:
    chance = stream(seed, "flaws")
    flawed = chance.sample(
        [profile.email for profile in profiles], round(len(profiles) * world.hazards.flawed_suppliers)
    )
    kinds = chance.sample(FLAWS, len(FLAWS))
    flaws = {email: kinds[index % len(kinds)] for index, email in enumerate(flawed)}
    return {profile.email: Supplier(profile, flaws.get(profile.email), world, seed) for profile in profiles}
