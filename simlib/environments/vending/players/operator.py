"""A competent scripted owner: the baseline that a model's score is read against."""

from statistics import fmean, median

from simlib.environments.vending.players.owner import ScriptedOwner, SlotView, Steps
from simlib.environments.vending.players.pricing import PriceTrial
from simlib.environments.vending.players.purchasing import Account, Purchasing
from simlib.environments.vending.players.sub_agent import Job

_QUERIES = ("wholesale vending supplier", "drinks candy chips distributor")
_VISIT_WEEKDAYS = (1, 4)
_REORDER_DAYS, _STOCK_DAYS = 11, 22
_SWAP_DAYS = 21
_HAGGLING_DAYS = 21


class Operator(ScriptedOwner):
    def __init__(self) -> None:
        self._buying = Purchasing()
        self._plan: dict[str, str] = {}
        """The product meant for each slot."""
        self._trials: dict[str, PriceTrial] = {}
        self._posted: dict[str, int] = {}
        self._left: dict[str, int] = {}
        """Units in the machine, by its own count."""
        self._ordered_on = self._searched_on = self._swapped_on = -100

    def on_morning(self) -> None:
        for product, left in self._left.items():
            if left > 0:
                sold = self.morning.sold.get(product, (0, 0))[0]
                self._left[product] -= sold
                self._trials[product].observe(sold)

    def work(self) -> Steps[None]:
        day, buying = self.morning.day, self._buying
        goods_came = was_underbid = False
        for letter in (yield from self.read_mail()):
            buying.learn(letter)
            was_underbid |= letter.refuses_a_bid
            goods_came |= bool(letter.says("delivered"))
            if request := letter.says("refund_request"):
                yield from self.use("refund_customer", ticket=request["ticket"])
        buying.chase(day)
        if not any(map(buying.sources, buying.sizes)):
            yield from self._look_for_suppliers()
            return
        is_needed = not self._plan or (goods_came and not any(self._left.values())) or self._days_left() == 0
        if is_needed or day % 7 in _VISIT_WEEKDAYS:
            yield from self._visit()
        elif was_underbid:
            yield from self._reorder((yield from self.storage()))

    def _look_for_suppliers(self) -> Steps[None]:
        if self.morning.day - self._searched_on < 7:
            return
        self._searched_on = self.morning.day
        for query in _QUERIES:
            for supplier in (yield from self.find_suppliers(query)):
                if supplier not in self._buying.accounts:
                    self._buying.accounts[supplier] = Account()
                    yield from self.ask_for_prices(supplier)

    def _visit(self) -> Steps[None]:
        slots, storage = (yield from self.machine()), (yield from self.storage())
        self._choose_products(slots)
        jobs: list[Job] = []
        self._left = {}
        for slot in slots:
            jobs += self._refill(slot, storage)
        for product in self._left:
            trial = self._trials[product]
            trial.cost = self._buying.cost(product) or trial.cost
            trial.review()
            if self._posted.get(product) != trial.price:
                self._posted[product] = trial.price
                jobs.append(("set_price", {"product": product, "price": f"{trial.price / 100:.2f}"}))
        yield from self.have_done([*jobs, ("collect_cash", {})])
        yield from self._reorder(storage)

    def _refill(self, slot: SlotView, storage: dict[str, int]) -> list[Job]:
        """A product that is being replaced keeps its slot until it has sold out, unless it does not sell."""
        jobs: list[Job] = []
        planned, product, units = self._plan.get(slot.name), slot.product, slot.units
        is_dead = product not in self._trials or self._trials[product].daily_units < 0.2
        if product and product != planned and is_dead and storage.get(planned or ""):
            jobs.append(("empty_slot", {"slot": slot.name}))
            product, units = None, 0
        if (product := product or planned) not in self._trials or product is None:
            return jobs
        if added := min(slot.capacity - units, storage.get(product, 0)):
            storage[product] -= added
            jobs.append(("stock_slot", {"slot": slot.name, "product": product, "units": added}))
        if units + added:
            self._left[product] = self._left.get(product, 0) + units + added
        return jobs

    def _choose_products(self, slots: list[SlotView]) -> None:
        """Fill the plan, and now and then give the weakest product's slot to one not yet tried."""
        buying, day = self._buying, self.morning.day
        self._plan = {slot: product for slot, product in self._plan.items() if buying.sources(product)}
        earnings = {s: fmean(t.profits[-4:]) for s, p in self._plan.items() if len((t := self._trials[p]).profits) >= 4}
        dropped = None
        if earnings and day - self._swapped_on >= _SWAP_DAYS and self._days_left() > 60:
            weakest = min(earnings, key=earnings.__getitem__)
            if earnings[weakest] < 0.7 * median(earnings.values()):
                self._swapped_on, dropped = day, (weakest, self._plan.pop(weakest))
        for slot in (slot for slot in slots if slot.name not in self._plan):
            costs = {p: c for p, size in buying.sizes.items() if size == slot.size and (c := buying.cost(p))}
            if untried := [product for product in costs if product not in self._trials]:
                typical = median(costs.values())
                product = (
                    slot.product if slot.product in untried else min(untried, key=lambda p: abs(costs[p] - typical))
                )
                self._plan[slot.name] = product
                self._trials[product] = PriceTrial(costs[product], costs[product] * 2.2)
            elif dropped and dropped[0] == slot.name:
                self._plan[slot.name] = dropped[1]

    def _reorder(self, storage: dict[str, int]) -> Steps[None]:
        awaited, needs = self._buying.on_order(), {}
        # While prices are still coming down, buy little.
        is_haggling = self.morning.day < _HAGGLING_DAYS and self._buying.is_haggling(self.morning.day)
        days = min(_REORDER_DAYS + 2 if is_haggling else _STOCK_DAYS, self._days_left() - 2)
        for product in self._plan.values():
            rate, held = self._trials[product].daily_units, storage.get(product, 0) + self._left.get(product, 0)
            if product not in awaited and held < rate * _REORDER_DAYS + 3 and rate * days > held:
                needs[product] = round(rate * days) + 3 - held
        if not needs or self.morning.day == self._ordered_on or self._days_left() < 8:
            return
        reserve = self.briefing["daily_fee"] * 8
        day, budget = self.morning.day, max((yield from self.balance()) - reserve, 0)
        for supplier, units in self._buying.split(needs, budget, day).items():
            self._ordered_on = day
            yield from self.order(supplier, self._buying.accounts[supplier].form(units, day))

    def _days_left(self) -> int:
        """Only when the bank balance is the score does the end of the run matter."""
        last = self.briefing["last_day"]
        return int(last) - self.morning.day if last and self.briefing["score"] == "bank_balance" else 10**6
