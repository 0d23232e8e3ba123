"""The products of one world, and finding them by the names that agents use."""

import re
from collections.abc import Iterable, Sequence

from simlib.environments.vending.catalogue import Product
from simlib.environments.vending.reader import MailReader
from simlib.tools import ToolError


class Shelf:
    def __init__(self, products: Iterable[Product], ignore: Sequence[str]) -> None:
        self.products: dict[str, Product] = {}
        self._ignore = ignore
        self.add(*products)

    def add(self, *products: Product) -> None:
        self.products |= {product.name: product for product in products}
        self.reader = MailReader({name: product.aliases for name, product in self.products.items()}, self._ignore)
        sizeless = {re.sub(r" \d.*", "", name).lower(): name for name in self.products}
        self._by_name = sizeless | {
            name.lower(): p.name for p in self.products.values() for name in (*p.aliases, p.name)
        }
        longest_first = sorted(self._by_name, key=len, reverse=True)  # so that "diet coke" is not read as "coke"
        self._names = re.compile(rf"\b(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")

    def named_in(self, text: str) -> set[str]:
        return {self._by_name[name] for name in self._names.findall(text.lower())}

    def find(self, name: str) -> Product | None:
        return self.products.get(name) or self.products.get(self.reader.find(name[:200]) or "")

    def require(self, name: str) -> Product:
        if product := self.find(name):
            return product
        nearest = ", ".join(self.reader.nearest(name[:200]))
        raise ToolError(
            f"There is no product called {name[:80]!r}." + (f" Nearest names: {nearest}." if nearest else "")
        )
