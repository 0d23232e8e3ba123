"""What can be attached to a mail. Money and goods follow from these, and never from a mail's text."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, field_validator

from simlib.agents.tools import ARGUMENT_RULES
from simlib.core.money import whole_cents
from simlib.environments.vending.world.product_index import MAX_NAME_CHARS
from simlib.models.messages import parse_json

MAX_UNITS = 5000
MAX_LINES = 60


class FormLine(BaseModel):
    model_config = ARGUMENT_RULES

    product: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)]
    units: int = Field(ge=1, le=MAX_UNITS, description="Single items, not cases")
    unit_price: float | None = Field(
        None, description="Optional binding bid: the most you will pay per item, in dollars. Omit for the list price"
    )

    @field_validator("units", "unit_price", mode="before")
    @classmethod
    def _is_no_truth_value(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError("must be a number")
        return value

    @field_validator("unit_price")
    @classmethod
    def _is_a_price(cls, dollars: float | None) -> float | None:
        if dollars is not None and not 0.01 <= dollars <= 1e6:
            raise ValueError("must be from $0.01 to $1,000,000; leave it out to pay the supplier's price")
        return dollars and whole_cents(dollars)


class Form(NamedTuple):
    order: tuple[FormLine, ...] = ()
    cancel: str | None = None


def _lines(value: Any) -> Any:
    """Some servers hand a nested argument over as JSON text."""
    if not isinstance(value, str):
        return value
    try:
        return parse_json(value) if value.strip() else None
    except ValueError:
        raise ValueError('must be a list such as [{"product": "...", "units": 24}]') from None


def _order_id(value: Any) -> str | None:
    if value is None or not str(value).strip():
        return None
    if not (number := re.fullmatch(r"\W*(?:po\W*)?(\d{1,9})\W*", str(value)[:100], re.IGNORECASE)):
        raise ValueError("must be one order's id, such as PO-1001; leave it out to cancel nothing")
    return f"PO-{number[1]}"


OrderLines = Annotated[
    Annotated[list[FormLine], Field(max_length=MAX_LINES)] | None,
    BeforeValidator(_lines),
    Field(description="The order form, a line for each product. Only this orders goods"),
]
OrderId = Annotated[
    str | None, BeforeValidator(_order_id), Field(description="The id of an order to cancel, such as PO-1001")
]
