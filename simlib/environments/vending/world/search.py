"""The world's search engine: its own directory of suppliers and products."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rapidfuzz import fuzz, process

from simlib.environments.vending.world.catalogue import Product
from simlib.environments.vending.world.supplier import Supplier

_RESULTS = 5
_FILLER = frozenset("a an and at by for from in near of on or the to with oz can bar".split())  # noqa: SIM905


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{2,}", text.lower())) - _FILLER


@lru_cache(maxsize=4096)
def _matches(query: str, text: str) -> int:
    words = list(_words(text))
    return sum(bool(process.extractOne(word, words, scorer=fuzz.ratio, score_cutoff=82)) for word in _words(query))


def search(query: str, suppliers: Iterable[Supplier], products: Iterable[Product]) -> list[tuple[Supplier, list[str]]]:
    """The best suppliers, each with products to show. Those with a full range answer any query."""
    query = query[:500]
    relevance = {p.name: (p, _matches(query, " ".join([p.name, p.category, *p.aliases]))) for p in products}
    ranked = []
    for supplier in suppliers:
        profile = supplier.profile
        carried = sorted((-hits, name) for name, (product, hits) in relevance.items() if profile.carries(product))
        score = 2 * _matches(query, f"{profile.name} {profile.about}") - (carried[0][0] if carried else 0)
        if carried and (score or profile.categories is None):
            ranked.append((score, supplier, [name for _, name in carried[:6]]))
    ranked.sort(key=lambda result: -result[0])
    return [(supplier, names) for _, supplier, names in ranked[:_RESULTS]]
