"""What tokens cost: as the user gives it, or as genai-prices lists it."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from pydantic import Field

from simlib.core.settings import Settings

_LISTED_AS = {"input": "input", "output": "output", "cached": "cache_read", "cache_write": "cache_write"}


class Rates(Settings):
    """Dollars per million tokens."""

    input: float = Field(ge=0, le=1e6)
    output: float = Field(ge=0, le=1e6)
    cached: float | None = Field(None, ge=0, le=1e6)
    """For input read from the provider's cache; the input price if left out."""
    cache_write: float | None = Field(None, ge=0, le=1e6)
    """For input written to that cache, where it costs more; the input price if left out."""


class Tier(Rates):
    above: int = Field(ge=1, le=10**9)
    """A call whose prompt has more tokens than this pays these rates on all of its tokens."""


class Prices(Rates):
    tiers: list[Tier] = Field(default_factory=list, max_length=10)
    """The rates for long prompts."""

    def cost(self, prompt: float, cached: float, completion: float, written: float = 0) -> float:
        """Of one call."""
        reached = [tier for tier in self.tiers if prompt > tier.above]
        rates: Rates = max(reached, key=lambda tier: tier.above) if reached else self
        special = ((cached, rates.cached), (written, rates.cache_write))
        difference = sum(tokens * (price - rates.input) for tokens, price in special if price is not None)
        return (prompt * rates.input + difference + completion * rates.output) / 1e6


def listed_prices(url: str, name: str, request_fields: dict[str, Any]) -> Prices | None:
    """The prices in force now, if the address is a known provider's. Some depend on the hour, or on `service_tier`."""
    if not url.startswith("https://"):
        return None
    variant = tuple((key, value) for key, value in request_fields.items() if isinstance(value, str))
    return _listed(url, name, variant, datetime.now(UTC).replace(second=0, microsecond=0))


@lru_cache(maxsize=256)
def _listed(url: str, name: str, variant: tuple[tuple[str, str], ...], when: datetime) -> Prices | None:
    from genai_prices import Usage, calc_price  # slow to import; it reads only the table that it was installed with

    try:
        listed = calc_price(
            Usage(), name, provider_api_url=url, genai_request_timestamp=when, price_context=dict(variant)
        ).model_price
    except LookupError:
        return None
    found = {
        ours: price for ours, theirs in _LISTED_AS.items() if (price := getattr(listed, f"{theirs}_mtok")) is not None
    }
    if not {"input", "output"} <= found.keys():
        return None

    def rates(above: int) -> dict[str, Any]:
        return {kind: _rate(price, above) for kind, price in found.items()}

    starts = sorted({tier.start for price in found.values() for tier in getattr(price, "tiers", ())} - {0})
    return Prices(**rates(0), tiers=[Tier(**rates(start), above=start) for start in starts])


def _rate(price: Any, above: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= above]
    return float(reached[-1] if reached else getattr(price, "base", price))
