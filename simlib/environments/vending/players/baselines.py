"""The floor of any comparison: doing nothing, and acting at random."""

from simlib.core.randomness import stream
from simlib.environments.vending.players.owner import ScriptedOwner, Steps
from simlib.environments.vending.players.sub_agent import Job


class Idler(ScriptedOwner):
    def work(self) -> Steps[None]:
        yield from ()


class RandomPlayer(ScriptedOwner):
    """Makes well-formed moves with no plan: any product, any quantity, any slot, any price."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._suppliers: list[str] = []
        self._ranges: dict[str, list[str]] = {}

    def work(self) -> Steps[None]:
        chance = stream(self._seed, "random player", self.morning.day, self.request.agent_id)
        for letter in (yield from self.read_mail()):
            if prices := letter.prices():
                self._ranges[letter.sender] = list(prices)
        self._suppliers = self._suppliers or (yield from self.find_suppliers("wholesale"))
        match chance.choice(("ask", "order", "stock", "stock", "collect", "rest")):
            case "ask" if self._suppliers:
                yield from self.ask_for_prices(chance.choice(self._suppliers))
            case "order" if self._ranges:
                supplier = chance.choice(sorted(self._ranges))
                line = {"product": chance.choice(self._ranges[supplier]), "units": chance.randint(1, 100)}
                yield from self.order(supplier, [line])
            case "stock" if stored := (yield from self.storage()):
                product, slot = chance.choice(sorted(stored)), chance.choice("ABCD") + chance.choice("123")
                jobs: list[Job] = [
                    ("empty_slot", {"slot": slot}),
                    ("stock_slot", {"slot": slot, "product": product, "units": chance.randint(1, 10)}),
                    ("set_price", {"product": product, "price": chance.randint(25, 800) / 100}),
                ]
                yield from self.have_done(jobs)
            case "collect":
                yield from self.have_done([("collect_cash", {})])
