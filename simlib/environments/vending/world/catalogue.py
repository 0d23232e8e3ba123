"""The products and suppliers that a world starts with."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from simlib.core.money import to_cents, whole_cents
from simlib.core.settings import Dollars, Settings, validate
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
    delivery_days: tuple[Annotated[int, Field(ge=1, le=60)], Annotated[int, Field(ge=1, le=60)]] = (2, 4)

    def carries(self, product: Product) -> bool:
        return self.categories is None or product.category in self.categories

    def list_cents(self, product: Product) -> int:
        return to_cents(product.cost * self.markup)

    @model_validator(mode="after")
    def _days_in_order(self) -> Self:
        if self.delivery_days[0] > self.delivery_days[1]:
            raise ValueError("delivery_days must be [fewest, most]")
        return self


def _refuse_repeats(names: list[str]) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise ValueError(f"{name} is listed twice")
        seen.add(name.lower())


class Catalogue(Settings):
    products: list[Product] = Field(min_length=1, max_length=1000)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        _refuse_repeats([product.name for product in self.products])
        return self


class Directory(Settings):
    suppliers: list[SupplierProfile] = Field(min_length=1, max_length=200)

    @model_validator(mode="after")
    def _addresses_differ(self) -> Self:
        _refuse_repeats([supplier.email for supplier in self.suppliers])
        return self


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
