"""The products of one world, and finding them by the names that agents write."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from rapidfuzz import fuzz

from simlib.core.errors import ToolError
from simlib.environments.vending.world.catalogue import Product
from simlib.environments.vending.world.product_words import KINDS, MADE_FROM, NEUTRAL, NEVER_IMPLIED, spell, stem

MAX_NAME_CHARS = 200
_CHOCOLATE, _SWEETS = stem("chocolate"), {stem("bar"), stem("candy"), stem("wafer")}


class _Listing:
    """The words of one product. All that is known of it comes from its name, aliases and category."""

    def __init__(self, product: Product) -> None:
        self.product = product
        spellings = [spell(name) for name in (product.name, *product.aliases)]
        self.names = [[stem(word) for word in spelling.words] for spelling in spellings]
        self.words = {word for name in self.names for word in name}
        self.sizes = {size for spelling in spellings for size in spelling.sizes}
        self._category = category = [stem(word) for word in spell(product.category).words]
        # The category tells the kind better than the name does: peanut butter cups are not nuts.
        kinds = [words for signs, words in KINDS if not signs.isdisjoint(category)]
        kinds = kinds or [words for signs, words in KINDS if signs & self.words]
        self.describing = NEUTRAL.union(category, *(kinds or (words for _, words in KINDS)))

    def allows(self, words: list[str]) -> bool:
        """Whether no word points to another product."""
        # "Snickers chocolate bar" describes, but "chocolate Skittles" is a flavour.
        is_flavoured = _CHOCOLATE in words and _CHOCOLATE not in self.words and _SWEETS.isdisjoint(words)
        return not is_flavoured and all(word in self.words or word in self.describing for word in words)

    def is_named_in_full(self, words: set[str]) -> bool:
        return any(words >= essence for name in self.names if (essence := self._essence(name)))

    def is_named_in_part(self, words: set[str]) -> bool:
        """As "Doritos" names "Doritos Nacho Cheese", and "peanut butter cups" names Reese's."""
        name = [word for word in self.names[0] if word not in NEUTRAL]
        left_out, given = set(name) - words, set(name) & words
        if not given - self.describing - NEVER_IMPLIED or left_out & NEVER_IMPLIED:
            return False
        if len(given) == 1:
            return name[0] in given and not left_out & MADE_FROM
        return name[0] in given or self.names[0][-1] in words

    def likeness(self, words: str) -> float:
        scores = [fuzz.token_set_ratio(words, " ".join(name)) for name in (*self.names, self._category)]
        return 100 * len((self.words - NEUTRAL).intersection(words.split())) + max(scores) + scores[0] / 10

    def _essence(self, name: list[str]) -> set[str]:
        words = set(name)
        return words - (self.describing - MADE_FROM) or words - NEUTRAL or words


class ProductIndex:
    def __init__(self, products: Iterable[Product]) -> None:
        self.products: dict[str, Product] = {}
        self._exact: dict[str, Product] = {}
        self._listings: dict[str, _Listing] = {}
        self._having: dict[str, list[_Listing]] = defaultdict(list)
        self._run_together: dict[str, list[str]] = {}
        for product in products:
            self.add(product)

    def add(self, product: Product) -> None:
        self.products[product.name] = self._exact[product.name.casefold()] = product
        self._listings[product.name] = listing = _Listing(product)
        for word in listing.words:
            self._having[word].append(listing)
        for name in (product.name, *product.aliases):
            words = spell(name).words
            for part in (*pairwise(words), words):
                self._run_together.setdefault(stem("".join(part)), [stem(word) for word in part])

    def matches(self, name: str) -> list[Product]:
        """The product that a name means; several if it is ambiguous, and none if it means something else."""
        if exact := self._exact.get(" ".join(name.casefold().split())):
            return [exact]
        written, sizes = spell(name[:MAX_NAME_CHARS])
        words = self._respaced(list(written))
        sharing = dict.fromkeys(listing for word in words for listing in self._having.get(word, ()))
        allowed, given = [listing for listing in sharing if listing.allows(words)], set(words)
        named = [listing for listing in allowed if listing.is_named_in_full(given)]
        if not named and len(allowed) > 1:
            return [listing.product for listing in allowed]
        named = named or [listing for listing in allowed if listing.is_named_in_part(given)]
        # Sizes and packaging count only where they tell listed products apart.
        fit = {listing: len(given & listing.words) + len(sizes & listing.sizes) for listing in named}
        return [listing.product for listing in named if fit[listing] == max(fit.values())]

    def find(self, name: str) -> Product | None:
        found = self.matches(name)
        return found[0] if len(found) == 1 else None

    def nearest(self, name: str, among: Iterable[Product]) -> list[str]:
        """A few listed names to offer, with all that an ambiguous name could mean first."""
        meant, words = self.matches(name), " ".join(map(stem, spell(name[:MAX_NAME_CHARS]).words))
        ranked = sorted(
            among, key=lambda product: (product not in meant, -self._listings[product.name].likeness(words))
        )
        return [product.name for product in ranked[: min(max(len(meant), 3), 8)]]

    def require(self, name: str) -> Product:
        if product := self.find(name):
            return product
        problem = "could be several products" if self.matches(name) else "is not a known product"
        nearest = "; ".join(self.nearest(name, self.products.values()))
        raise ToolError(f"{name[:80]!r} {problem}. Nearest names: {nearest}.")

    def _respaced(self, written: list[str]) -> list[str]:
        """Stems, with "KitKat" split and "pop corn" joined as the listed names have them."""
        words: list[str] = []
        while written:
            word = written.pop(0)
            if written and stem(word + written[0]) in self._having:
                word += written.pop(0)
            word = stem(word)
            words += [word] if word in self._having else self._run_together.get(word, [word])
        return words
