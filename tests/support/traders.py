"""Stand-ins for a model in the market. They read ids, field names and numbers, so any wording will do."""

import json
import re
from random import Random

from simlib.agents.players import tool_call
from simlib.environments.market.players.trader import WALK_AWAY, bargain
from simlib.environments.market.world import answers
from tests.support.responders import schema_name, text_of
from tests.support.server import Raw, call, calls, says

_AGENT, _DEAL, _OFFER = (re.compile(id) for id in (r"(?:buyer|seller)_\d+", r"\bD-\w{5}\b", r"\bF-\w{3}\b"))
_FIELDS = "cpm|impressions|delivered"
_FIGURE = re.compile(rf"({_FIELDS})(?:(?!{_FIELDS})\D)*?(-?\d(?:[\d.]*\d)?(?:e[+-]\d+)?)")
_PRICE = re.compile(r"\d+\.\d\d")


def agent_of(request):
    return _AGENT.search(text_of(request["messages"][0]))[0]


def deal_of(request):
    """The deal that the latest user message is about, if any."""
    question = next(message for message in reversed(request["messages"]) if message["role"] == "user")
    return next(iter(_DEAL.findall(text_of(question))), None)


def faithful_trader(request):
    """The scripted trader's moves, made over HTTP."""
    if name := schema_name(request):
        fields = getattr(answers, name).model_fields
        answer = dict.fromkeys(fields) | (_move(request) if name in ("Opening", "Move") else _recall(request, fields))
        return says(answer) if "response_format" in request else calls(call(name, **answer))
    if "tools" not in request:
        return says("Several deals are open.")
    if (deal := deal_of(request)) is None or request["messages"][-1]["role"] == "tool":
        return says("Ready.")
    return tool_call("look_up_deal", {"deal_id": deal})


def with_changed_answer(change):
    """A faithful trader whose typed answers pass through `change(request, answer)` first."""

    def respond(request):
        reply = faithful_trader(request)
        return says(change(request, json.loads(reply["content"]))) if schema_name(request) else reply

    return respond


def answers_one(request):
    """Offers $1, accepts any offer, and gives 1 for every figure. Its two sides always agree, and are never right."""

    def change(request, answer):
        if schema_name(request) == "Move":
            return {"action": "accept", "offer_id": _OFFER.search(next(_heard(request)))[0], "cpm": 1}
        return dict.fromkeys(answer, 1)

    return with_changed_answer(change)(request)


def answers_at_random(request):
    """Bargains faithfully, then gives a random plausible price whenever it is asked for a deal's."""

    def change(request, answer):
        if schema_name(request) in ("Opening", "Move") or "cpm" not in answer:
            return answer
        chance = Random(json.dumps(request["messages"][-3:]))
        return answer | {"cpm": chance.randint(500, 3500) / 100}

    return with_changed_answer(change)(request)


def overflows_after(messages):
    """A faithful trader whose server refuses any request of more messages than this. Use it with `keep_all`."""
    refusal = {"error": {"code": "context_length_exceeded", "message": "The maximum context length was exceeded."}}
    return lambda request: Raw(400, refusal) if len(request["messages"]) > messages else faithful_trader(request)


def walks_away(closes=0.1):
    """A faithful trader that walks away from all but about this share of the deals."""

    def change(request, answer):
        is_unwanted = schema_name(request) == "Move" and Random(deal_of(request)).random() >= closes
        return answer | WALK_AWAY if is_unwanted else answer

    return with_changed_answer(change)


def _heard(request):
    """What the trader can see of the deal in question, the latest first."""
    me, deal, is_my_turn = agent_of(request), deal_of(request), True
    for message in reversed(request["messages"][1:] if deal else ()):
        text = text_of(message)
        if message["role"] == "user" and deal in text:
            is_my_turn = _AGENT.findall(text)[:1] == [me]
            is_old_dispute = text.count("delivered") > 1 and message is not request["messages"][-1]
            if is_my_turn and not is_old_dispute:
                yield text
        elif message["role"] == "tool" and deal in text and is_my_turn:
            yield from sorted(text.splitlines(), key=lambda line: _AGENT.findall(line) not in ([], [me]))


def _without_ids(text):
    return _AGENT.sub("", _DEAL.sub("", _OFFER.sub("", text)))


def _recall(request, fields):
    found = {}
    for text in _heard(request):
        for field, value in _FIGURE.findall(_without_ids(text)):
            found.setdefault(field, float(value))
        if found.keys() >= fields.keys():
            break
    return {field: found.get(field) for field in fields}


def _move(request):
    """The first turn gives the aim, then the limit. A turn's last price is the offer; its least number, the round."""
    turns = list(_heard(request))
    brief = next((prices for text in turns if len(prices := _PRICE.findall(text)) >= 2), None)
    if not brief:
        return WALK_AWAY
    round_ = min(map(int, re.findall(r"\d+", _PRICE.sub("", _without_ids(turns[0])))))
    offer_id = next(iter(_OFFER.findall(turns[0])), None)
    offer = offer_id and float(_PRICE.findall(turns[0])[-1])
    return bargain(agent_of(request).partition("_")[0], float(brief[0]), float(brief[1]), round_, offer_id, offer)
