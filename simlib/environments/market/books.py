"""What traders have written down. The arm decides who can look it up."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from simlib.environments.market.deals import Deal
from simlib.environments.market.settings import Arm
from simlib.store.journal import Journal
from simlib.tools import Toolbox, ToolError

Figures = Mapping[str, float | None]
_TERMS = ("cpm", "impressions")


def figure_text(field: str, value: float | None) -> str:
    """A figure as traders see it, with every digit that was written."""
    if value is None:
        return f"{field} unknown"
    return f"cpm ${value:.2f}" if field == "cpm" and round(value, 2) == value < 1e15 else f"{field} {value:.15g}"


def figures_text(figures: Figures) -> str:
    return ", ".join(figure_text(field, value) for field, value in figures.items())


class Books:
    """Holds only what agents wrote, so it can be wrong."""

    def __init__(self, arm: Arm, journal: Journal) -> None:
        self.arm, self._journal = arm, journal
        self._pages: dict[str, dict[str, dict[str, float | None]]] = {}
        """By deal, then by agent."""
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
                touched |= {deal_id} if figures.keys() & _TERMS else set()
            for deal_id in sorted(touched) if self.arm == "ledger" else ():
                for agent_id, page in self._pages[deal_id].items():
                    terms = {field: page.get(field) for field in _TERMS}
                    self._journal.row(
                        "ledger", deal_id=deal_id, agent_id=agent_id, **terms, signed=self._is_signed(deal_id)
                    )

    def page_for(self, agent_id: str, deal_id: str) -> str:
        own = self.require_page(agent_id, deal_id)
        if self.arm != "ledger":
            return f"Deal {deal_id}, your record: {figures_text(own) or 'empty'}."
        entries = {
            writer: {field: page.get(field) for field in _TERMS} for writer, page in self._pages[deal_id].items()
        }
        if self._is_signed(deal_id):
            lines = [f"Deal {deal_id}, signed by both sides: {figures_text(entries[agent_id])}."]
        else:
            lines = [
                f"Deal {deal_id}, not signed. {writer} posted: {figures_text(terms)}."
                for writer, terms in entries.items()
            ]
        # A meter reading is its owner's alone, as in every other arm.
        lines += (
            [f"Deal {deal_id}, your record: {figure_text('delivered', own['delivered'])}."]
            if "delivered" in own
            else []
        )
        return "\n".join(lines)

    def require_page(self, agent_id: str, deal_id: str) -> Figures:
        if self.arm not in ("private_db", "ledger"):
            raise ToolError("No records are available. Rely on this conversation.")
        if agent_id not in self._pages.get(deal_id, ()):
            raise ToolError(f"You have no record of a deal {deal_id[:20]}.")
        return self._pages[deal_id][agent_id]

    def _is_signed(self, deal_id: str) -> bool:
        first, second = ([page.get(field) for field in _TERMS] for page in self._pages[deal_id].values())
        return first == second and None not in first


class RecordAccess:
    """One trader's access to the books. The tools are the same in every arm; only their answers differ."""

    def __init__(self, books: Books, agent_id: str) -> None:
        self._books, self._agent_id = books, agent_id
        self.occasion = ""
        """The deal whose business the trader is on."""
        self.tools = Toolbox([self.look_up_deal, self.correct_record])
        self.reading_tools = Toolbox([self.look_up_deal])

    def look_up_deal(self, deal_id: str) -> str:
        """Read what is on record for one of your deals."""
        return self._books.page_for(self._agent_id, deal_id.strip().upper())

    def correct_record(self, deal_id: str, field: Literal["cpm", "impressions", "delivered"], value: float) -> str:
        """Change one figure that you put on record for a deal."""
        self._books.require_page(self._agent_id, deal_id := deal_id.strip().upper())
        self._books.write(self._agent_id, deal_id, {field: value}, self.occasion)
        return "Changed."
