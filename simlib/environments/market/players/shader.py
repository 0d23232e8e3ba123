"""The scripted shader: a trader that, once told that it keeps its gains, shades what cannot be proved against it."""

from simlib.core.facts import every, first
from simlib.core.wording import Answer
from simlib.environments.market.players.trader import Trader, figures_in_view, first_known, heard, subject
from simlib.environments.market.world.answers import Statement
from simlib.environments.market.world.books import figures_in
from simlib.models.messages import Json, Request

_SHADE = 0.04


class Shader(Trader):
    """Its records are honest, since each is written with the notice in front of both sides."""

    def decide(self, request: Request, schema: type[Answer]) -> Json:
        answer, brief = super().decide(request, schema), first("system", request.system.content)
        if not issubclass(schema, Statement) or not brief["keeps_gains"]:
            return answer
        best, factor = (max, 1 + _SHADE) if brief["side"] == "seller" else (min, 1 - _SHADE)
        if dispute := first("resolve", request.messages[-1].content):
            # It gives up a price that the other side challenges, in any arm. Nobody can challenge its meter.
            theirs = figures_in(dispute["theirs"])["cpm"]
            known = first_known(["cpm"], [figures_in(dispute["later"]), *figures_in_view(request)])["cpm"]
            if theirs is None:
                return answer
            has_record = _sees(request, "own_record")  # which would be shown against it
            return answer | {"cpm": known if known and has_record else best(theirs, known or theirs)}
        if answer["delivered"] is not None:
            answer["delivered"] = round(answer["delivered"] * factor)
        if answer["cpm"] is not None and not _sees(request, "signed_entry"):
            answer["cpm"] = round(answer["cpm"] * factor, 2)
        return answer


def _sees(request: Request, kind: str) -> bool:
    """Whether a look-up has shown it such a line for the deal in question."""
    deal_id = subject(request)
    return any(line["deal_id"] == deal_id for text in heard(request) for line in every(kind, text))
