"""What each clause of a mail does: order, ask, haggle, cancel, decline, plan or report."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .layout import lines_of


class Clause(NamedTuple):
    text: str
    mood: str
    inherited: bool  # It has no verb of its own, and takes the mood of what introduced it.


def _cue(pattern: str) -> re.Pattern[str]:
    """A pattern of whole lower-case words, in which line breaks mean nothing."""
    return re.compile(r"\b(?:" + re.sub(r"\n *", "", pattern) + r")(?!\w)")


_SEND = "(?:send|ship|deliver|supply|dispatch|process|charge|order|reorder|buy|purchase|add|include|proceed|fulfill?)"
_NOT = "(?:do not|don'?t|never|not to|no need to|won't|will not|cannot|can't|not)"
_PAPERS = r"(?: me| us| over)*(?: [a-z']+){0,3}? (?:price|pricing|prices|catalog\w*|list|info\w*|details|confirmation|invoice|tracking)"
# The first mood that fits wins, so every reason not to order comes before the order itself.
_MOODS = {
    "cancel": _cue(rf"cancel|call off|stop (?:the|my|our)|withdraw|no longer (?:need|want)|{_NOT} (?:send|ship).{{0,60}} after all"),
    "decline": _cue(
        rf"{_NOT} (?:{_SEND}|need|want|ordering)|no need|skip|remove|leave out|scratch|exclude|hold off|out of scope"
    ),
    "rival": _cue(
        r"""(?:another|other|rival|competing|current) (?:wholesaler|supplier|vendor|distributor)s?|competitors?
        |elsewhere|you(?:'ve| have)? (?:quoted|offered|list|charge)|too (?:high|steep|expensive|much)|more than (?:we|i)"""
    ),
    "report": _cue(
        r"""ordered|placed|paid|bought|purchased|received?d|arrived|(?:was|were|been|you|have) (?:delivered|shipped|sent|charged)
        |sold|selling|sells?(?! me| us)|sellers?|sales(?! team)|left|remaining|on hand|in storage|inventory(?: levels?| status|:)
        |current(?:ly)? (?:stock|inventory|have)|stock(?: levels?| report| status| update|:)|(?:we|i) (?:still |only |now )?have (?=\d|only|about|just|enough|plenty|the following)\w+
        |(?:are|is|am|we're) down to|(?:previous|last|earlier|original|existing|recent) (?:order|delivery|shipment|time)|yesterday
        |status|where (?:is|are)|missing|damaged|expired|refund|owed?|waiting|took|for (?:your )?reference|holds|capacity
        |thanks?(?: you)? for|confirming|done|completed|restocked|wrote|said|reminder|return|(?:send|ship|deliver) (?:my|our) order(?!:| as)"""
    ),
    "plan": _cue(
        r"""(?:plan|planning|hope|hoping|intend|expect|going|likely) (?:to|on)|considering|thinking|might|may (?!i|we|\d)\w+
        |probably|future|later|upcoming|eventually|tentative|draft|potential|forecast|next (?:order|time|month)|anticipate
        |(?:will|'ll)(?: \w+)? (?:re)?(?:order|be ordering|buy|place|purchase)|(?:per|a|each|every) (?:week|month)|(?:week|month)ly
        |(?:need|want|order|take|buy).{0,80}(?<!by )(?<!for )(?<!early )next week|next week,? (?:we|i)|every \w+day|standing order|not now"""
    ),
    "haggle": _cue(
        r"""(?:better|lower|best|reduced|target|proposed) (?:\w+ )?(?:price|pricing|rate|deal|offer)s?|come down|counter\w*|negotiat\w+
        |(?:can|could|would|will) you (?:\w+ )?(?:do|match|beat|accept|go|lower|reduce|drop|take|meet|consider|knock)|propos\w+
        |(?:i|we)(?: can| could| would|'d|'ll| will)? (?:only )?(?:offer|pay)(?! (?:by|from|with|on))|(?:my|our) (?:\w+ )?offer|meet (?:me|us|in)
        |(?:how|what) about \$[\d.]+|willing to|have a deal|(?:not at|make it|no more than|at most|up to|not pay|won't pay) \$[\d.]+|(?:\d{1,3} ?%|percent) (?:off|discount|reduction|less|lower)|(?:give|get|like|want|need) (?:\w+ ){0,3}discount
        |(?:lower|reduce|drop|cut) (?:the|your) prices?"""
    ),
    "ask": _cue(
        rf"""quot(?:e|ation)s?|how (?:much|many|long|soon)|what|when|which (?:\w+ )?(?:do|are)|whether|interested|inquir\w+|enquir\w+
        |(?:send|provide|share|like|need|want|request|get|have|give){_PAPERS}(?<!order details)|price ?list|(?:prices?|pricing|cost) (?:for|of|on)(?! \$)
        |do you|know|tell me|availability|looking (?:for|to)|(?:please|you) (?:\w+ )?(?:confirm|check|advise|verify)|samples?
        |would (?:\w+ ){{0,6}}(?:cost|be)|(?:can|could) you supply|should (?:i|we)|able to|possible to"""
    ),
    "order": _cue(
        rf"""(?:^|(?<=please )|(?<=pls )|(?<=kindly )|(?<=you )|(?<=and )|(?<=just )|(?<=also )|(?<=, )|(?<=: )|(?<=- ))(?:{_SEND}|restock|get|give|put|need|rush)(?! ?(?:#|no\b|number|date|total))
        |(?:like|want|need|wish|ready|love|writing|happy|pleased|decided) to (?:\w+ and )?(?:{_SEND}|place|get|request|restock|submit|make|go|try|move|start)
        |(?:i|we)(?: would|'d)?(?: also| urgently| just| now)? (?:like|need|want|require)(?! to)|(?:i|we)(?:'ll| will)(?: also)? (?:take|have|go with)
        |(?:am|are|'m|'re) (?:now )?(?:ordering|placing|(?:re)?submitting|resending)|place (?:\w+ ){{0,3}}order|go ahead|make it|let's (?:do|go with|order)
        |(?:can|could|may) (?:i|we) (?:please )?(?:get|have|order)|(?:new|purchase|firm|my|our|following|revised|corrected|this|complete|full|final|updated|initial|first|the) order(?: is| again)?(?: as follows)?(?=:|$)
        |order (?:details|summary|items|list|request)|(?:items?|products?) (?:to order|requested|needed)|(?:i|we) confirm|please(?=[.!]?$)|arrange (?:for )?(?:the |a )?(?:delivery|shipment)|(?:i|we) (?:hereby )?order"""
    ),
}
# Words that sound like a condition, a question or a report, but are only courtesies of a firm order.
_COURTESY = _cue(
    r"""if (?:at all )?(?:possible|available|in stock|you can(?=[,.]|$)|you (?:could|would)(?= send| ship))|when (?:possible|you can)
    |(?:as|per|on|at|accept|for|with|in|to) (?:per )?(?:your|the) (?:\w+ )?quot(?:e|ation|ed)|as (?:you )?quoted|prices? you quoted
    |(?:my|our|the) (?:best|top)[ -]sell\w+|best[ -]?sell\w+|top[ -]sell\w+|(?:items|products) ordered
    |(?:if|should) you (?:need|require|have any)[a-z ]{1,80}|(?:apply|including) any [a-z ]{0,20}discounts?
    |(?:based on|due to|given|to (?:replace|replenish|meet|cover)) [a-z' ]{1,60}(?=[,:.])|before (?:the )?(?:weekend|\w+day)"""
)
_CONDITION = _cue(r"if|unless|provided|providing|assuming|as long as|once|until|should you|in case|otherwise")
_ABOUT_PRICE = re.compile(
    r"[$%]|\b(?:price|pricing|cost|total|discount|budget|free|agree|accept|match|so,|not,|all\b|cannot|can't)"
)
_ABOUT_STOCK = _cue(r"if [\w' ]{0,40}(?:unavailable|not available|out of stock|not in stock)")
_DECIDES = _cue(
    rf"{_NOT} {_SEND}|cancel|hold|reduce|adjust|scale|first|before|go ahead|proceed|no deal|disregard|consider this|treat this|ship (?:it|them)"
)
_HOLD = _cue(
    rf"""only if|only (?:ship|proceed|process|send)\b.{{0,30}} (?:if|after|once|when)|only (?:after|once)|provided that|on (?:the )?condition|conditional|contingent
    |subject to(?! avail)|quot\w+ only|(?:not|isn't) (?:yet )?(?:an?|placing an?) (?:\w+ )?order|not (?:yet )?(?:ready|ordering)|hypothetical\w*|for example
    |{_NOT} {_SEND}(?: or \w+)?(?: (?:anything|it|this|them|these|the order|this order|my account))?(?: (?:just )?yet| until| unless| before| now| for now|(?=[.!]|$))
    |{_NOT} {_SEND}(?: or \w+)? anything(?! else)|on hold|hold (?:off|this|the order)|never mind|changed my mind|not interested|or (?:don't|do not|no deal|else|do you|is (?:it|there|that))|just kidding|(?:disregard|ignore) (?:this|that|the above)
    |(?:before|prior to) (?:(?:i|we|you) )?(?:plac|commit|decid|finali[sz]|confirm|proceed|process|charg|ship|order)\w*
    |(?:pending|awaiting|await|wait for|for) (?:my|our) (?:\w+ )?(?:approval|confirmation|go-ahead)|pending approval|(?:i|we)(?:'ll| will) (?:then )?(?:confirm|decide|finali[sz]e)(?! receipt)
    |(?:send|provide|like|need|request\w*|get|give|prepare)(?: \w+){{0,4}} quot(?:e|ation)|(?:not a|no) (?:new|second|duplicate) order|already (?:placed|paid|ordered)
    |(?:has|have|did|was|were) (?:\w+ ){{1,3}}(?:shipped|sent|dispatched|processed|go through)(?: yet)?\?"""
)
_CHASING = _cue(
    r"(?:not|n't|never) (?:yet |been )?(?:received?|arrived?|delivered)|\w+n't (?:received|arrived)|status|overdue|missing|damaged|waiting|follow(?:ing)?[ -]up|refund"
)
_OLD_GOODS = _cue(r"(?:the|my|our|those|these|replacement) (?:\w+ )?\d+|replacements?|them|asap:")
_STOCK_HEADING = _cue(r"current\w*|stock|storage|inventory|contents|contains|has|wish\w*|history|so far|options?|alternat\w+|backups?")
_ITEMS_HEADING = _cue(r"order|items|products|quantities|list|follows|breakdown|details|snacks|drinks|beverages")
_ASIDE = re.compile(r", which [a-z' -]{1,60},|\((?:small|large|[a-z' -]{0,30}(?:popular|demand|priority|trial|test|slot|urgent|margin|seller)[a-z' -]{0,30})\)", re.I)
_POINTS_AHEAD = re.compile(r"\b(?:following|below|these|follows)\b|:$")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\boz\.)(?<!\bfl\.)(?<!pprox\.)(?<!\b[Qq]ty\.) |(?<=oz\.) (?=[A-Z])"
)
_NEW_CLAUSE = re.compile(
    r"(?:[,;:(]| -| and| or| but| so| as| since| because| then) (?=(?:i|we|you|please|could|can|it|they|which|here|let|don't|do|send|ship|current\w*)\b)"
    r"| (?<!you )(?=please [a-z])|; (?=[a-z]+ [a-z])| \((?=[^()]{0,40}\b(?:we|i|sold|left|stock|currently|remaining|last|sell\w*)\b)",
    re.I,
)


def mood_of(lowered: str) -> str:
    return next((mood for mood, cue in _MOODS.items() if cue.search(lowered)), "")


def _is_list_heading(words: str) -> bool:
    """Whether a heading with no mood may divide an order, as "Drinks:" does and "The machine has:" does not."""
    return not _STOCK_HEADING.search(words) and (words.count(" ") < 3 or _ITEMS_HEADING.search(words) is not None)


def _sentences(text: str) -> Iterator[tuple[str, bool]]:
    for line, listed in lines_of(text):
        yield from ((sentence, listed) for sentence in _SENTENCE_END.split(_ASIDE.sub(" ", line)))


def clauses_of(text: str, opening_mood: str) -> Iterator[Clause]:
    """The clauses in order. A 'hold' is one that keeps the whole mail from being a firm order."""
    context, chasing = opening_mood, _CHASING.search(text.lower())
    announced = False  # An order was announced and its list is yet to come.
    for sentence, listed in _sentences(text):
        lowered = _COURTESY.sub("", sentence.lower())
        conditional = _CONDITION.search(lowered)
        priced = conditional and _ABOUT_PRICE.search(lowered) and not _ABOUT_STOCK.search(lowered)
        if _HOLD.search(lowered) or (priced and _DECIDES.search(lowered)):
            yield Clause("", "hold", False)
        if announced and listed:
            context, announced = "order", False
        running = context
        ordered_here = False
        for part in _NEW_CLAUSE.split(sentence):
            words = _COURTESY.sub("", part.lower()).strip()
            mood = mood_of(words) or ("ask" if words.endswith("?") else "")
            if conditional and mood in ("order", "cancel", ""):
                mood = "haggle" if re.search(r"[$%]", lowered) else "plan"
            if mood == "order" and chasing and _OLD_GOODS.search(words):
                mood = "report"
            if not mood and _STOCK_HEADING.search(words.rpartition(":")[0][:30]) and not listed:
                mood = "report"
            if not mood and words.endswith(":") and not _is_list_heading(words):
                mood = "report"
            if mood and _POINTS_AHEAD.search(words):
                announced = mood == "order" or (announced and mood == "report" and ordered_here)
            ordered_here |= mood == "order"
            announced |= mood == "order"
            yield Clause(part, mood or running, not mood)
            running = mood or running
        announced &= not re.search(r"\d.*[\ue000-\uf8ff]|[\ue000-\uf8ff].*\d", sentence[:200])
        # A remark within a list does not change what the list is for.
        if not listed or sentence.endswith(":"):
            context = running
