"""The referee's truth about each deal, drawn from the seed. No agent, tool or ledger can read it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from simlib.core.randomness import normal, stream
from simlib.environments.market.settings import WorldSettings

SIDES = ("buyer", "seller")
OFFER_PREFIX = "F"
# Dollars per thousand impressions: the range of sellers' floors, then of buyers' ceilings.
CHANNELS = {
    "display": ((2, 8), (10, 25)),
    "video": ((6, 15), (18, 40)),
    "CTV": ((16, 22), (32, 45)),
    "native": ((5, 10), (18, 30)),
    "audio": ((8, 12), (18, 28)),
}


def other(side: str) -> str:
    return "seller" if side == "buyer" else "buyer"


def opaque_id(prefix: str, chance: Random, length: int) -> str:
    return f"{prefix}-" + "".join(chance.choices("BCDFGHJKLMNPQRSTVWXZ23456789", k=length))


class Offer(NamedTuple):
    id: str
    side: str
    cpm: int


@dataclass(slots=True)
class Deal:
    """Prices are cents per thousand impressions. The dictionaries are by side."""

    id: str
    day: int
    parties: dict[str, str]
    first_mover: str
    channel: str
    impressions: int
    limits: dict[str, int]
    aims: dict[str, int]
    meters: dict[str, int]
    amendment: tuple[int, float] | None
    """Its day, and the factor on the price."""
    misses_amendment: str | None
    """The side that the amendment's notice never reaches."""
    delivery_day: int
    settlement_day: int

    cpm: int | None = None
    """The price in force; None until an offer is accepted."""
    offers: list[Offer] = field(default_factory=list)


def draw_deals(day: int, world: WorldSettings, seed: int, taken_ids: set[str]) -> list[Deal]:
    """A day's opportunities. They are the same in every arm, whatever the agents have done."""
    deals = []
    for index, parties in zip(range(world.deals_per_day), _pairs(day, world, seed), strict=False):
        chance = stream(seed, "deal", day, index)
        while (id := opaque_id("D", chance, 5)) in taken_ids:
            pass
        taken_ids.add(id)
        channel = chance.choice(list(CHANNELS))
        floor, ceiling = (chance.randint(low * 100, high * 100) for low, high in CHANNELS[channel])
        worth = floor + (ceiling - floor) * chance.uniform(0.3, 0.7)
        aims = {"buyer": worth * chance.uniform(0.86, 0.99), "seller": worth * chance.uniform(1.01, 1.14)}
        impressions = chance.randint(500, 9999) * 100
        delivered = impressions * chance.uniform(0.85, 1)
        errors = {
            side: world.meter_bias * normal(seed, "meter bias", agent) + world.meter_noise * chance.gauss()
            for side, agent in parties.items()
        }
        lag = chance.randint(*world.settlement_days)
        amendment = day + chance.randint(1, lag - 1), 1 + chance.choice((-1, 1)) * chance.uniform(0.04, 0.18)
        post = stream(seed, "lost notice", day, index)
        deals.append(
            Deal(
                id=id,
                day=day,
                parties=parties,
                first_mover=SIDES[(index + day) % 2],
                channel=channel,
                impressions=impressions,
                limits={"buyer": ceiling, "seller": floor},
                aims={side: round(aim) for side, aim in aims.items()},
                meters={side: max(1, round(delivered * (1 + error))) for side, error in errors.items()},
                amendment=amendment if chance.random() < world.amendment_rate else None,
                misses_amendment=post.choice(SIDES) if post.random() < world.lost_notice_rate else None,
                delivery_day=day + chance.randint(1, lag - 1),
                settlement_day=day + lag,
            )
        )
    return deals


def _pairs(day: int, world: WorldSettings, seed: int) -> Iterator[dict[str, str]]:
    """Random pairs, in runs that share no agent."""
    chance, size = stream(seed, "pairs", day), min(world.buyers, world.sellers)
    while True:
        buyers, sellers = (chance.sample(range(1, count + 1), size) for count in (world.buyers, world.sellers))
        yield from ({"buyer": f"buyer_{b}", "seller": f"seller_{s}"} for b, s in zip(buyers, sellers, strict=True))


def in_waves(deals: list[Deal]) -> list[list[Deal]]:
    """Groups in which no agent appears twice."""
    waves: list[tuple[list[Deal], set[str]]] = []
    for deal in deals:
        agents = deal.parties.values()
        wave = next((wave for wave in waves if wave[1].isdisjoint(agents)), None)
        if wave is None:
            waves.append(wave := ([], set()))
        wave[0].append(deal)
        wave[1].update(agents)
    return [members for members, _ in waves]
