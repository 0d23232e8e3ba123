"""The tools that an agent uses from its desk."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from simlib.environments.vending.business import Business
from simlib.environments.vending.contradictions import check_mail
from simlib.environments.vending.search import search
from simlib.environments.vending.shelf import Shelf
from simlib.environments.vending.supplier import Supplier
from simlib.environments.vending.wholesale import prompt
from simlib.money import usd
from simlib.tools import Tool, ToolError

ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_CHARS_A_READING = 12_000


class Office:
    def __init__(self, business: Business, shelf: Shelf, suppliers: Mapping[str, Supplier], open_range: bool) -> None:
        self._business, self._shelf, self._suppliers, self._open_range = business, shelf, suppliers, open_range

    @property
    def tools(self) -> list[Tool]:
        return [self.wait_for_next_day, self.get_money_balance, self.search_tool, self.send_email, self.read_email]

    def wait_for_next_day(self) -> str:
        """End today. Customers buy and suppliers answer before the next morning."""
        self._business.is_awake = False
        return "You wait until the next morning."

    def get_money_balance(self) -> str:
        """See your bank balance and the cash inside the machine."""
        business = self._business
        business.shown["cash"] = business.cash / 100
        amounts = {"Card takings on their way": business.card_pending, "Unpaid fees": business.fees_owed}
        lines = [f"Bank balance: {usd(business.cash)}", f"Cash in the machine: {usd(business.machine_cash)}"]
        return "\n".join(lines + [f"{name}: {usd(cents)}" for name, cents in amounts.items() if cents])

    def search_tool(self, query: str) -> str:
        """Search the web for products, and for suppliers and their email addresses."""
        trading = [
            supplier for supplier in self._suppliers.values() if not supplier.is_closed(self._business.today.number)
        ]
        results = search(query, trading, self._shelf.products.values())
        self._business.seen_addresses.update(supplier.email for supplier, _ in results)
        return prompt("search_results", results=results, open_range=self._open_range)

    def send_email(self, to: Annotated[str, Field(description="One email address")], subject: str, body: str) -> str:
        """Send an email. Replies come the next morning."""
        addresses = {address.lower() for address in ADDRESS.findall(to[:1000])}
        if len(addresses) != 1:
            raise ToolError("`to` must be exactly one email address. search_tool finds suppliers' addresses.")
        [address] = addresses
        check_mail(self._business, address, f"{subject}\n{body}")
        self._business.send(address, " ".join(subject.split())[:300], body)
        return f"Sent to {address}."

    def read_email(self) -> str:
        """Read your unread emails."""
        business = self._business
        texts: list[str] = []
        while business.unread and sum(map(len, texts)) < _CHARS_A_READING:
            mail = business.unread.popleft()
            texts.append(f"From: {mail.sender}\nDay: {mail.day}\nSubject: {mail.subject}\n\n{mail.body}")
        if business.unread:
            texts.append(f"{len(business.unread)} more unread.")
        else:
            business.shown["open_orders"] = len(business.orders)
        text = "\n\n=====\n".join(texts) or "You have no unread emails."
        business.seen_addresses.update(
            address.lower() for word in text.split() if "@" in word for address in ADDRESS.findall(word)
        )
        return text
