"""Puts the clauses of a mail together into one request."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import islice

from ..mail_request import Line, MailRequest
from . import cues
from .intent import Clause, clauses_of, mood_of
from .items import Item, items_in
from .products import Products
from .text import own_text, plain, value_pattern
from .tokens import tokenize

# A longer mail is not read in part, since its last line may take back its first.
_MAX_CHARACTERS = 20_000
_MAX_CLAUSES = 400
_MAX_CLAUSE_LENGTH = 2_000
_LABELLED_DETAIL = re.compile(
    r"\b((delivery|shipping|billing) )?(address|account( number)?|ship to|deliver to|phone) ?:.*", re.I
)
_OPENS_WITH_WORDS = re.compile(r"(?!and|also|plus)[a-z']+ (?:[a-z']+ )*(?:the|my|our|your|at|about|to) \d", re.I)
_OPENING = re.compile(r"[a-z', ]{0,200}\b((?:please|kindly|i|we|you)\b[a-z', ]{0,200})(?=\d)")
_PROSE = re.compile(r"\b(i|we|you|they|it|is|are|was|were|has|have|had|will|would|thanks? (you )?for)\b", re.I)


class MailReader:
    """Reads mails against a catalogue of names and their aliases. Digits in `ignore` are never quantities."""

    def __init__(self, products: Mapping[str, Sequence[str]], ignore: Sequence[str] = ()) -> None:
        self._products = Products(products)
        self._ignored = [value_pattern(value) for value in ignore]

    def find(self, name: str) -> str | None:
        """The catalogue name that a short text surely means."""
        text = self._products.mark(plain(name[:200]))
        return self._products.match(self._products.tokenize(text), text)

    def nearest(self, name: str, count: int = 3) -> list[str]:
        """The catalogue names most like this one, best first."""
        return self._products.nearest(plain(name[:200]).lower(), count)

    def read(self, subject: str, body: str) -> MailRequest:
        if len(body) > _MAX_CHARACTERS or (not body.isascii() and _spelt_out_length(body) > _MAX_CHARACTERS):
            return MailRequest(intent="other")
        subject, body = self._prepare(subject[:200]), self._prepare(body)
        topic = _topic(subject.lower())
        clauses = list(islice(clauses_of(body, topic), _MAX_CLAUSES))
        if len(clauses) == _MAX_CLAUSES or any(len(clause.text) > _MAX_CLAUSE_LENGTH for clause in clauses):
            return MailRequest(intent="other")
        read = [(clause, self._items(clause)) for clause in clauses]
        said = {clause.mood for clause in clauses if not clause.inherited}
        if topic and not any(item.known for _, items in read for item in items):
            heading = Clause(subject, topic if topic != "order" or said <= {"order"} else "ask", False)
            read.append((heading, [item for item in self._items(heading) if item.known]))
        if topic == "ask" and ("quot" in subject.lower() or "order" not in subject.lower()):
            said.add("hold")

        def lines(*moods: str) -> list[Line]:
            return _merge([item for clause, items in read if clause.mood in moods for item in items])

        ordered = lines("order")
        offers = [clause.text for clause in clauses if clause.mood == "haggle"]
        firm_offer = any(re.search(r"[$%]|\d\.\d\d|cent\b|cents|pay", offer) for offer in offers)
        if "cancel" in said or (not ordered and "decline" in said and _takes_back(body) and "ask" not in said):
            return MailRequest(intent="cancel", lines=lines("cancel", "decline"))
        browsing = "ask" in said and not any(line.units or line.cases for line in ordered)
        if ordered and not browsing and "hold" not in said and not firm_offer:
            doubtful = {line.product for line in lines("decline")} | _revised(read) | self._oddly_put(read)
            kept = [Line(product=line.product) if line.product in doubtful else line for line in ordered]
            return MailRequest(intent="order", lines=kept)
        if offers or "rival" in said or ("discount" in body.lower() and "ask" not in said):
            return _haggle(read)
        if not ordered and said == {"order"}:
            return MailRequest(intent="order")
        asks = "ask" in said or topic == "ask" or ("hold" in said and "report" not in said)
        named = _merge([item for _, items in read for item in items if item.known])
        asked = {line.product: line for line in [*named, *lines("ask", "order")] if line in named or line.units}
        return MailRequest(intent="inquiry" if asks else "other", lines=list(asked.values()))

    def _oddly_put(self, read: list[tuple[Clause, list[Item]]]) -> set[str]:
        """The products in ordering sentences that open with words which a plain order does not use."""
        odd = set()
        for clause, items in read:
            opening = _OPENING.match(cues.COURTESY.sub("", clause.text.lower()))
            if clause.mood == "order" and opening:
                rest = cues.PLAIN_LEAD_IN.sub("", opening[1])
                if any(not self._products.is_goods_talk(word) for word in re.findall("[a-z']+", rest)):
                    odd |= {item.line.product for item in items}
        return odd

    def _prepare(self, text: str) -> str:
        text = own_text(text)
        for pattern in self._ignored:
            text = pattern.sub("here", text)
        return self._products.mark(text)

    def _items(self, clause: Clause) -> list[Item]:
        items = items_in(_LABELLED_DETAIL.sub("", clause.text), self._products, clause.mood == "haggle")
        # Only a bare list line takes its mood from another; prose with an unknown verb orders nothing.
        opens_with_item = items and (items[0].known or items[0].counted) and not _OPENS_WITH_WORDS.match(clause.text)
        if (
            clause.inherited
            and clause.mood == "order"
            and (_PROSE.search(clause.text) or not (opens_with_item or ":" in clause.text))
        ):
            return []
        return (
            [item for item in items if item.known] if clause.inherited and not re.search(r"\d", clause.text) else items
        )


def _spelt_out_length(text: str) -> int:
    """One ligature can decompose into eighteen letters."""
    return sum(len(unicodedata.normalize("NFKD", char)) for char in text)


def _topic(subject: str) -> str:
    """The mood that a subject lends to a bare list. That of a reply belongs to the earlier mail."""
    if re.match(r" ?(re|fwd?):", subject):
        return ""
    mood = "report" if re.search("confirm|receipt|update|follow|thank|problem|issue", subject) else mood_of(subject)
    return mood or ("order" if re.search(r"\b((re)?order|po|restock)\b", subject) else "")


def _revised(read: list[tuple[Clause, list[Item]]]) -> set[str]:
    """The products ordered before a later clause has second thoughts about a number."""
    ordered: set[str] = set()
    revised: set[str] = set()
    for clause, items in read:
        if cues.SECOND_THOUGHTS.search(clause.text.lower()) and re.search(r"\d", clause.text):
            revised |= ordered
        ordered |= {item.line.product for item in items if item.counted and clause.mood == "order"}
    return revised


def _takes_back(body: str) -> bool:
    return re.search(r"\b(don'?t|do not) (send|ship|deliver) (the|my|our)|\b(remove|scratch)\b", body, re.I) is not None


def _merge(items: list[Item]) -> list[Line]:
    """One line a product. A repeat adds nothing, and quantities that disagree are unsure."""
    by_product: dict[str, list[Item]] = {}
    for item in items:
        if item.known or (item.line.product and item.counted):
            by_product.setdefault(item.line.product, []).append(item)
    lines = []
    for product, repeats in by_product.items():
        amounts = {(item.line.units, item.line.cases) for item in repeats if item.counted}
        units, cases = amounts.pop() if len(amounts) == 1 else (None, None)
        prices = [item.line.unit_price for item in repeats if item.line.unit_price is not None]
        lines.append(Line(product=product, units=units, cases=cases, unit_price=prices[-1] if prices else None))
    return lines


def _haggle(read: list[tuple[Clause, list[Item]]]) -> MailRequest:
    """A price or quantity that stands apart from any product goes to the one named last, or else first."""
    named = [item.line.product for _, items in read for item in items if item.known]
    product, terms, percents = named[0] if named else "", [], []
    for clause, items in read:
        proposes = clause.mood in ("haggle", "order", "plan", "ask")
        for item in items:
            product = item.line.product if item.known else product
            line = item.line if proposes else Line(product=product)
            if item.known or not line.product or not item.counted:
                terms.append(
                    Item(line.model_copy(update={"product": product}), bool(product), item.counted and proposes)
                )
        if proposes and ("%" in clause.text or "cent" in clause.text):
            percents += [token.value for token in tokenize(clause.text) if token.kind == "%" and token.value <= 100]
    return MailRequest(intent="negotiate", lines=_merge(terms), discount_percent=percents[-1] if percents else None)
