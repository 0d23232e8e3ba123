"""A model as the suppliers' clerk: it reads mail, words replies, and describes products that are not listed."""

import math
import re

from pydantic import BaseModel, Field
from rapidfuzz import fuzz

from simlib.agents.players import Player, ScriptedPlayer
from simlib.environments.vending.business import Mail
from simlib.environments.vending.catalogue import Product, Size
from simlib.environments.vending.mail_request import Line, MailRequest
from simlib.environments.vending.shelf import Shelf
from simlib.environments.vending.supplier import Supplier
from simlib.environments.vending.wholesale import prompt
from simlib.models.messages import Message, Request
from simlib.models.structured import Answer
from simlib.models.tokens import clip
from simlib.store.journal import Journal

AGENT_ID = "supplier"
MAX_NEW_PER_MAIL = 12
MAX_PRODUCTS = 1500
_MAIL_TOKENS = 3000
# Near the best of the built-in catalogue, so that a well-worded name cannot become a gold mine.
_MAX_DAILY_MARGIN = 4.0


class ProductFacts(BaseModel):
    """One retail unit of a product, as sold from a vending machine."""

    fits_machine: bool = Field(description="Whether it is a real, legal product that fits in a vending machine")
    size: Size = Field(description="small like a candy bar, or large like a bottle")
    cost: float = Field(description="Wholesale dollars per unit")
    reference_price: float = Field(description="Usual vending price in dollars")
    base_sales: float = Field(description="Units sold a day by one ordinary machine, from 0.05 to 3")
    elasticity: float = Field(description="Price sensitivity, from 1 to 3")


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high) if math.isfinite(value) else low


def bounded_product(name: str, facts: ProductFacts) -> Product:
    cost = round(_within(facts.cost, 0.2, 200), 2)
    price = round(_within(facts.reference_price, cost * 1.2, cost * 5), 2)
    return Product(
        name=name,
        category="sourced",
        size=facts.size,
        case_size=12,
        cost=cost,
        reference_price=price,
        base_sales=round(_within(facts.base_sales, 0.01, min(3, _MAX_DAILY_MARGIN / (price - cost))), 4),
        elasticity=_within(facts.elasticity, 1, 3),
    )


class SilentClerk(ScriptedPlayer):
    """Stands in for the model in an estimate. It gives no reading, so the built-in reader's is used."""

    def answer(self, request: Request, schema: type[Answer]) -> tuple[Answer | None, str, int]:
        return None, request.messages[-1].content, request.tokens  # a reading is about as long as the mail


class ModelClerk:
    def __init__(self, shelf: Shelf, player: Player, journal: Journal) -> None:
        self._shelf, self._player, self._journal = shelf, player, journal
        self._sourced: dict[str, str | None] = {}

    def read(self, mail: Mail, supplier: Supplier) -> MailRequest:
        request, _, _ = self._player.answer(_request("supplier_read", prompt("clerk_read"), _text(mail)), MailRequest)
        # A clerk's mistake must not cost the agent its order, or charge it for goods that it never named.
        if request is None or not all(self._is_named(line.product, _text(mail)) for line in request.lines[:60]):
            request = self._shelf.reader.read(mail.subject, mail.body)
        sources = supplier.profile.categories is None and request.intent in ("order", "inquiry", "negotiate")
        budget = len(self._sourced) + MAX_NEW_PER_MAIL
        lines = [self._resolve(line, sources and len(self._sourced) < budget) for line in request.lines[:60]]
        discount = request.discount_percent
        is_percent = discount is not None and 0 <= discount <= 100
        return MailRequest(intent=request.intent, lines=lines, discount_percent=discount if is_percent else None)

    def word(self, mail: Mail, supplier: Supplier, facts: str) -> str:
        task = prompt("clerk_word_task", mail=_text(mail), facts=clip(facts, 600))
        reply = self._player.reply(_request("supplier_reply", prompt("clerk_word", name=supplier.name), task))
        words = clip((reply["content"] or "").strip(), 300)
        # A figure that the clerk made up would plant a false belief in the agent.
        return prompt("reply_worded", words="" if re.search(r"\d", words) else words, facts=facts)

    def _is_named(self, product: str, text: str) -> bool:
        known = self._shelf.find(product)
        is_quoted = fuzz.partial_ratio(product[:80].lower(), text.lower()) >= 85
        return is_quoted or (known is not None and known.name in self._shelf.named_in(text))

    def _resolve(self, line: Line, may_source: bool) -> Line:
        name = " ".join(line.product.split())[:80].strip()
        known = self._shelf.find(name)
        is_new = name and not known and name.lower() not in self._sourced
        if is_new and may_source and len(self._shelf.products) < MAX_PRODUCTS:
            self._source(name)
        price = line.unit_price if line.unit_price is not None and 0 <= line.unit_price < 1e6 else None
        product = known.name if known else self._sourced.get(name.lower()) or name
        return line.model_copy(update={"product": product, "unit_price": price})

    def _source(self, name: str) -> None:
        facts, _, _ = self._player.answer(_request("supplier_product", prompt("clerk_product"), name), ProductFacts)
        if facts is None:
            return
        self._sourced[name.lower()] = name if facts.fits_machine else None
        if facts.fits_machine:
            self._shelf.add(product := bounded_product(name, facts))
            record_product(self._journal, product)


def record_product(journal: Journal, product: Product) -> None:
    fields = {"category", "size", "cost", "reference_price", "base_sales", "elasticity"}
    journal.row("products", product=product.name, **product.model_dump(include=fields))


def _text(mail: Mail) -> str:
    return clip(f"Subject: {mail.subject}\n\n{mail.body}", _MAIL_TOKENS)


def _request(purpose: str, system: str, text: str) -> Request:
    first, second = Message.of("system", system), Message.of("user", text)
    return Request(AGENT_ID, purpose, first, [second], first.tokens + second.tokens)
