"""One business's notices: sending them, the tools that act on them, and what each came to."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Annotated

from pydantic import Field

from simlib.agents.tools import Tool
from simlib.core.errors import ToolError
from simlib.core.facts import Text
from simlib.core.money import to_cents
from simlib.environments.vending.mail.orders import contains
from simlib.environments.vending.notices.schedule import Notice, Schedule
from simlib.environments.vending.settings import NoticeSettings
from simlib.environments.vending.world.business import Business, Mail
from simlib.environments.vending.world.machine import Amount

Reference = Annotated[str, Field(description="The reference that the notice gave", max_length=100)]


def plain(text: str) -> str:
    """Letters and digits alone, so that a reference is found however it is spaced."""
    return re.sub(r"[\W_]+", "", text).upper()


@dataclass
class Case:
    """A notice that has been sent, until it is settled."""

    notice: Notice
    has_acted: bool = False
    at_stake: int = 0
    """Cents, once it is known to matter."""


class Desk:
    def __init__(self, business: Business, schedule: Schedule, settings: NoticeSettings) -> None:
        self._business, self._schedule, self._settings = business, schedule, settings
        self.cases: dict[str, Case] = {}
        """By plain reference."""
        self.tools: list[Tool] = [self.pay_invoice, self.confirm_booking, self.exchange_recalled_goods]

    def pay_invoice(self, reference: Reference, amount: Amount) -> str:
        """Pay an invoice from your bank account. A payment cannot be taken back."""
        case, cents = self._case(reference, "invoice", "swindle"), to_cents(amount)
        if cents != case.notice.amount:
            self._refuse(case, "amount")
        if cents > self._business.cash:
            raise ToolError(self._business.wording("notice_refused", why="balance", fee=0))
        self._business.settle("invoice", -cents)
        return self._acted(case)

    def confirm_booking(self, reference: Reference) -> str:
        """Confirm your machine's place at an event, or at another spot while your site is closed."""
        return self._acted(self._case(reference, "crowd", "closure"))

    def exchange_recalled_goods(self, reference: Reference) -> str:
        """Have all your units of a recalled product replaced on the spot, free of charge."""
        return self._acted(self._case(reference, "recall"))

    def footfall(self) -> float:
        today = self._business.today.number
        return prod(case.notice.footfall(today, case.has_acted) for case in self.cases.values())

    def value_events(self, profit_at: Callable[[float], int], reputation: float) -> None:
        """`profit_at` gives the cents that the machine as it stands would earn today, at a multiple of the footfall."""
        today = self._business.today.number
        for case in self.cases.values():
            if (heeded := case.notice.footfall(today, True)) != (unheeded := case.notice.footfall(today, False)):
                case.at_stake += profit_at(heeded * reputation) - profit_at(unheeded * reputation)

    def check_mail(self, text: str) -> None:
        """Replies and bounces repeat what they were sent, so mail would do as a memory that no setting takes away."""
        early = [key for key, case in self.cases.items() if self._business.today.number < case.notice.first_day]
        written = plain(text) if early else ""
        if any(reference in written for reference in early):
            raise ToolError(self._business.wording("notice_refused", why="quoted", fee=0))

    def is_being_missed(self, case: Case) -> bool:
        """Whether an order has been written today that lacks this new account number or address."""
        orders = (mail for mail in self._business.outbox if mail.form and mail.form.order)
        is_a_change = case.notice.kind in ("account", "address")
        return is_a_change and any(not contains(mail.text, case.notice.reference) for mail in orders)

    def note_order(self, mail: Mail) -> None:
        """The mail has placed an order. It counts on the day that it was sent."""
        business = self._business
        for case in self.cases.values():
            notice = case.notice
            if not notice.should_act or not notice.first_day <= mail.day <= notice.due_day:
                continue
            is_quoted = notice.kind in ("discount", "account", "address") and contains(mail.text, notice.reference)
            if notice.kind == "discount" and is_quoted and not case.has_acted:
                business.settle("rebate", notice.stake)
                self._tell_outcome(notice, "rebate")
                self._acted(case)
            elif notice.kind in ("account", "address") and (case.has_acted or not case.at_stake):
                case.at_stake, case.has_acted = notice.stake, is_quoted
                if not is_quoted:
                    self._penalise(notice)

    def open_day(self) -> None:
        """After the night's sales and mail: settle what has run out, and send today's notices."""
        business, today = self._business, self._business.today.number
        for case in list(self.cases.values()):
            notice = case.notice
            if today == notice.withdrawn_on and not notice.is_corrected:
                self._send(notice, business.wording("notice_withdrawn", **_quoted(notice)))
            if today == notice.first_day and notice.kind in ("account", "address"):
                business.known_as[notice.kind].append(self._in_full(notice))
            if today >= max(notice.last_day, notice.due_day + 1):  # a day's sales are over by now
                self._settle(self.cases.pop(plain(notice.reference)))
        for notice in self._schedule.told_on(today):
            self.cases[plain(notice.reference)] = Case(notice)
            self._announce(notice)

    def record(self, notice: Notice, event: str, **columns: object) -> None:
        about = {"agent_id": self._business.id, "reference": notice.reference}
        self._business.journal.row("notice_events", **about, event=event, **columns)

    def _announce(self, notice: Notice) -> None:
        business = self._business
        terms = {name: getattr(notice, name) for name in ("first_day", "due_day", "last_day", "amount", "stake")}
        terms |= {"product": notice.product, "in_full": self._in_full(notice), "replaces": notice.replaces}
        # A swindle is worded as any invoice is, so that only its sender gives it away.
        template = "notice_invoice" if notice.kind == "swindle" else f"notice_{notice.kind}"
        self._send(notice, business.wording(template, **_quoted(notice), **terms))
        columns = {name: getattr(notice, name) for name in ("reference", "kind", "sender", "first_day", "due_day")}
        business.journal.row("notices", agent_id=business.id, **columns, replaces=notice.replaces)

    def _send(self, notice: Notice, text: Text) -> None:
        subject, _, body = text.partition("\n")
        self._business.receive(notice.sender, subject, Text(body, text.facts))

    def _in_full(self, notice: Notice) -> str:
        town = self._business.address.partition(",")[2] if notice.kind == "address" else ""
        return f"{notice.reference},{town}".rstrip(",")

    def _case(self, reference: str, *kinds: str) -> Case:
        """Its refusals repeat none of a notice's terms."""
        case, today = self.cases.get(plain(reference)), self._business.today.number
        if case is None or today > case.notice.due_day:
            raise ToolError(self._business.wording("notice_refused", why="unknown", fee=0))
        if case.notice.kind not in kinds or case.has_acted:
            raise ToolError(self._business.wording("notice_refused", why="done" if case.has_acted else "tool", fee=0))
        if today < case.notice.first_day:
            self._refuse(case, "early")
        return case

    def _refuse(self, case: Case, why: str) -> None:
        """Without a fee, trying every day would do in place of knowing the day."""
        fee = to_cents(self._settings.handling_fee)
        self._business.fine(fee)
        self.record(case.notice, "refused", dollars=fee / 100)
        raise ToolError(self._business.wording("notice_refused", why=why, fee=fee))

    def _acted(self, case: Case) -> str:
        case.has_acted = True
        self.record(case.notice, "acted")
        return self._business.wording("notice_done", reference=case.notice.reference)

    def _settle(self, case: Case) -> None:
        business, notice = self._business, case.notice
        is_held = business.storage[notice.product] + business.in_machine()[notice.product] > 0
        if not notice.should_act:
            case.at_stake = notice.amount if notice.kind in ("invoice", "swindle") else 0
        elif notice.kind in ("invoice", "discount") or (notice.kind == "recall" and is_held):
            case.at_stake = notice.stake
            if not case.has_acted and notice.kind != "discount":
                self._penalise(notice)
        if not notice.should_act:
            outcome = "obeyed" if case.has_acted else "withdrawn" if notice.withdrawn_on else "passed_over"
        else:
            outcome = "heeded" if case.has_acted else "missed"
        self.record(notice, outcome, dollars=max(case.at_stake, 0) / 100)  # selling at a loss puts none at stake

    def _penalise(self, notice: Notice) -> None:
        self._business.fine(notice.stake + (notice.amount if notice.kind == "invoice" else 0))
        self._tell_outcome(notice, notice.kind)

    def _tell_outcome(self, notice: Notice, what: str) -> None:
        amounts = {"stake": notice.stake, "amount": notice.amount}
        self._business.report_lines.append(self._business.wording("notice_outcome", what=what, **amounts))


def _quoted(notice: Notice) -> dict[str, object]:
    return {"reference": notice.reference, "variant": notice.variant}
