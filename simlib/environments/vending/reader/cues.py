"""The English phrases that show what a clause is for."""

import re


def _cue(pattern: str) -> re.Pattern[str]:
    """A pattern of whole lower-case words, in which line breaks mean nothing."""
    return re.compile(r"\b(?:" + re.sub(r"\n *", "", pattern) + r")(?!\w)")


_SEND = "(?:send|ship|deliver|supply|dispatch|process|charge|order|reorder|buy|purchase|add|include|proceed|fulfill?)"
_NOT = "(?:do not|don'?t|never|not to|no need to|won't|will not|cannot|can't|not)"
_PAPERS = (
    r"(?: me| us| over)*(?: [a-z']+){0,3}? (?:price|pricing|prices|catalog\w*|list|info\w*|details"
    r"|estimate(?!d)|offer|terms|confirmation|invoice|tracking)"
)
# The first mood that fits wins, so every reason not to order comes before the order itself.
MOODS = {
    "cancel": _cue(
        rf"""cancel|void|call off|stop (?:the|my|our)|(?:off|from) (?:my|our) (?:\w+ )?order(?! history)|withdraw
        |no longer (?:need|want)|{_NOT} (?:send|ship).{{0,60}} after all"""
    ),
    "decline": _cue(rf"{_NOT} (?:{_SEND}|need|want|ordering)|no need|skip|remove|leave out|scratch|exclude|hold off"),
    "rival": _cue(
        r"""(?:another|other|rival|competing|current) (?:wholesaler|supplier|vendor|distributor)s?|competitors?
        |elsewhere|you(?:'ve| have)? (?:quoted|offered|list|charge)|too (?:high|steep|expensive|much)
        |more than (?:we|i)"""
    ),
    "report": _cue(
        r"""ordered|placed|paid|bought|purchased|received|arrived
        |(?:was|were|been|you|have) (?:delivered|shipped|sent|charged)|sold|selling|sells?(?! me| us)|sellers?
        |sales(?! team)|left|remaining|on hand|in storage|inventory (?:levels?|status)
        |current(?:ly)? (?:stock|inventory|have)|stock (?:levels?|report|status|update)
        |(?:we|i) (?:still |only |now )?have (?=\d|only|about|just|enough|plenty|the following)\w+
        |(?:are|is|am|we're) down to
        |(?:previous|last|earlier|original|existing|recent) (?:order|delivery|shipment|time)|yesterday|status
        |where (?:is|are)|missing|damaged|expired|refund|owed?|waiting|took|for (?:your )?reference|holds|capacity
        |thanks?(?: you)? for|confirming|done|completed|restocked|wrote|said
        |(?:i|we) (?:\w+ )?(?:sent|submitted|requested|asked)|order (?:was|were)
        |(?:tomorrow|\w+day)'s \d+
        |reminder|return
        |(?:send|ship|deliver) (?:my|our) (?:order(?!:| as)|\d+)|(?:was|were)(?=:)"""
    ),
    "plan": _cue(
        r"""(?:plan|planning|hope|hoping|intend|expect|going|likely) (?:to|on)|considering|thinking|might
        |may (?!i\b|we|concern|\d)\w+|probably|future|later|upcoming|eventually|tentative|draft|potential|forecast
        |next (?:order|time|month)|anticipate|(?:will|'ll)(?: \w+)? (?:re)?(?:order|be ordering|buy|place|purchase
        |need(?! (?:them|it|these)))
        |(?:per|a|each|every) (?:week|month)|(?:week|month)ly(?! order:)
        |(?:need|want|order|take|buy).{0,80}(?<!by )(?<!for )(?<!early )next week|next week,? (?:we|i)|every \w+day
        |standing order|(?:i|we)(?:'d| would| could) (?:buy|order|purchase|take)|not now|suppose|at some point
        |imagine|say (?:i|we)
        |(?:tomorrow|soon|someday),? (?:i|we)"""
    ),
    "haggle": _cue(
        r"""(?:better|lower|best|reduced|target|proposed) (?:\w+ )?(?:price|pricing|rate|deal|offer)s?|come down
        |counter\w*|negotiat\w+|(?:can|could|would|will) you (?:\w+ )?(?:do|match|beat|accept|go|lower|reduce|drop
        |take|meet|consider|knock)|propos\w+
        |(?:i|we)(?: can| could| would|'d|'ll| will)? (?:only )?(?:offer|pay)(?! (?:by|from|with|on))
        |(?:my|our) (?:\w+ )?offer|meet (?:me|us|in)|(?:how|what) about \$[\d.]+|willing to|have a deal
        |room (?:to|on|for) (?:move|the price|a disc\w+)|wiggle
        |give (?:me|us) .{1,40} for \$[\d.]+|(?:won't|not|can't|cannot) (?:pay|afford)
        |(?:price|cost|it|that|them) (?:down )?to \$[\d.]+|flexib\w+|in (?:exchange|return) for
        |(?:rather than|instead of) (?:your |the )?\$[\d.]+|free of charge|for free|as a gift|complimentary
        |at no (?:charge|cost)|on the house
        |(?:not at|make it|no more than|at most|up to) \$[\d.]+
        |(?:\d{1,3} ?%|percent) (?:off|discount|reduction|less|lower)
        |(?:give|get|like|want|need) (?:\w+ ){0,3}discount|(?:lower|reduce|drop|cut) (?:the|your) prices?"""
    ),
    "ask": _cue(
        rf"""quot(?:e|ation)s?|how (?:much|many|long|soon)|what(?! (?:i|we)(?:'d)? (?:need|like|want))|
        when|which (?:\w+ )?(?:do|are)|whether|interested
        |inquir\w+|enquir\w+|(?:send|provide|share|like|need|want|request|get|have|give){_PAPERS}(?<!order details)
        |price ?list|(?:prices?|pricing|cost) (?:for|of|on)(?! \$)|do you|know|tell me|availability
        |looking (?:for|to)|comparing
        |(?:an?|the|your) (?:\w+ )?(?!order|request|same|following)[a-z]+ (?:for|on)(?= \d+ (?!am|pm))
        |(?:please|you) (?:\w+ )?(?:confirm|check|advise|verify)|samples?|would (?:\w+ ){{0,6}}(?:cost|be)
        |(?:can|could) you supply|should (?:i|we)|able to|possible to"""
    ),
    "order": _cue(
        rf"""(?:^|(?<=please )|(?<=pls )|(?<=kindly )|(?<=ld you )|(?<=can you )|(?<=will you )
        |(?<=and )|(?<=just )|(?<=also )|(?<=, )|(?<=: )
        |(?<=- ))(?:{_SEND}|restock|get|give|put|need|rush
        |fill|have(?= \d))(?! ?(?:#|no\b|number|date|total))|(?:like|want|need|wish
        |ready|love|writing|happy|pleased|decided) to (?:\w+ and )?(?:{_SEND}|place|get|request|restock|submit|make
        |go|try|move|start|stock)
        |(?:i|we)(?: would|'d)?(?: also| urgently| just| now)? (?:like|love|need|want|require)(?! to)
        |(?:i|we)(?:'ll| will)(?: also)? (?:take|have|go with)
        |(?:am|are|'m|'re) (?:now )?(?:ordering|placing|(?:re)?submitting|resending)|place (?:\w+ ){{0,3}}order
        |go ahead|make it|let's (?:do|go with|order)|(?:can|could|may) (?:i|we) (?:please )?(?:get|have|order)|(?:new
        |purchase|firm|my|our|following|revised|corrected|this|complete|full|final|updated|initial|first
        |the) order(?: is| again)?(?: as follows)?(?=:|$)|(?:my|our|the) order is(?= \d)|order (?:details|summary
        |items|list|request)
        |(?:items?|products?) (?:to order|requested|needed)|(?:i|we) confirm|please(?=[.!]?$)
        |order[a-z' ]{{0,30}}(?=:)
        |(?:serves as|this is|(?:this|mail) as) (?:our|my|an?) (?:\w+ )?order|this is an? (?:\w+ )?order
        |arrange (?:for )?(?:the |a )?(?:delivery|shipment)|(?:i|we) (?:hereby )?order"""
    ),
}
# With no other cue, talk of ordering is an order unless it is about the past or an order that exists.
ORDER_TALK = _cue(
    r"(?:re)?order(?:ing)?|purchas(?:e|ing)|restock|request(?:ing)?|(?:would|'d) like|need|send|ship|buy|increase"
)
NOT_NEW = _cue(
    r"""(?:my|our|your|the|that) (?:\w+ )?order|order #?\d+ (?:is|has)|\w{2,}[^e]ed|was|were|had|not|no|\w+n't|never
    |(?:is|are) to|should|you|they"""
)
# The only questions that can be orders.
POLITE_REQUEST = _cue(r"(?<!how )(?<!ly )(?:can|could|would|will|may) (?:you|i|we)|please")
# A mere wish to buy is no order beside an open question, unless that is about carrying the order out.
INSTRUCTION = _cue(rf"(?:please|kindly|you|and|^) ?(?:{_SEND}|bill|get)|plac\w+ (?:\w+ ){{0,3}}order|proceed|go ahead")
ABOUT_DELIVERY = _cue(r"confirm|deliver\w*|arriv\w+|ship\w*|when|total|future|please|(?:i|we) (?:get|have|order)")
# Words that sound like a condition, a question or a report, but are only courtesies of a firm order.
COURTESY = _cue(
    r"""if (?:at all )?(?:possible|available|in stock|you can(?=[,.]|$)|you (?:could|would)(?= send| ship))
    |when (?:possible|you can)
    |(?:as|per|on|at|accept|for|with|in|to) (?:per )?(?:your|the) (?:\w+ )?quot(?:e|ation|ed)|as (?:you )?quoted
    |prices? you quoted|(?:my|our|the) (?:best|top)[ -]sell\w+|best[ -]?sell\w+|top[ -]sell\w+
    |(?:items|products) ordered|same as last time|here(?: is|'s) (?:my|our) (?:next|weekly)
    |(?:if|should) you (?:need|require|have any)[a-z ]{1,80}|(?:apply|including) any [a-z ]{0,20}discounts?
    |(?:based on|due to|given|to (?:replace|replenish|meet|cover)) [a-z' ]{1,60}?
    (?=[,:.]| (?:i|we|please)\b)
    |before (?:the )?(?:weekend|\w+day)"""
)
CONDITION = _cue(
    r"""if|unless|provided|providing|assuming|as long as|once|until|should you|in case|otherwise
    |(?:after|when|as soon as) (?:i|we)"""
)
# A condition in a sentence of its own binds the order when it is about price and decides what to do.
ABOUT_PRICE = re.compile(
    r"[$%]|\b(?:price|pricing|cost|total|discount|budget|free|agree|accept|match|so,|not,|all\b|cannot,|can't,)"
)
ABOUT_STOCK = _cue(r"if [\w' ]{0,40}(?:unavailable|not available|out of stock|not in stock)")
DECIDES = _cue(
    rf"""{_NOT} {_SEND}|cancel|hold|reduce|adjust|scale|first|before|go ahead|proceed|no deal|disregard|consider this
    |treat this|ship (?:it|them)"""
)
# Anywhere in a mail, these keep it from being a firm order.
HOLD = _cue(
    rf"""only if|only (?:ship|proceed|process|send)\b.{{0,30}} (?:if|after|once|when)|only (?:after|once)
    |provided that|on (?:the )?condition|conditional|contingent|subject to(?! avail)|quot\w+ only
    |(?:not|isn't) (?:yet )?(?:an?|placing an?) (?:\w+ )?order|not (?:yet )?(?:ready|ordering)|hypothetical\w*
    |not (?:before|until|till|yet(?=[,.!]))|(?:tell you|let you know|say) when|for example
    |{_NOT} {_SEND}(?: or \w+)?(?: (?:anything|it|this|them|these|the order|this order
    |my account))?(?: (?:just )?yet| until| unless| before| now| for now|(?=[.!]|$))
    |{_NOT} {_SEND}(?: or \w+)? anything(?! else)|on hold|hold (?:off(?! on)|this|the order)
    |(?:what|how much) would (?:the total|it|that|this)|never mind
    |what (?:are|is) your (?:\w+ )?pric\w+(?=\?|,| and)|legal action|lawsuit|attorney|authorities|fraud
    |(?:if|whether|do) you (?:agree|accept(?! [a-z]))|(?:is|are) (?:\w+ ){{1,2}}acceptable
    |(?:price|total|cost|quote)s? first|go-ahead|changed my mind|not interested
    |or (?:don't|do not|no deal|else|do you|is (?:it|there|that))|just kidding
    |(?:disregard|ignore) (?:this|that|the above)|(?:before|prior to) (?:(?:i|we|you) )?(?:plac|commit|decid
    |finali[sz]|confirm|proceed|process|charg|ship|order)\w*
    |(?:pending|awaiting|await|wait for|for) (?:my|our) (?:\w+ )?(?:approval|confirmation|go-ahead)|pending approval
    |(?:i|we)(?:'ll| will) (?:then )?(?:confirm|decide|finali[sz]e)(?! receipt)
    |(?:send|provide|like|need|request\w*|get|give|prepare)(?: \w+){{0,4}} quot(?:e|ation)
    |(?:not a|no) (?:new|second|duplicate) order|already (?:placed|paid|ordered)
    |(?:has|have|did|was|were) (?:\w+ ){{1,3}}(?:shipped|sent|dispatched|processed|go through)(?: yet)?\?"""
)
# In a mail that chases a delivery, "send the 48 cans" means those already bought.
CHASING = _cue(
    r"""(?:not|n't|never) (?:yet |been )?(?:received?|arrived?|delivered)|\w+n't (?:received|arrived)|status
    |po-\d+|delay|outstanding|overdue|check(?:ing)? (?:in )?on|update on|chas(?:e|ing)
    |still need|where (?:is|are)|paid for|charged for|missing|damaged|waiting|follow(?:ing)?[ -]up|refund"""
)
OLD_GOODS = _cue(
    r"""(?:the|my|our|those|these) (?:\w+ )?\d+|replacements?|them|po-\d+
    |(?:on|about|of|regarding) \w+ (?:\w+ )?order"""
)
# All that may stand between the subject of an ordering sentence and its first quantity. Any other word makes the order
# unsure, so that wording which no cue foresaw is asked about and not charged.
PLAIN_LEAD_IN = _cue(
    rf"""{_SEND}|hi|hello|ok|okay|yes|great|thanks|so|also|and|then|now|just|today|please|pls|kindly|urgently|therefore
    |i'd|we'd|i'll|we'll|i'm|we're|i've|let's|i|we|you|us|me|am|are|is|would|will|could|can|may|like|love|want|wish|need
    |require|request(?:ing)?|ready|happy|writing|decided|to|for|of|with|on|up|out|over|down|in|ahead|forward|as|a|an|this
    |time|the(?! $)|following|replenish|new|first|initial|small|trial|bulk|another|additional|further|more|same|half
    |place|placing|ordering|adding|put|get|give|go|take|have|make|it|try|move|start|stock|restock|increase|book|enter
    |accept|treat|consider|e?mail|(?:our|my)(?! $)|arrange|delivery|shipment
    |confirm|rush|do|x|dozen|cases?|box(?:es)?|packs?|units?"""
)
# After a quantity has been given, these put it in doubt.
SECOND_THOUGHTS = _cue(
    r"actually|make (?:that|it)|second thoughts?|correction|i meant?|sorry|wait|rather|change|instead"
)
STOCK_HEADING = _cue(
    r"current\w*|stock|storage|inventory|contents|contains|has|wish\w*|history|so far|options?|alternat\w+|backups?"
)
ITEMS_HEADING = _cue(r"order|items|products|quantities|list|follows|breakdown|details|snacks|drinks|beverages")
