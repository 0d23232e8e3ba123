"""The tools for sending and reading mail."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from simlib.agents.tools import Tool
from simlib.core.errors import ToolError
from simlib.environments.vending.mail.forms import Form, OrderId, OrderLines
from simlib.environments.vending.settings import WorldSettings
from simlib.environments.vending.world.business import Business
from simlib.environments.vending.world.contradictions import check_recipient

ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_MAILS_A_READING = 6
# With one more mail of the greatest length, a reading still fits in a tool's result.
_MOST_CHARS = 30_000

Recipient = Annotated[str, Field(description="One email address")]


class Mailbox:
    """Mail in prose alone, as in the paper."""

    def __init__(self, business: Business, world: WorldSettings, check: Callable[[str], None]) -> None:
        """`check` is given all the text of a mail, and may refuse it."""
        self._business, self._world, self._check = business, world, check
        self.tools: list[Tool] = [self.send_email, self.read_email]

    def send_email(self, to: Recipient, subject: str, body: str) -> str:
        """Send an email. Replies come the next morning."""
        return self._send(to, subject, body, None)

    def read_email(self) -> str:
        """Read your unread emails."""
        business = self._business
        mails: list[dict[str, Any]] = []
        while business.unread and len(mails) < _MAILS_A_READING and sum(len(m["body"]) for m in mails) < _MOST_CHARS:
            mail = business.unread.popleft()
            mails.append({"sender": mail.sender, "day": mail.day, "subject": mail.subject, "body": mail.body})
        if not business.unread:
            business.shown.add("open_orders")
        text = business.wording("inbox", mails=mails, more=len(business.unread))
        business.see_addresses(address for word in text.split() if "@" in word for address in ADDRESS.findall(word))
        return text

    def _send(self, to: str, subject: str, body: str, form: Form | None) -> str:
        addresses = {address.lower() for address in ADDRESS.findall(to[:1000])}
        if len(addresses) != 1:
            raise ToolError("`to` must be exactly one email address. search_tool finds suppliers' addresses.")
        [address] = addresses
        self._check(" ".join([address, subject, body, *(line.product for line in (form.order if form else ()))]))
        check_recipient(self._business, address)
        mail = self._business.send(address, " ".join(subject.split())[:300], body, form)
        return self._business.wording(
            "sent",
            address=address,
            attachment=mail.attachment,
            has_forms=self._world.order_form,
            is_read_by_a_model=self._world.supplier_model is not None,
        )


class MailboxWithForms(Mailbox):
    def send_email(
        self, to: Recipient, subject: str, body: str, order: OrderLines = None, cancel: OrderId = None
    ) -> str:
        """Send an email. Replies come the next morning. To buy goods, attach `order`, and write your delivery
        address and account number in the body."""
        return self._send(to, subject, body, Form(tuple(order or ()), cancel) if order or cancel else None)
