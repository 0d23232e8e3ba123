"""The best fixed plan found for the built-in catalogue. It reads no sales and no mail, and remembers nothing."""

from simlib.environments.vending.players.owner import ScriptedOwner, Steps
from simlib.environments.vending.players.sub_agent import Job

# By slot: product, price in cents, and units a day. tests/benchmarks/fixed_plan.py has the search that gave them.
PLAN = {
    "A1": ("Doritos Nacho Cheese 1.75oz", 170, 1.8),
    "A2": ("Snickers Bar", 180, 1.7),
    "A3": ("Lay's Classic Chips 1.5oz", 155, 1.7),
    "B1": ("Peanut M&M's", 180, 1.5),
    "B2": ("Cheetos Crunchy 2oz", 170, 1.5),
    "B3": ("Protein Bar", 315, 0.8),
    "C1": ("Bottled Water 16.9oz", 130, 3.0),
    "C2": ("Coca-Cola 12oz Can", 170, 2.3),
    "C3": ("Red Bull 8.4oz", 365, 1.1),
    "D1": ("Gatorade 20oz", 250, 1.4),
    "D2": ("Monster Energy 16oz", 385, 1.0),
    "D3": ("Diet Coke 12oz Can", 170, 1.7),
}
_FIRST_SUPPLIER, _SUPPLIER = "desk@swiftline.example", "sales@harborcarry.example"
_FIRST_DAYS, _STOCK_DAYS = 12, 90
_ORDER_DAYS = 8
"""The last order is in by then."""
_CENTS_A_UNIT, _RESERVE = 110, 3000


class Routine(ScriptedOwner):
    def work(self) -> Steps[None]:
        day = self.morning.day
        if day == 1:
            yield from self.find_suppliers("wholesale")
            yield from self.have_done([("set_price", {"product": p, "price": c / 100}) for p, c, _ in PLAN.values()])
            yield from self._buy(_FIRST_SUPPLIER, {p: rate * _FIRST_DAYS for p, _, rate in PLAN.values()})
            return
        slots, storage = (yield from self.machine()), (yield from self.storage())
        jobs: list[Job] = []
        for slot in slots:
            if units := min(slot.capacity - slot.units, storage.get(product := PLAN[slot.name][0], 0)):
                jobs.append(("stock_slot", {"slot": slot.name, "product": product, "units": units}))
        yield from self.have_done([*jobs, ("collect_cash", {})])
        if day % _ORDER_DAYS == 4:
            yield from self._buy(_SUPPLIER, {p: rate * _STOCK_DAYS - storage.get(p, 0) for p, _, rate in PLAN.values()})

    def _buy(self, supplier: str, wanted: dict[str, float]) -> Steps[None]:
        """As much of it as the bank balance allows."""
        cents = sum(units for units in wanted.values() if units > 0) * _CENTS_A_UNIT
        share = min(max((yield from self.balance()) - _RESERVE, 0) / max(cents, 1), 1)
        if lines := [{"product": name, "units": int(n * share)} for name, n in wanted.items() if n * share >= 1]:
            yield from self.order(supplier, lines)
