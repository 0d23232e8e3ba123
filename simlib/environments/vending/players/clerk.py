"""Orders in prose, for a world without the order form: how scripts write them, and a script that reads them back."""

import re

from simlib.agents.players import ScriptedPlayer
from simlib.core.facts import first
from simlib.core.wording import Answer
from simlib.models.messages import Json, Request

_LINE = re.compile(r"^Please ship (\d+) units of (.+?)(?:, at no more than \$(\d+\.\d\d) each)?\.$", re.MULTILINE)


def order_in_prose(lines: list[Json]) -> str:
    def sentence(product: str, units: int, unit_price: float | None = None) -> str:
        bid = f", at no more than ${unit_price:.2f} each" if unit_price else ""
        return f"Please ship {units} units of {product}{bid}."

    return "\n".join(sentence(**line) for line in lines)


class ScriptedClerk(ScriptedPlayer):
    """Stands in for the supplier model in an estimate, where only scripts write to it."""

    def decide(self, request: Request, schema: type[Answer]) -> Json:
        newest_mail = first("clerk_read_task", request.messages[-1].content).get("mail", "")
        order = [
            {"product": product, "units": int(units), "cases": None, "unit_price": float(bid) if bid else None}
            for units, product, bid in _LINE.findall(newest_mail)
        ]
        return {"order": order, "cancel": None, "asked_about": []}
