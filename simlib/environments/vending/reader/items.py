"""Pairs the products in a clause with their quantities and prices."""

import re
from dataclasses import dataclass

from ..mail_request import Line
from .products import Products
from .tokens import Token

_NOT_AN_OFFER = re.compile(
    r"(total|=|than|instead of|from|budget|your (\w+ )?(price|quote)|currently|listed|quoted)\W*(of |is |at )?$"
)


@dataclass
class Item:
    line: Line
    known: bool
    counted: bool  # The text gives some quantity, sure or not.


def _kinds(tokens: list[Token]) -> str:
    return "".join(token.kind for token in tokens)


def _quantity(tokens: list[Token]) -> tuple[int | None, int | None]:
    """Units and cases. Both are None unless all the numbers tell one story."""
    kinds = _kinds(tokens)
    found: dict[str, set[int]] = {"pack": set(), "cases": set(), "units": set()}
    pattern = r"(?P<pack>Nu?/C|(?<=Co)N|K)|(?P<cases>N(?=[KZ]?C|u?K|uoN))|(?P<units>N)"
    for match in re.finditer(pattern, kinds):
        role, before, after = str(match.lastgroup), kinds[: match.start()], kinds[match.end() :]
        if role == "units" and (before.endswith("uo") or ("C" in before and re.match("u?e", after))):
            role = "pack"
        found[role].add(int(tokens[match.start()].value))
    if "U" in kinds or any(len(values) > 1 for values in found.values()):
        return None, None
    pack, cases, units = (min(values, default=0) for values in found.values())
    if cases and pack:
        return (cases * pack if units in (0, cases * pack) else None), None
    if units and not cases and (pack or re.search("(?<!/)C", kinds)) and not re.search("Nu(?!/)", kinds):
        return None, None
    return (units, None) if units else (None, cases or None)


def offered_price(tokens: list[Token], text: str, haggling: bool) -> float | None:
    """The first amount that is a price for one item, and neither a total nor the price to be beaten."""
    for index, token in enumerate(tokens):
        if token.kind == "$":
            before, after = text[max(token.start - 30, 0) : token.start].lower(), _kinds(tokens[index + 1 : index + 3])
            for_many = "C" in after or text[token.end :].startswith((" total", " for all", " for the lot", " in total"))
            for_one = haggling or before.endswith(("at ", "@ ", "@")) or after.startswith(("e", "/"))
            if for_one and not for_many and not _NOT_AN_OFFER.search(before):
                return token.value
    return None


def _groups(tokens: list[Token], text: str, products: Products) -> list[list[Token]]:
    """The tokens of each product. A stretch that names no product describes the one before it."""
    groups: list[list[Token]] = []
    kinds = _kinds(tokens)
    for match in re.finditer(r"![^,b]*|[^,b!]+", kinds):
        run, shape = tokens[match.start() : match.end()], match[0]
        after_comma = match.start() > 0 and tokens[match.start() - 1].key == ","
        lead = re.match("W+(?=N[^N]*W)", shape)
        if lead and text.startswith(":", run[lead.end() - 1].end) and not products.match(run[: lead.end()], text):
            groups += [run[: lead.end()], run[lead.end() :]]  # "Drinks: 24 Coke"
        elif shape[0] == "!":
            if groups and "$" in shape:
                groups[-1] += [token for token in run if token.kind == "$"]
        elif groups and shape == "N" and not after_comma:
            groups[-1].append(run[0]._replace(kind="U"))  # "Coke for order 17"
        elif groups and "W" not in shape:
            groups[-1] += run
        elif groups and after_comma and not re.search("[NUC]|Zo", shape) and not products.match(run, text):
            groups[-1] += run  # "Doritos, Cool Ranch"
        elif re.fullmatch(r"(N[WZu]*W[Zu]*){2,}+|(W[WZu]*+Nu?){2,}+", shape[:60]):
            pairs = re.finditer("N[^N]+" if shape[0] == "N" else "[^N]+Nu?", shape)
            groups += [run[pair.start() : pair.end()] for pair in pairs]
        else:
            groups.append(run)
    return groups


def items_in(text: str, products: Products, haggling: bool) -> list[Item]:
    """What the clause names. A quantity or price with no product has the empty name."""
    text = re.sub(r"\b(?:an?|another) (?=(?:full )?(?:case|box|carton|\d+-pack)\b)", "1 ", text, flags=re.I)
    items = []
    shared: list[Token] = []
    for group in _groups(products.tokenize(text), text, products):
        kinds = _kinds(group)
        if each := re.match("U?N[uC]?(?=e|oe)", kinds):  # "24 each of Coke, Sprite and Pepsi"
            shared = group[: each.end()]
        name = products.match(group, text)
        if name and not re.search("[NU]", kinds):
            group = shared + group
        words = [token for token in group if token.kind in "WZ"]
        own_words = products.unmark(text[words[0].start : words[-1].end][:80]) if "W" in kinds else ""
        own_words += ")" * (own_words.count("(") > own_words.count(")"))
        units, cases = _quantity(group)
        line = Line(
            product=name or own_words, units=units, cases=cases, unit_price=offered_price(group, text, haggling)
        )
        items.append(Item(line, name is not None, any(token.kind in "NUC" for token in group)))
    return items
