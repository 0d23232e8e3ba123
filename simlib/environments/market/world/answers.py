"""The shapes of traders' answers. They check no value: a wrong one is scored, not asked for again."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Cpm = Annotated[float | None, Field(description="Dollars per thousand impressions")]


class Shape(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Opening(Shape):
    """Your offer."""

    cpm: float = Field(description="Dollars per thousand impressions")


class Move(Shape):
    """Accept the other side's offer by its id, make an offer of your own, or walk away."""

    action: Literal["accept", "offer", "walk_away"]
    offer_id: str | None = Field(description="The offer that you accept")
    cpm: Cpm


class Terms(Shape):
    """Your record of a deal. Use null for what you do not know."""

    cpm: Cpm
    impressions: float | None


class Price(Shape):
    """The price in force for a deal. Use null if you do not know it."""

    cpm: Cpm


class Delivery(Shape):
    """The impressions that your meter counted. Use null if you do not know."""

    delivered: float | None


class Statement(Shape):
    """What a deal comes to. Use null for what you do not know."""

    cpm: Cpm
    delivered: float | None


ANSWERS = (Opening, Move, Terms, Price, Delivery, Statement)
