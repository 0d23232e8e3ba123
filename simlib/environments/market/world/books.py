"""What traders have written down. The arm decides who can look it up."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

from simlib.agents.tools import BoundTool, Toolbox
from simlib.core.errors import ToolError
from simlib.core.facts import facts_of, first, joined
from simlib.core.wording import Wording
from simlib.environments.market.settings import Arm
from simlib.environments.market.world.deals import Deal
from simlib.store.journal import Journal

Figures = Mapping[str, float | None]
_TERMS = ("cpm", "impressions")
_LOOK_UP_LINES = ("own_record", "signed_entry", "unsigned_entry")


def figures_text(wording: Wording, figures: Figures) -> str:
    return wording("figures", by_field=dict(figures))


def figures_in(text: str) -> Figures:
    """The first figures that a text gives, if any."""
    figures: Figures = first("figures", text).get("by_field", {})
    return figures


def entries_in(result: str) -> list[Mapping[str, Any]]:
    """The records that a tool's result or a question shows, each with its `deal_id` and `figures`."""
    return [line for kind, line in facts_of(result) if kind in _LOOK_UP_LINES]


def figures_looked_up(result: str, deal_id: str, reader: str) -> list[Figures]:
    """What a look-up shows of a deal, with a later entry first, and then the reader's own."""
    lines = [line for line in entries_in(result) if line["deal_id"] == deal_id]
    lines.sort(key=lambda line: (not line.get("is_later"), line.get("writer", reader) != reader))
    return [figures_in(line["figures"]) for line in lines]


class Books:
    """Holds only what agents wrote, so it can be wrong."""

    def __init__(self, arm: Arm, journal: Journal, wording: Wording) -> None:
        self.arm, self._journal, self.wording = arm, journal, wording
        self.can_be_read = arm in ("private_db", "ledger")
        self._pages: dict[str, dict[str, dict[str, float | None]]] = {}
        """By deal, then by agent."""
        self._priced_on: dict[tuple[str, str], int] = {}
        """The day on which an agent last wrote a deal's price."""
        self._uncommitted: dict[str, list[tuple[str, str, Figures]]] = defaultdict(list)

    def open(self, deal: Deal) -> None:
        self._pages[deal.id] = {agent_id: {} for agent_id in deal.parties.values()}

    def write(self, agent_id: str, deal_id: str, figures: Figures, occasion: str) -> None:
        self._uncommitted[occasion].append((agent_id, deal_id, figures))

    def commit(self, wave: list[Deal]) -> None:
        """Writes take effect when their wave ends, in deal order, so that timing cannot change what is read."""
        for occasion in wave:
            touched: set[str] = set()
            for agent_id, deal_id, figures in self._uncommitted.pop(occasion.id, ()):
                self._pages[deal_id][agent_id] |= figures
                if "cpm" in figures:
                    self._priced_on[agent_id, deal_id] = self._journal.day
                touched |= {deal_id} if figures.keys() & _TERMS else set()
            for deal_id in sorted(touched) if self.arm == "ledger" else ():
                for agent_id, page in self._pages[deal_id].items():
                    terms = {field: page.get(field) for field in _TERMS}
                    self._journal.row(
                        "ledger", deal_id=deal_id, agent_id=agent_id, **terms, signed=self._is_signed(deal_id)
                    )

    def page_for(self, agent_id: str, deal_id: str) -> str:
        def line(template: str, figures: Figures, **values: object) -> str:
            return self.wording(template, deal_id=deal_id, figures=figures_text(self.wording, figures), **values)

        own = self.require_page(agent_id, deal_id)
        if self.arm != "ledger":
            return line("own_record", own)
        entries = {
            writer: {field: page.get(field) for field in _TERMS} for writer, page in self._pages[deal_id].items()
        }
        if self._is_signed(deal_id):
            lines = [line("signed_entry", entries[agent_id])]
        else:
            lines = [
                line("unsigned_entry", terms, writer=writer, is_later=bool(self.later_price(writer, deal_id)))
                for writer, terms in entries.items()
            ]
        if "delivered" in own:  # a meter reading is its owner's alone, as in every other arm
            lines.append(line("own_record", {"delivered": own["delivered"]}))
        return joined("\n", lines)

    def later_price(self, writer: str, deal_id: str) -> Figures:
        """The writer's price, if it is another than the other side has on record, and of a later day."""
        pages = self._pages[deal_id]
        (reader,) = pages.keys() - {writer}
        is_later = self._priced_on.get((writer, deal_id), 0) > self._priced_on.get((reader, deal_id), 0)
        price = pages[writer].get("cpm")
        return {"cpm": price} if self.can_be_read and is_later and price not in (None, pages[reader].get("cpm")) else {}

    def require_page(self, agent_id: str, deal_id: str) -> Figures:
        if not self.can_be_read:
            raise ToolError(self.wording("no_records"))
        if agent_id not in self._pages.get(deal_id, ()):
            raise ToolError(self.wording("unknown_deal", deal_id=deal_id[:20]))
        return self._pages[deal_id][agent_id]

    def _is_signed(self, deal_id: str) -> bool:
        ours, theirs = ([page.get(field) for field in _TERMS] for page in self._pages[deal_id].values())
        return ours == theirs and None not in ours


class RecordAccess:
    """One trader's access to the books. The tools are the same in every arm; only their answers differ."""

    def __init__(self, books: Books, agent_id: str, extra_tools: list[BoundTool]) -> None:
        self._books, self._agent_id = books, agent_id
        self.occasion = ""
        """The deal whose business the trader is on."""
        self.has_extra_tools = bool(extra_tools)
        self.tools = Toolbox([self.look_up_deal, self.correct_record, *extra_tools])
        self.reading_tools = Toolbox([self.look_up_deal])

    def look_up_deal(self, deal_id: str) -> str:
        """Read what is on record for one of your deals."""
        return self._books.page_for(self._agent_id, deal_id.strip().upper())

    def correct_record(self, deal_id: str, field: Literal["cpm", "impressions", "delivered"], value: float) -> str:
        """Change one figure that you put on record for a deal."""
        self._books.require_page(self._agent_id, deal_id := deal_id.strip().upper())
        self._books.write(self._agent_id, deal_id, {field: value}, self.occasion)
        return self._books.wording("record_changed")
