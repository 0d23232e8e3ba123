"""A product's name as plain words, and the words that describe a product without making it another one."""

import re
import unicodedata
from typing import NamedTuple

_UNITS = {"ounce": "oz", "gram": "g", "liter": "l", "litre": "l", "pound": "lb", "ct": "pack", "pk": "pack"}
_SIZE = re.compile(
    r"(?<![\w.])(\d*[.,/]?\d+)[\s-]*(?:fl(?:uid)?[\s.]*)?"
    r"(oz|ounce|ml|cl|l|liter|litre|g|gram|kg|lb|pound|ct|count|pk|pack|piece|pc)s?\b"
    r"|\b(?:case|pack|box) of (\d+)"
)


class Spelling(NamedTuple):
    words: tuple[str, ...]
    sizes: frozenset[str]


def spell(name: str) -> Spelling:
    """The name's words in lower case, without accents, punctuation or sizes."""
    letters = unicodedata.normalize("NFKD", re.sub("['`\u00b4\u02bc\u2018\u2019\u2122]", "", name)).casefold()
    text = "".join(
        "-" if kind == "Pd" else letter
        for letter in letters
        if (kind := unicodedata.category(letter)) not in ("Mn", "Cf")
    )
    sizes = {f"{amount or count}{_UNITS.get(unit, unit or 'pack')}" for amount, unit, count in _SIZE.findall(text)}
    words = " ".join(re.findall(r"[^\W_]+", _SIZE.sub(" ", text)))
    # Word order is ignored later, and milk chocolate is not chocolate milk.
    return Spelling(tuple(words.replace("milk chocolate", "chocolate").split()), frozenset(sizes))


def stem(word: str) -> str:
    """The same for a word and its plural. It need not be a word itself."""
    return re.sub("y$", "i", re.sub("(?<=.)(s|ses|es|e|se|ss|sses)$", "", word))


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


NEUTRAL = _stems(
    "a an and the of in with brand flavor flavour flavored flavoured original classic regular standard "
    "can canned bottle bottled bag bagged box carton case pack packet package pouch tub tube cup tin plastic "
    "size sized small medium large big mini king share fun full family single serve serving individual "
    "unit item each snack vending"
)
"""Packaging, sizes and filler, which may go with any product."""

KINDS = tuple(
    (_stems(names), _stems(f"{names} {describing}"))
    for names, describing in {
        "soda cola": "pop soft drink beverage carbonated fizzy cold",
        "energy sport": "drink beverage cold",
        "water": "drink beverage drinking purified spring mineral cold",
        "juice tea coffee milk lemonade": "drink beverage fruit cold",
        "drink beverage": "soda pop cola soft energy sport carbonated fizzy cold",
        "candy sweet chocolate confectionery": "bar wafer chewy fruit",
        "bar": "chewy",
        "chip crisp": "potato tortilla corn crunchy salty",
        "cracker": "baked cheese salty",
        "cookie biscuit": "sandwich",
        "pastry": "toaster frosted",
        "nut": "roasted salted",
        "gum": "chewing",
    }.items()
)
"""The words that show a product to be of some kind, and all the words that may then describe it."""

NEVER_IMPLIED = _stems("diet zero light free decaf max cherry vanilla dark white")
"""A listed name that has one of these is a variety, and is not meant by the brand alone."""

MADE_FROM = _stems("juice water milk tea coffee")
"""One word before these names an ingredient: apples are not apple juice."""
