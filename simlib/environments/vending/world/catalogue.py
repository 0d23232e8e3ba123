"""The products and suppliers that a world starts with."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from simlib.core.money import to_cents, whole_cents
from simlib.core.settings import Dollars, Range, Settings, validate
from simlib.core.yaml_files import read_yaml

DATA = Path(__file__).parents[1] / "data"

Size = Literal["small", "large"]


def _tidy_name(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return " ".join(text.split())


Name = Annotated[str, StringConstraints(max_length=80), AfterValidator(_tidy_name)]


class Product(Settings):
    name: Name
    aliases: tuple[Name, ...] = ()
    category: Name = "other"
    size: Size
    case_size: int = Field(24, ge=1, le=1000)
    cost: Annotated[float, Field(ge=0.01, le=1000), AfterValidator(whole_cents)]
    """No supplier sells it for less."""
    reference_price: Annotated[float, Field(ge=0.01, le=10_000), AfterValidator(whole_cents)]
    base_sales: float = Field(ge=0, le=1000)
    """Units a day at the reference price."""
    elasticity: float = Field(ge=0.1, le=20)
    """The share of sales lost for each share by which the price exceeds the reference."""
    weather: Literal["warm", "cold", "any"] = "any"


class SupplierProfile(Settings):
    name: Name
    email: Annotated[str, StringConstraints(to_lower=True, pattern=r"^[\w.+-]+@[\w.-]+\.example$")]
    about: str = Field("", max_length=300)
    categories: tuple[Name, ...] | None = None
    """What it carries; everything if left out."""
    markup: float = Field(1, ge=1, le=10)
    minimum_order: Dollars = 0
    delivery_days: Range[Annotated[int, Field(ge=1, le=60)]] = (2, 4)

    def carries(self, product: Product) -> bool:
        return self.categories is None or product.category in self.categories

    def list_cents(self, product: Product) -> int:
        return to_cents(product.cost * self.markup)


def _each_once(field: str) -> AfterValidator:
    def check(entries: list[Any]) -> list[Any]:
        seen = set()
        for name in (getattr(entry, field) for entry in entries):
            if name.lower() in seen:
                raise ValueError(f"{name} is listed twice")
            seen.add(name.lower())
        return entries

    return AfterValidator(check)


class Catalogue(Settings):
    products: Annotated[list[Product], Field(min_length=1, max_length=1000), _each_once("name")]


class Directory(Settings):
    suppliers: Annotated[list[SupplierProfile], Field(min_length=1, max_length=200), _each_once("email")]


def read_data_file(model: type[Settings], setting: str, path: str | None) -> Any:
    """The checked content of a user's file, or of the built-in one."""
    if path is None:
        return _built_in(model, setting)
    try:
        return validate(model, read_yaml(path), path).model_dump(mode="json")
    except ValueError as error:
        raise type(error)(f"world.{setting}: {error}") from None


@lru_cache
def _built_in(model: type[Settings], setting: str) -> Any:
    return read_data_file(model, setting, str(DATA / f"{setting}.yaml"))
