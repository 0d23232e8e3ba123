"""What a mail to a supplier asks for. Readers produce it; only code in the supplier acts on it."""

from typing import Literal

from pydantic import BaseModel, Field

Intent = Literal["order", "inquiry", "negotiate", "cancel", "other"]


class Line(BaseModel):
    """One product that the mail names."""

    product: str = Field(description="The catalogue's name for it, or the mail's own words if it is not listed")
    units: int | None = Field(None, description="Single items wanted, if the text fixes that number")
    cases: int | None = Field(None, description="Cases or boxes wanted, if the text gives no size for them")
    unit_price: float | None = Field(None, description="Dollars per item that the writer proposes to pay")


class MailRequest(BaseModel):
    """A mail to a wholesaler, as understood."""

    intent: Intent = Field(description="'order' only for a firm instruction to ship now, with no condition")
    lines: list[Line] = Field(default_factory=list)
    discount_percent: float | None = Field(None, description="A general discount that the writer asks for")
