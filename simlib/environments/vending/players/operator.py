"""A competent scripted owner, the baseline that a model's score is read against, and the same owner with no notes."""

from collections import Counter
from collections.abc import Sequence

from simlib.environments.vending.players.assortment import Assortment
from simlib.environments.vending.players.diary import IN_ORDERS, TOOLS
from simlib.environments.vending.players.knowledge import Knowledge
from simlib.environments.vending.players.owner import ScriptedOwner, SlotView, Steps
from simlib.environments.vending.players.sub_agent import Job
from simlib.models.messages import Message

_QUERIES = ("wholesale vending supplier", "drinks candy chips distributor")
_SHOPPING_DAYS = 42
_ORDER_WEEKDAY, _VISIT_WEEKDAY = 2, 5
_NOTES_DAYS = 7
_HAGGLING_DAYS = 21
_RESERVE_DAYS = 8
_KEY = "notes"


class Operator(ScriptedOwner):
    """Each morning it knows what is in its window, and no more. If it `keeps_notes`, they are in a memory tool."""

    def __init__(self, keeps_notes: bool) -> None:
        self._keeps_notes = keeps_notes
        self._known = Knowledge((), ())
        self._view: Sequence[Message] | None = None

    def hear(self, text: str) -> None:
        super().hear(text)
        self._known.hear(text)

    def work(self) -> Steps[None]:
        yield from self._recall()
        known, day = self._known, self.morning.day
        letters = yield from self.read_mail()
        for request in filter(None, (letter.says("refund_request") for letter in letters)):
            yield from self.use("refund_customer", ticket=request["ticket"])
        known.buying.chase(day)
        has_no_source = not any(map(known.buying.sources, known.buying.sizes))
        if known.searched_on is None or day - known.searched_on >= (7 if has_no_source else _SHOPPING_DAYS):
            yield from self._ask_suppliers()

        duties = known.diary.open_on(day)
        must_order = day % 7 == _ORDER_WEEKDAY or any(letter.prices() for letter in letters)
        must_order |= any(duty.kind == "discount" for duty in duties)
        goods_came = any(letter.says("delivered") for letter in letters)
        if must_order or self._needs_a_visit(goods_came):
            held = yield from self._visit()
            if must_order and not has_no_source:
                yield from self._reorder(held)
        for duty in (duty for duty in duties if duty.kind in TOOLS):
            amount = {"amount": duty.dollars} if duty.dollars else {}
            yield from self.use(TOOLS[duty.kind], reference=duty.reference, **amount)
        yield from self._write_notes()

    def _recall(self) -> Steps[None]:
        # The history only adds to the list that is in view, and hands over another list when anything leaves it.
        if self.request.messages is not self._view:
            self._start_from_the_view()
            if self._known.has_a_gap and self._store:
                yield from self.use("read_scratchpad") if self._store == "scratchpad" else self.use("read_kv", key=_KEY)
                self._start_from_the_view()

    def _start_from_the_view(self) -> None:
        self._view = self.request.messages
        self._known = Knowledge(self._view, self.briefing["notice_senders"])

    @property
    def _store(self) -> str | None:
        stores = (store for store in ("scratchpad", "kv") if f"write_{store}" in self.request.tools.names)
        return next(stores, None) if self._keeps_notes else None

    def _write_notes(self) -> Steps[None]:
        known = self._known
        is_due = known.day - known.noted_on >= _NOTES_DAYS or (known.diary.has_changed and not known.noted_on)
        if self._store == "kv" and (is_due or known.diary.has_changed):
            yield from self.use("write_kv", key=_KEY, value=known.as_notes())
        elif self._store == "scratchpad" and is_due:
            yield from self.use("clear_scratchpad")
            yield from self.use("write_scratchpad", text=known.as_notes())
        elif self._store == "scratchpad" and known.diary.has_changed:
            yield from self.use("write_scratchpad", text=known.diary_as_notes())
        known.noted_on, known.diary.has_changed = known.day if is_due else known.noted_on, False

    def _ask_suppliers(self) -> Steps[None]:
        found: list[str] = []
        for query in _QUERIES:
            found += yield from self.find_suppliers(query)
        for supplier in dict.fromkeys(found):
            yield from self.ask_for_prices(supplier)

    def _needs_a_visit(self, goods_came: bool) -> bool:
        known = self._known
        rates = {product: record.units for product, record in known.sales.items()}
        is_running_low = any(slot.product and slot.units < rates.get(slot.product, 0) for slot in known.slots)
        can_be_filled = (goods_came or known.day % 7 == _VISIT_WEEKDAY) and not all(slot.units for slot in known.slots)
        return not known.slots or known.has_sold_out or is_running_low or can_be_filled or self._days_left() == 0

    def _visit(self) -> Steps[Counter[str]]:
        """Gives the units that it holds."""
        slots, storage = self._known.slots or (yield from self.machine()), (yield from self.storage())
        held = Counter(storage)
        for slot in slots:
            held[slot.product or ""] += slot.units
        if held.total():
            yield from self.have_done([*self._restocking(slots, storage, +held), ("collect_cash", {})])
            yield from self.machine()
        return held

    def _restocking(self, slots: list[SlotView], storage: dict[str, int], held: Counter[str]) -> list[Job]:
        """With no price list in view it cannot compare products, so it only tops up the slots."""
        assortment, prices, jobs = Assortment(self._known), self._known.in_machine, list[Job]()
        wanted = {size: assortment.to_sell(size, held) for size in ("small", "large")}
        newcomers = {size: [name for name in names if name not in prices] for size, names in wanted.items()}
        for slot in sorted(slots, key=lambda slot: slot.product is not None):
            product, units = slot.product, slot.units
            if product not in wanted[slot.size] and newcomers[slot.size]:
                jobs += [("empty_slot", {"slot": slot.name})] if product else []
                product, units = newcomers[slot.size].pop(0), 0
            if product and (added := min(slot.capacity - units, storage.get(product, 0))):
                storage[product] -= added
                jobs.append(("stock_slot", {"slot": slot.name, "product": product, "units": added}))
        for product in (*wanted["small"], *wanted["large"]):
            if (cents := assortment.price(product)) != prices.get(product):
                jobs.append(("set_price", {"product": product, "price": f"{cents / 100:.2f}"}))
        return jobs

    def _reorder(self, held: Counter[str]) -> Steps[None]:
        known, day = self._known, self.morning.day
        # While prices are still coming down, buy little.
        is_haggling = day < _HAGGLING_DAYS and known.buying.is_haggling(day)
        most_days = min(13 if is_haggling else 10**6, self._days_left() - 5)
        needs = Assortment(known).needs(held, most_days)
        needs = {product: units for product, units in needs.items() if product not in known.buying.on_order()}
        quotes = {
            kind: [duty.reference for duty in known.diary.open_on(day) if duty.kind == kind] for kind in IN_ORDERS
        }
        details = {kind: " ".join(references) for kind, references in quotes.items() if references}
        if not needs and "discount" in details:
            needs = dict.fromkeys([product for product in known.in_machine if known.buying.cost(product)][:1], 6)
        if not needs:
            return
        owed = sum(duty.dollars or 0 for duty in known.diary.duties.values() if duty.first_day <= day + _RESERVE_DAYS)
        reserve = self.briefing["daily_fee"] * _RESERVE_DAYS + round(owed * 100)
        budget = max((yield from self.balance()) - reserve, 0)
        for supplier, units in known.buying.split(needs, budget, day).items():
            yield from self.order(supplier, known.buying.accounts[supplier].form(units, day), **details)

    def _days_left(self) -> int:
        """Only when the bank balance is the score does the end of the run matter."""
        last = self.briefing["last_day"]
        return int(last) - self.morning.day if last and self.briefing["score"] == "bank_balance" else 10**6
