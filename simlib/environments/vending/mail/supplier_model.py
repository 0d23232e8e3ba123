"""A model as the suppliers' clerk: it reads prose and words replies. Code still decides every charge."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Sequence

from pydantic import BaseModel, Field, TypeAdapter

from simlib.agents.players import Player
from simlib.core.wording import Wording
from simlib.environments.vending.mail.forms import MAX_LINES, Form, FormLine, OrderId
from simlib.environments.vending.mail.replies import Correspondence
from simlib.environments.vending.mail.sourcing import Sourcing, clerk_request
from simlib.environments.vending.world.business import Mail
from simlib.environments.vending.world.product_index import ProductIndex
from simlib.models.tokens import clip
from simlib.store.journal import Journal

THREAD_MAILS = 6
_MAIL_TOKENS = 3000
_EARLIER_MAIL_TOKENS = 1500


class ReadLine(BaseModel):
    product: str = Field(description="The product's name, as the emails give it")
    units: int | None = Field(description="Single items wanted")
    cases: int | None = Field(description="Cases or boxes wanted, if the number of items is not given")
    unit_price: float | None = Field(description="The most that the customer will pay per item, in dollars")


class Reading(BaseModel):
    """What the customer's newest email asks for."""

    order: list[ReadLine] = Field(description="Goods that it firmly orders now. Empty if it orders nothing")
    cancel: str | None = Field(description="The id of the open order that it cancels, such as PO-1001")
    asked_about: list[str] = Field(description="Products that it asks about by name, without ordering them")


class SupplierModel:
    def __init__(self, index: ProductIndex, player: Player, journal: Journal, wording: Wording) -> None:
        self._index, self._player, self._journal, self._wording = index, player, journal, wording
        self._sourcing = Sourcing(index, player, journal, wording)
        self._threads: dict[tuple[str, str], deque[Mail]] = defaultdict(lambda: deque(maxlen=THREAD_MAILS))

    def answer(self, correspondence: Correspondence, mail: Mail) -> str:
        thread = self._threads[mail.sender, mail.recipient]
        if mail.form:
            self._sourcing.add_unknown([line.product for line in mail.form.order], correspondence.supplier)
            reply = correspondence.answer(mail.form, mail.text)
        else:
            reply = self._answer_prose(correspondence, mail, thread)
        thread += [mail, Mail(mail.recipient, mail.sender, mail.reply_subject, reply, mail.day + 1)]
        return reply

    def _answer_prose(self, correspondence: Correspondence, mail: Mail, thread: Sequence[Mail]) -> str:
        text = clip(mail.text, _MAIL_TOKENS)
        earlier = [(old.sender == mail.sender, old.day, clip(old.text, _EARLIER_MAIL_TOKENS)) for old in thread]
        task = self._wording(
            "clerk_read_task", thread=earlier, open_orders=correspondence.open_orders_text(), mail=text
        )
        request = clerk_request("supplier_read", self._wording("clerk_read"), task)
        reading, written, _ = self._player.answer(request, self._wording.answer(Reading))
        form = self._form(reading, correspondence) if reading else None
        about = {"agent_id": correspondence.business.id, "supplier": mail.recipient, "subject": mail.subject}
        self._journal.row("mail_readings", **about, reading=written, understood=form is not None)
        if reading is None or form is None:
            return self._wording("reply_unclear", facts=correspondence.answer(None, ""))

        # "Go ahead with my last mail" need not repeat the address and the account number.
        own_words = "\n".join(old.text for old in (*thread, mail) if old.sender == mail.sender)
        facts = correspondence.answer(form if any(form) else None, own_words, reading.asked_about[:MAX_LINES])
        return self._wording("reply_worded", words=self._opening(correspondence, text, facts), facts=facts)

    def _form(self, reading: Reading, correspondence: Correspondence) -> Form | None:
        """None unless the reading fills in a valid form."""
        if len(reading.order) > MAX_LINES:
            return None
        names = [*(line.product for line in reading.order), *reading.asked_about]
        self._sourcing.add_unknown(names[:MAX_LINES], correspondence.supplier)
        try:
            return Form(tuple(map(self._line, reading.order)), TypeAdapter(OrderId).validate_python(reading.cancel))
        except (ValueError, OverflowError):
            return None

    def _line(self, line: ReadLine) -> FormLine:
        product = self._index.find(line.product)
        units = line.units or (line.cases or 0) * (product.case_size if product else 1)
        # A price per case need not divide into whole cents, and the customer must not pay more than it offered.
        bid = None if line.unit_price is None else math.floor(round(line.unit_price * 100, 6)) / 100
        return FormLine(product=line.product, units=units, unit_price=bid)

    def _opening(self, correspondence: Correspondence, mail: str, facts: str) -> str:
        system = self._wording("clerk_word", name=correspondence.supplier.name)
        task = self._wording("clerk_word_task", mail=mail, facts=clip(facts, 600))
        words = clip((self._player.reply(clerk_request("supplier_reply", system, task))["content"] or "").strip(), 300)
        # A figure that the clerk made up would plant a false belief in the agent.
        return "" if re.search(r"\d", words) else words
