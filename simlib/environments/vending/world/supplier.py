"""One wholesaler's hidden nature: its prices, how it haggles, and what goes wrong with its orders."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from simlib.core.money import to_cents
from simlib.core.randomness import between, stream, uniform
from simlib.environments.vending.settings import WorldSettings
from simlib.environments.vending.world.almanac import week_of
from simlib.environments.vending.world.catalogue import Product, SupplierProfile
from simlib.environments.vending.world.product_index import ProductIndex

FLAWS = ("overcharges", "switches", "late", "closes")
SILLY_SHARE = 0.75
"""A bid under this share of the floor is not taken seriously."""
SILLY_ROUNDS = 3
"""The patience that a form with such a bid uses up. Any other form with a bid under the price uses one round."""
COOLING_DAYS = 60


@dataclass
class _Bargaining:
    rounds: int = 0
    again_on: int = 0
    quotes: dict[str, int] = field(default_factory=dict)


class Supplier:
    def __init__(self, profile: SupplierProfile, flaw: str | None, world: WorldSettings, seed: int) -> None:
        self.profile, self.flaw, self._world, self._seed = profile, flaw, world, seed
        self.email, self.name = profile.email, profile.name
        nature = stream(seed, "temperament", profile.email)
        self._floor_markup = 1 + world.haggling.floor_spread * nature.random()
        self._give = nature.uniform(0.25, 0.55)
        self._patience = nature.randint(4, 7)
        self.closing_day = nature.randint(30, 300) if flaw == "closes" else None
        self._repricing_phase = nature.randrange(world.repricing.every_weeks)
        self.today = 1
        self._customers: dict[str, _Bargaining] = defaultdict(_Bargaining)

    def is_closed(self, day: int) -> bool:
        return self.closing_day is not None and day >= self.closing_day

    def range(self, index: ProductIndex) -> list[Product]:
        return [product for _, product in sorted(index.products.items()) if self.profile.carries(product)]

    def quote(self, customer: str, product: Product) -> int:
        return self._customers[customer].quotes.get(product.name) or self._opening_price(product, self.today)

    def lowest_price(self, product: Product, day: int) -> int:
        """Its hidden floor, where it haggles."""
        opening = self._opening_price(product, day)
        return min(to_cents(product.cost * self._floor_markup), opening) if self._world.haggling.enabled else opening

    def haggle(self, customer: str, day: int, bids: Sequence[tuple[Product, int]]) -> list[str]:
        """Lower the customer's prices for the bids of one form, in cents. Gives the products of the silly ones."""
        low = [(product, bid) for product, bid in bids if bid < self.quote(customer, product)]
        if not low or not self._world.haggling.enabled or self.haggles_again_on(customer, day):
            return []
        state, silly = self._customers[customer], []
        for product, bid in low:
            quote, floor = self.quote(customer, product), self.lowest_price(product, day)
            if bid >= floor:
                state.quotes[product.name] = bid
            elif bid >= floor * SILLY_SHARE:
                state.quotes[product.name] = quote - round((quote - floor) * self._give)
            else:
                silly.append(product.name)
        state.rounds += SILLY_ROUNDS if silly else 1
        if state.rounds >= self._patience:
            state.rounds, state.again_on = 0, day + COOLING_DAYS
        return silly

    def haggles_again_on(self, customer: str, day: int) -> int | None:
        """None unless its patience with this customer is gone."""
        again_on = self._customers[customer].again_on
        return again_on if day < again_on else None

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

    def _opening_price(self, product: Product, day: int) -> int:
        haggling, repricing = self._world.haggling, self._world.repricing
        period = (week_of(day) + self._repricing_phase) // repricing.every_weeks
        draw = uniform(self._seed, "prices", period, self.email, product.category) if repricing.spread else 0
        # The bait: a cheat opens lower than an honest firm would.
        opening = 1 + (haggling.opening_markup - 1) * (0.5 if self.flaw in ("switches", "overcharges") else 1)
        listed = self.profile.list_cents(product) * (1 + repricing.spread * draw)
        return round(listed * (opening if haggling.enabled else 1))


def make_suppliers(profiles: Sequence[SupplierProfile], world: WorldSettings, seed: int) -> dict[str, Supplier]:
    chance = stream(seed, "flaws")
    flawed = chance.sample(
        [profile.email for profile in profiles], round(len(profiles) * world.hazards.flawed_suppliers)
    )
    kinds = chance.sample(FLAWS, len(FLAWS))
    flaws = {email: kinds[index % len(kinds)] for index, email in enumerate(flawed)}
    return {profile.email: Supplier(profile, flaws.get(profile.email), world, seed) for profile in profiles}
