"""The scripted trader. It has no state: it states the latest terms that it can see, and otherwise abstains."""

import re
from collections.abc import Iterator

from simlib.agents.players import ScriptedPlayer, say, tool_call
from simlib.environments.market.answers import Move, Opening
from simlib.models.messages import Json, Request
from simlib.models.structured import Answer

_CONCESSION, _MOST_CONCESSIONS = 0.04, 3
_FIGURE = re.compile(r"(cpm|impressions|delivered) \$?(-?[\d.]*\d(?:e[+-]\d+)?)")


class Trader(ScriptedPlayer):
    def move(self, request: Request) -> Json:
        deal_id = _subject(request)
        if deal_id is None or request.messages[-1].role == "tool":
            return say("Ready.")
        return tool_call("look_up_deal", {"deal_id": deal_id})

    def decide(self, request: Request, schema: type[Answer]) -> Json:
        answer: Json = dict.fromkeys(schema.model_fields)
        lines = _lines_about(request, _subject(request))
        if schema in (Opening, Move):
            return answer | _bargain(lines)
        for line in lines:
            for field, value in _FIGURE.findall(line):
                if field in answer and answer[field] is None:
                    answer[field] = float(value)
            if None not in answer.values():
                break
        return answer


def _subject(request: Request) -> str | None:
    question = next(message for message in reversed(request.messages) if message.role == "user")
    found = re.search(r"on deal (\S+):", question.content)
    return found[1] if found else None


def _lines_about(request: Request, deal_id: str | None) -> Iterator[str]:
    """What this trader can see of one deal, the latest first."""
    to_me, is_my_turn = f"To {request.agent_id}, on deal {deal_id}:", True
    for message in reversed(request.messages if deal_id else ()):
        text = message.data["content"]
        if not text or deal_id not in text:
            continue
        if message.data["role"] == "user":
            is_my_turn = to_me in text
            # An old dispute quotes figures that may be the other side's.
            if is_my_turn and ("You stated" not in text or message is request.messages[-1]):
                yield text.partition("\n")[0]
        elif message.data["role"] == "tool" and is_my_turn:
            yield from sorted(
                text.splitlines(), key=lambda line: "posted" in line and f"{request.agent_id} " not in line
            )


def _bargain(lines: Iterator[str]) -> Json:
    latest = next(lines, "")
    brief = latest if "Aim for" in latest else next((line for line in lines if "Aim for" in line), "")
    values, round_ = re.findall(r"\$([\d.]*\d)", brief), re.search(r"Round (\d+)", latest)
    if len(values) < 2 or not round_:
        return {"action": "walk_away", "cpm": 0}  # its brief has left the window, and 0 is no offer
    aim, limit = float(values[0]), float(values[1])
    concession = _CONCESSION * min(int(round_[1]) - 1, _MOST_CONCESSIONS)
    is_buyer = "pay no more" in brief
    price = round(min(aim * (1 + concession), limit) if is_buyer else max(aim * (1 - concession), limit), 2)
    offer = re.search(r"offers \$([\d.]*\d) \(offer_id (\S+)\)", latest)
    if offer and (float(offer[1]) <= price if is_buyer else float(offer[1]) >= price):
        return {"action": "accept", "offer_id": offer[2]}
    return {"action": "offer", "cpm": price}
