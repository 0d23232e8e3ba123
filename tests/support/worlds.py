"""A vending world with no agents and no storage, for tests of its rules."""

import json

from simlib.core.facts import facts_of
from simlib.core.wording import Wording, read_wording
from simlib.environments.vending.study import VENDING
from simlib.environments.vending.world.world import World
from simlib.runs.checks import check_params
from simlib.runs.engine import Engine
from simlib.runs.params import load_params
from simlib.store.journal import Journal, Recording
from tests.support.responders import SUPPLIER, order_mail


class RememberingJournal(Journal):
    def __init__(self):
        super().__init__(Recording())
        self.written = []

    def row(self, table, /, **columns):
        self.written.append((table, {"day": self.day, **columns}))

    def rows(self, table):
        return [row for name, row in self.written if name == table]


def unrecorded(source=None, **overrides):
    """The journal of a scripted run that is played in memory, with its `score`."""
    params, journal = load_params(source, overrides), RememberingJournal()
    engine = Engine(check_params(params), params)
    engine.journal.row = lambda table, /, **columns: journal.row(table, **{"day": engine.journal.day} | columns)
    while engine.play_day():
        pass
    journal.score = engine.score
    return journal


def is_a_notice(mail):
    return any(kind.startswith("notice_") for kind, _ in facts_of(mail.body))


class Sandbox:
    def __init__(self, seed=1, **settings):
        params = load_params({"study": "vending", "world": {"sub_agent": False, **settings}})
        self.journal = RememberingJournal()
        wording = Wording(read_wording([VENDING.prompts], VENDING.answers, None))
        self.world = World(params.world, seed, params.data_files(), self.journal, wording)
        self.owner = params.world.owners[0]
        self.business = self.world.businesses[self.owner]
        self.journal.day = 1
        self.world.begin_day(1)

    def call(self, tool, agent=None, **arguments):
        return self.world.call(agent or self.owner, tool, json.loads(json.dumps(arguments)))

    def days_pass(self, days=1):
        for _ in range(days):
            self.world.end_day(self.journal.day)
            self.journal.day += 1
            self.world.begin_day(self.journal.day)

    def rows(self, table):
        return self.journal.rows(table)

    def mail(self, body, subject="Order", to=SUPPLIER, **attachments):
        """The reply, next morning."""
        self.business.unread.clear()
        assert not self.call("send_email", to=to, subject=subject, body=body, **attachments).error
        self.days_pass()
        return [mail for mail in self.business.unread if not is_a_notice(mail)][-1].body

    def order(self, items, **options):
        return self.mail(**order_mail(items, **{"account": self.business.account} | options))

    def sell(self, prices, days, slots=("C1", "C2", "C3", "D1", "D2", "D3")):
        """Keep machines full of gifted goods: `prices` is {agent: [(product, dollars) for each slot]}."""
        for _ in range(days):
            for agent, layout in prices.items():
                business = self.world.businesses[agent]
                for slot, (product, price) in zip(slots, layout, strict=False):
                    if room := business.slots[slot].capacity - business.slots[slot].units:
                        business.receive_goods(product, room, 0)
                        assert not self.call("stock_slot", agent, slot=slot, product=product, units=room).error
                    assert not self.call("set_price", agent, product=product, price=price).error
            self.days_pass()
        return {agent: sum(row["units"] for row in self.rows("sales") if row["agent_id"] == agent) for agent in prices}
