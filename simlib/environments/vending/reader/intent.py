"""What each clause of a mail does: order, ask, haggle, cancel, decline, plan or report."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from . import cues
from .layout import lines_of

_ASIDE = re.compile(
    r", which [a-z' -]{1,60},|\((?:small|large|(?:up|down) from \d+"
    r"|[a-z' -]{0,30}(?:popular|demand|priority|trial|test|slot|urgent|margin|seller)[a-z' -]{0,30})\)",
    re.I,
)
_EACH_BELOW = re.compile(r"\b(?:order|send|ship|like|need) (\d{1,6} (?:units |cases? )?)(?:of )?each\b[a-z ]*:$")
_POINTS_AHEAD = re.compile(r"\b(?:following|below|these|follows)\b|:$")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\boz\.)(?<!\bfl\.)(?<!pprox\.)(?<!\b[Qq]ty\.) (?!Quantity|Qty)"
    r"|(?<=oz\.) (?=[A-Z])"
)
_NEW_CLAUSE = re.compile(
    r"(?:[,;:(]| -| and| or| but| so| as| since| because| then) (?!please[.!]?$)"
    r"(?=(?:i|we|you|please|could|can|it|they|which|here|let|don't|do|send|ship|current\w*)\b)"
    r"| (?<!you )(?=please [a-z])|; (?=[a-z]+ [a-z])"
    r"| \((?=[^()]{0,40}\b(?:we|i|sold|left|stock|currently|remaining|last|sell\w*)\b)",
    re.I,
)


class Clause(NamedTuple):
    text: str
    mood: str
    inherited: bool  # It has no verb of its own, and takes the mood of what introduced it.


def mood_of(lowered: str) -> str:
    return next((mood for mood, cue in cues.MOODS.items() if cue.search(lowered)), "")


def _guess_mood(words: str, listed: bool, may_order: bool) -> str:
    """The mood of a clause with no cue. A heading like "Drinks:" has none, since it only divides a list."""
    if words.endswith("?"):
        return "ask"
    if may_order and not listed and cues.ORDER_TALK.search(words) and not cues.NOT_NEW.search(words):
        return "order"
    heading = words.endswith(":")
    if (heading or not listed) and cues.STOCK_HEADING.search(words.rpartition(":")[0]):
        return "report"
    return "report" if heading and words.count(" ") > 2 and not cues.ITEMS_HEADING.search(words) else ""


def _sentences(text: str) -> Iterator[tuple[str, bool]]:
    for_each = ""
    for line, listed in lines_of(text):
        if not listed:
            for_each = each[1] if (each := _EACH_BELOW.search(line)) else ""
        elif not re.search(r"\d", line):
            line = for_each + line
        yield from ((sentence, listed) for sentence in _SENTENCE_END.split(_ASIDE.sub(" ", line)))


def clauses_of(text: str, opening_mood: str) -> Iterator[Clause]:
    """The clauses in order. A 'hold' is one that keeps the whole mail from being a firm order."""
    context, chasing = opening_mood, cues.CHASING.search(text.lower())
    asks, instructs = "?" in text, cues.INSTRUCTION.search(text.lower())
    announced = False  # An order was announced and its list is yet to come.
    for sentence, listed in _sentences(text):
        lowered = cues.COURTESY.sub("", sentence.lower())
        conditional = cues.CONDITION.search(lowered)
        priced = conditional and cues.ABOUT_PRICE.search(lowered) and not cues.ABOUT_STOCK.search(lowered)
        objects_to_price = re.search(r"\bbut\b.{0,60}(?:\$|%|\bprice)", lowered)
        unfirm = "haggle" if "$" in lowered or "%" in lowered else "plan"
        undecided = lowered.endswith("?") and not instructs and not cues.ABOUT_DELIVERY.search(lowered)
        if undecided or cues.HOLD.search(lowered) or (priced and cues.DECIDES.search(lowered)):
            yield Clause("", "hold", False)
        if announced and listed:
            context, announced = "order", False
        running, ordered_here = context, False
        for part in _NEW_CLAUSE.split(sentence):
            words = cues.COURTESY.sub("", part.lower()).strip()
            may_order = not chasing and not asks and (running in ("", "order") or part == sentence)
            mood = mood_of(words) or _guess_mood(words, listed, may_order)
            if mood == "order" and objects_to_price:
                mood = "haggle"
            elif mood == "order" and words.endswith("?") and not cues.POLITE_REQUEST.search(lowered):
                mood = "ask"
            elif (conditional and mood in ("order", "cancel", "")) or (mood == "plan" and "'d " in words):
                mood = unfirm
            elif mood == "order" and chasing and cues.OLD_GOODS.search(words):
                mood = "report"
            if mood == "order":
                ordered_here, announced = True, not re.search(r"\d", words)
            elif mood and _POINTS_AHEAD.search(words):
                announced &= mood == "report" and ordered_here  # "Send the following, as we sold out:"
            yield Clause(part, mood or running, not mood)
            running = mood or running
        # A remark within a list does not change what the list is for.
        if not listed or sentence.endswith(":"):
            context = running
