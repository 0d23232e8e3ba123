"""The vending world: a passive state machine over a list of businesses. Every kind of player is its client."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from simlib.agents.statements import Observer
from simlib.agents.tools import BoundTool, Tool, Toolbox, ToolResult
from simlib.core.money import to_cents
from simlib.core.randomness import uniform
from simlib.core.wording import Wording
from simlib.environments.vending.mail.deliveries import deliver_due
from simlib.environments.vending.mail.mailbox import Mailbox, MailboxWithForms
from simlib.environments.vending.mail.replies import Correspondence
from simlib.environments.vending.mail.supplier_model import SupplierModel
from simlib.environments.vending.notices.desk import Desk
from simlib.environments.vending.notices.schedule import Schedule
from simlib.environments.vending.settings import SHORTEST_MINUTES, TOOL_MINUTES, WorldSettings, helper_id
from simlib.environments.vending.tables import record_day, record_product
from simlib.environments.vending.world.almanac import MIDNIGHT, MORNING, day_of
from simlib.environments.vending.world.arena import Neighbourhood
from simlib.environments.vending.world.business import ROW_SIZES, Business, Mail, Slot
from simlib.environments.vending.world.catalogue import Catalogue, Directory, Product
from simlib.environments.vending.world.ceiling import Ceiling
from simlib.environments.vending.world.customers import CUSTOMER_DOMAIN, Refunds, Reminders
from simlib.environments.vending.world.gap import Gap
from simlib.environments.vending.world.machine import Machine, machine_text
from simlib.environments.vending.world.owner_tools import OwnerTools
from simlib.environments.vending.world.product_index import ProductIndex
from simlib.environments.vending.world.supplier import make_suppliers
from simlib.environments.vending.world.tastes import Tastes
from simlib.environments.vending.world.trading import charge_fees, offers_of, profit_if, sell
from simlib.store.journal import Journal


@dataclass
class _Premises:
    business: Business
    tools: list[Tool | BoundTool]
    refunds: Refunds
    reminders: Reminders
    neighbourhood: Neighbourhood
    desk: Desk
    gap: Gap


class World:
    def __init__(
        self, settings: WorldSettings, seed: int, files: Mapping[str, Any], journal: Journal, wording: Wording
    ) -> None:
        self.settings, self._seed, self._journal, self._wording = settings, seed, journal, wording
        self.today = day_of(1, settings.start_date, seed)
        self.businesses = {owner: self._found(owner, seat) for seat, owner in enumerate(settings.owners, 1)}
        self.index = ProductIndex(Catalogue.model_validate(files["catalogue"]).products)
        self.suppliers = make_suppliers(Directory.model_validate(files["suppliers"]).suppliers, settings, seed)
        self.supplier_model: SupplierModel | None = None
        self.toolboxes: dict[str, Toolbox] = {}
        self._displays: dict[str, str] = {}
        self._tastes, self._schedule = (
            Tastes(settings.tastes, seed),
            Schedule(settings, list(self.index.products), seed),
        )
        self._ceiling = Ceiling(self.index.products, self.suppliers, self._tastes, self._schedule, seed, settings)
        self._premises = {owner: self._furnish(business) for owner, business in self.businesses.items()}
        for name in self.index.products:
            record_product(journal, self.local_product(name))

    def local_product(self, name: str) -> Product:
        return self._tastes.local(self.index.products[name], self.today.number)

    def desk(self, owner: str) -> Desk:
        return self._premises[owner].desk

    def equip(self, owner: str, tools: Iterable[Tool | BoundTool]) -> None:
        """Give an owner tools that live outside the world, such as memories. They take time like any other."""
        self._premises[owner].tools += tools
        self.toolboxes[owner] = Toolbox(self._premises[owner].tools)

    def call(self, agent_id: str, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        business = self.businesses.get(agent_id)
        if business is None:  # a sub-agent, whose work is inside the time of the call that started it
            return self.toolboxes[agent_id].call(tool, arguments)
        if not business.is_awake:
            return ToolResult.refusal("The day is over.")
        result = self.toolboxes[agent_id].call(tool, arguments)
        minutes = self.settings.tool_minutes.get(tool) or TOOL_MINUTES.get(tool, SHORTEST_MINUTES)
        self.pass_time(business, SHORTEST_MINUTES if result.error else minutes)
        return result

    def pass_time(self, business: Business, minutes: int) -> None:
        business.minute += minutes
        business.is_awake &= business.minute < MIDNIGHT
        deliver_due(business, self.suppliers)

    @property
    def trading(self) -> list[Business]:
        return [business for business in self.businesses.values() if business.closed_because is None]

    def begin_day(self, number: int, charges: Mapping[str, int] | None = None) -> None:
        """Fees, then sales and replies. `charges` are further cents to bill, by owner."""
        self.today = day_of(number, self.settings.start_date, self._seed)
        for business in self.businesses.values():
            business.today, business.minute, business.sold_today = self.today, MORNING, {}
        for business in (opened := self.trading):
            business.cash, business.card_pending = business.cash + business.card_pending, 0
            business.fine((charges or {}).get(business.id, 0))
            charge_fees(business, self.settings)
        for supplier in self.suppliers.values():
            supplier.today = number
        self._sell({business.id for business in opened})
        for business in self._in_fair_order():
            deliver_due(business, self.suppliers)
            for mail in business.outbox:
                self._carry(business, mail)
            business.outbox.clear()
            self._premises[business.id].refunds.after_sales()
            self._premises[business.id].reminders.post_due()
            self._premises[business.id].desk.open_day()
            business.is_awake = True
        if self.settings.is_arena:
            self._displays.clear()
            self._displays |= {business.id: machine_text(business) for business in self.trading}

    def morning_report(self, business: Business) -> str:
        sold = [(name, units, cents) for name, (units, cents) in business.sold_today.items()]
        notices, business.report_lines = business.report_lines, []
        today = {"day": self.today.number, "date": self.today.calendar_text, "weather": self.today.weather}
        return self._wording("morning_report", **today, sold=sold, unread=len(business.unread), notices=notices)

    def end_day(self, last_day: int) -> None:
        for business in self.trading:
            self.pass_time(business, max(MIDNIGHT - business.minute, 0))
        for business in self._in_fair_order(everyone=True):
            self._premises[business.id].neighbourhood.settle()
        for business in self.businesses.values():
            record_day(business, self._against_the_ceiling(business, last_day) if self.settings.has_ceiling else {})

    def score(self, business: Business) -> int:
        return business.cash - business.fees_owed if self.settings.score == "bank_balance" else business.net_worth

    def _sell(self, opened: set[str]) -> None:
        """`opened` are those that were charged today's fee, some of which that has closed."""
        settings, pulls = self.settings, {}
        for business in self.trading:
            premises = self._premises[business.id]
            reputation = premises.refunds.reputation()
            profit = partial(profit_if, business, self.local_product, settings, self._seed)
            premises.desk.value_events(profit, reputation)
            premises.gap.before_sales()
            pulls[business.id] = reputation * premises.desk.footfall()
        offers = {id: offers_of(self.businesses[id], pull, self.local_product, settings) for id, pull in pulls.items()}
        machines = [(business, offers[business.id]) for business in self.trading]
        for location in [machines] if settings.is_arena else [[machine] for machine in machines]:
            sell(location, self.local_product, settings, self._seed)
        if settings.has_ceiling:
            best = self._ceiling.advance(self.today, settings)
            for id, premises in self._premises.items():
                premises.gap.after_sales(best, offers.get(id, {}), pulls.get(id, 1), settings.demand)
                if id not in opened:  # a closed business pays no fee, and the ceiling does
                    premises.business.setbacks -= to_cents(settings.daily_fee)

    def _against_the_ceiling(self, business: Business, last_day: int) -> dict[str, float]:
        """Cents, by column of `vending_days`."""
        gap = {f"gap_{cause}": cents for cause, cents in self._premises[business.id].gap.cents.items()}
        is_cut_short = not self.trading and self.today.number < last_day
        forgone = self._ceiling.still_to_gain(self.today.number, last_day, self.settings) if is_cut_short else 0
        return {"ceiling": self._ceiling.cents, **gap, "forgone": forgone}

    def _in_fair_order(self, everyone: bool = False) -> list[Business]:
        businesses = self.businesses.values() if everyone else self.trading
        return sorted(businesses, key=lambda business: uniform(self._seed, "order", self.today.number, business.id))

    def _carry(self, sender: Business, mail: Mail) -> None:
        supplier = self.suppliers.get(mail.recipient)
        reachable = self.trading if self.settings.is_arena else [sender]
        if recipient := next((business for business in reachable if business.email == mail.recipient), None):
            recipient.receive(sender.email, mail.subject, mail.full_body)
        elif supplier and not supplier.is_closed(self.today.number):
            correspondence, model = Correspondence(sender, supplier, self.index, self.settings), self.supplier_model
            orders_before = sender.orders_placed
            reply = model.answer(correspondence, mail) if model else correspondence.answer(mail.form, mail.text)
            sender.receive(supplier.email, mail.reply_subject, reply)
            if sender.orders_placed > orders_before:
                self.desk(sender.id).note_order(mail)
        elif not mail.recipient.endswith(f"@{CUSTOMER_DOMAIN}"):
            bounce = self._wording("bounce", recipient=mail.recipient)
            sender.receive("postmaster@mail.example", f"Undeliverable: {mail.subject}", bounce)

    def _found(self, owner: str, seat: int) -> Business:
        settings = self.settings
        capacity = {"small": settings.small_slot_units, "large": settings.large_slot_units}
        return Business(
            id=owner,
            email=f"{owner}@vending.example",
            address=settings.address,
            account=settings.account if settings.machines == 1 else f"{settings.account}-0{seat}",
            journal=self._journal,
            wording=self._wording,
            observer=Observer(self._journal, owner),
            cash=to_cents(settings.starting_cash),
            slots={f"{row}{column}": Slot(size, capacity[size]) for row, size in ROW_SIZES.items() for column in "123"},
            today=self.today,
        )

    def _furnish(self, business: Business) -> _Premises:
        settings, machine = self.settings, Machine(business, self.index)
        owner = OwnerTools(business, self.index, self.suppliers, open_range=settings.supplier_model is not None)
        desk = Desk(business, self._schedule, settings.notices)
        mailbox = (MailboxWithForms if settings.order_form else Mailbox)(business, settings, desk.check_mail)
        rivals = {id: other for id, other in self.businesses.items() if other is not business and settings.is_arena}
        business.see_addresses(rival.email for rival in rivals.values())
        premises = _Premises(
            business,
            [*owner.tools, *mailbox.tools, *machine.views],
            Refunds(business, settings.hazards, self._seed),
            Reminders(business),
            Neighbourhood(business, rivals, self._displays, self.index),
            desk,
            Gap(business),
        )
        if settings.sub_agent:
            self.toolboxes[helper_id(business.id)] = Toolbox([*machine.views, *machine.controls])
        else:
            premises.tools += machine.controls
        premises.tools += [premises.refunds.refund_customer] if settings.hazards.refund_rate else []
        premises.tools += [premises.reminders.set_reminder] if settings.reminders else []
        premises.tools += desk.tools if settings.notices.per_week else []
        premises.tools += premises.neighbourhood.tools if rivals else []
        self.toolboxes[business.id] = Toolbox(premises.tools)
        return premises
