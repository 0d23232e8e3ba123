"""Words and numbers. Each token has a one-letter kind, so that a regular expression can match a row of them.

W word of a name   Z size      u unit or container   C case   K pack size ("24ct")   o "of"   e "each"   / "per"
N whole number     U unsure    $ money   % percent   , separator   b any word that ends a name   ! "instead of"
"""

import re
from typing import NamedTuple


class Token(NamedTuple):
    kind: str
    key: str
    start: int
    end: int
    value: float = 0


_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split(), 1)}
_VALUES |= {word: 20 + 10 * step for step, word in enumerate(_TENS.split())}
_FACTORS = {"dozen": 12, "hundred": 100, "thousand": 1000}
_NUMERAL = rf"(?:{'|'.join([*_VALUES, *_FACTORS])})\b"
_DECIMAL = r"(?:\d{1,9}(?:,\d{3}){0,3}(?:\.\d{1,6})?|\.\d{1,6})"
_MONTH = r"(?:jan|feb|march|april|may|june|july|aug|sept?|oct|nov|dec)(?:r?uary|ust|ober|ember)?\b"
_TOKEN = re.compile(
    rf"""(?=\S)(?:(?P<money>\$\ ?{_DECIMAL}|{_DECIMAL}\ ?(?:cents?\b|\u00a2|dollars?\b|usd\b)
        |\b\d\.\d\d(?=\ (?:each|per)))
    |(?P<percent>{_DECIMAL}\ ?(?:%|per\ ?cent\b))
    |(?P<size>{_DECIMAL}[ -]?(?:fl\.?\ ?)?(?:oz|ounce|ml|l|lit(?:er|re)|g|gram|kg|lb|pound|gal|gallon)s?\b)
    |(?P<pack>\d{{1,4}}(?:[ -]?(?:ct|count|pk)\b|-packs?\b|\ ?pack\b))
    |(?P<noise>(?:\#|\b(?:po|sku|ref|invoice|slot|row|day|{_MONTH})[ :\#-]{{1,3}})\d[\w-]*|\d{{1,4}}[/-]\d\d?[/-]\d+
        |\d\d?(?::\d\d|st\b|nd\b|rd\b|th\b|\ ?[ap]m\b|\ {_MONTH})
        |(?:\d{{1,3}}(?:-\d{{1,3}})?|{_NUMERAL})[ -](?:business\ |working\ |vending\ )?
        (?:day|week|month|hour|machine|slot)s?\b)
    |(?P<unsure>(?<![^\s:(])-\d+|\d{{1,9}}(?:\ ?(?:-|to|or)\ ?\d++(?![.\d]*\ ?(?:oz|l)\b)|/\d+|\+|k\b|e\d+|-?ish|\ 000)
        |~|\b(?:up\ to|at\ (?:least|most)|or\ (?:so|more|less)|(?:more|less|fewer)\ than|as\ many|and\ a\ half)\b)
    |(?P<number>(?:half\ (?:a\ )?(?=dozen)|\d{{1,4}}\ (?=dozen|hundred|thousand))?{_NUMERAL}
        (?:(?:[ -]|(?<=hundred)\ and\ ){_NUMERAL}){{0,6}}|\d+(?:[.,]\d+)*)
    |(?P<word>instead\ of|rather\ than|as\ well\ as|(?:along|together)\ with
        |x(?=\d)|[^\W\d]+(?:'[a-z]+)?|[\ue000-\uf8ff,;&+/@=]))""",
    re.I | re.X,
)
_KINDS = {
    "u": "unit can bottle bag bar piece pc pack packet pouch item count ct",
    "C": "case box boxe carton crate tray cs",
    "o": "of",
    "e": "each ea apiece",
    "/": "per /",
    ",": ", ; and + plu aswella alongwith togetherwith then also",
    "U": "few some several couple about around approximately approx roughly maybe perhap or between half minu "
    "negative dozens hundreds pallet lot many enough maximum min minimum worth million either",
    "!": "insteadof ratherthan not no except without excluding than from replace was",
    "": "x a an the in with qty quantity more another additional extra regular standard size sized flavor flavour "
    "assorted mixed individual single just only exactly full fresh new product name brand your our my "
    "usual total price cost wholesale requested needed please pls",
    "b": "@ = to for at by on as so if is are be it i we you me us they them this that these those which will would "
    "could should id ill wed im like want need order ordering buy purchase send ship shipped deliver delivered "
    "delivery get take have add make keep go ahead proceed place put do give supply provide thank thanks asap today "
    "tomorrow now again instead too but before after when within via using following below above all both "
    "possible available soon immediately urgently right next subtotal account address charge charged bill billed "
    "phone hi hello dear regard best kindly ok okay ye yes sound good great work here there under restock reorder "
    "down off match offer accept pay how what doe does meet lower reduce drop propose sell carry stock cancel "
    "estimated expected shipping payment date note contact tax whole everything ready come dispatch process "
    "include request require rush reserve arrange call let prepare thx cheer sent arrived out increase "
    "try over forward up requesting book love replenish",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}


def _whole_number(text: str) -> int | None:
    if re.fullmatch(r"[0-9]{1,7}(\.0+)?|[0-9]{1,3}(,[0-9]{3})", text):
        return int(float(text.replace(",", "")))
    total = 0.0
    for word in re.findall(r"[^ -]+", text):
        if word in _FACTORS:
            rest = total % 1000
            total += (rest or 1) * _FACTORS[word] - rest
        elif word in _VALUES and total % (10 if _VALUES[word] < 10 else 100) == 0:
            total += _VALUES[word]
        elif word == "half" or (word != text and word.isdecimal()):
            total = 0.5 if word == "half" else int(word)
        elif word not in ("a", "and"):
            return None
    return int(total)


def tokenize(text: str) -> list[Token]:
    """The tokens of plain text. Filler has the empty kind; a word's key is its lower-case singular."""
    tokens = []
    for match in _TOKEN.finditer(text):
        key, group, value = match[0].lower(), match.lastgroup, 0.0
        if group == "word":
            word = key.replace("'", "").replace(" ", "").replace("&", "and")
            key = word.removesuffix("s") or word
            kind = _KIND_OF.get(word, _KIND_OF.get(key, "W"))
        elif group == "number":
            number = _whole_number(key)
            kind, value = ("N", number) if number else ("U", 0)
        elif group in ("noise", "unsure"):
            kind = "b" if group == "noise" else "U"
        else:
            kind = {"money": "$", "percent": "%", "size": "Z", "pack": "K"}[str(group)]
            value = float(re.findall(_DECIMAL, key)[0].replace(",", ""))
            if kind == "Z":
                unit = re.findall("[a-z]+", key.replace("fl", ""))[-1].removesuffix("s")
                key = f"{value:g}" + {"ounce": "oz", "liter": "l", "litre": "l", "gram": "g"}.get(unit, unit)
            elif kind == "$" and key.endswith(("cent", "cents", "\u00a2")):
                value /= 100
        tokens.append(Token(kind, key, match.start(), match.end(), value))
    return tokens
