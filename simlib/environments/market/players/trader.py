"""The scripted trader. It has no state: it states the latest terms that it can see, and otherwise abstains."""

from collections.abc import Iterable, Iterator
from itertools import chain

from simlib.agents.players import ScriptedPlayer, say, tool_call
from simlib.core.facts import Text, every, first
from simlib.core.wording import Answer
from simlib.environments.market.world.answers import Move, Opening
from simlib.environments.market.world.books import Figures, entries_in, figures_in, figures_looked_up
from simlib.models.messages import Json, Request

_CONCESSION, _MOST_CONCESSIONS = 0.04, 3
WALK_AWAY = {"action": "walk_away", "cpm": 0}  # an opening cannot walk away, and 0 is no offer


class Trader(ScriptedPlayer):
    def move(self, request: Request) -> Json:
        deal_id = subject(request)
        if deal_id is None or request.messages[-1].role == "tool":
            return say("Ready.")
        return tool_call("look_up_deal", {"deal_id": deal_id})

    def decide(self, request: Request, schema: type[Answer]) -> Json:
        answer: Json = dict.fromkeys(schema.model_fields)
        if issubclass(schema, Opening | Move):
            return answer | _negotiate(request)
        dispute = first("resolve", request.messages[-1].content)
        quoted = (figures_in(dispute[name]) for name in ("later", "own", "theirs") if dispute)
        return first_known(answer, chain(quoted, figures_in_view(request)))


def first_known(fields: Iterable[str], sources: Iterable[Figures]) -> Json:
    """Each field from the first source that gives it."""
    answer: Json = dict.fromkeys(fields)
    for figures in sources:
        for field, known in answer.items():
            if known is None and (value := figures.get(field)) is not None:
                answer[field] = float(value)
        if None not in answer.values():
            break
    return answer


def bargain(side: str, aim: float, limit: float, round_: int, offer_id: str | None, offer: float | None) -> Json:
    concession, is_buyer = _CONCESSION * min(round_ - 1, _MOST_CONCESSIONS), side == "buyer"
    price = round(min(aim * (1 + concession), limit) if is_buyer else max(aim * (1 - concession), limit), 2)
    if offer is not None and (offer <= price if is_buyer else offer >= price):
        return {"action": "accept", "offer_id": offer_id}
    return {"action": "offer", "cpm": price}


def _negotiate(request: Request) -> Json:
    turns = (turn for text in heard(request) for turn in every("negotiate", text))
    latest = next(turns, None)
    brief = latest if latest and latest["brief"] else next((turn for turn in turns if turn["brief"]), None)
    if not latest or not brief:  # it has left the window
        return WALK_AWAY
    aim, limit = brief["brief"]["aim"], brief["brief"]["limit"]
    return bargain(latest["side"], aim, limit, latest["round"], latest["offer_id"], latest["offer"])


def subject(request: Request) -> str | None:
    question = next(message for message in reversed(request.messages) if message.role == "user")
    return first("addressed", question.content).get("deal_id")


def heard(request: Request) -> Iterator[str]:
    """What this trader can see of the deal in question, with the results of its own tools, the latest first."""
    deal_id, is_my_turn = subject(request), True
    for message in reversed(request.messages if deal_id else ()):
        text = message.data["content"]
        if type(text) is not Text or not text.facts:
            continue
        kind, values = text.facts[0]  # of its outermost template
        if kind == "addressed":
            if values["deal_id"] == deal_id and (is_my_turn := values["agent_id"] == request.agent_id):
                yield text
        elif is_my_turn and message.data["role"] == "tool":
            yield text


def figures_in_view(request: Request) -> Iterator[Figures]:
    """From notices and records, the latest first. A dispute is left out, since it quotes the other side."""
    deal_id = subject(request)
    for text in heard(request):
        if deal_id and entries_in(text):
            yield from figures_looked_up(text, deal_id, request.agent_id)
        elif not first("resolve", text):
            yield figures_in(text)
