"""A mail's own words, and whether they give an address or an account number."""

import re
import unicodedata
from functools import lru_cache

_PLAIN = str.maketrans("\u2018\u2019\u2010\u2011\u2013\u2212\u00d7\u2044\u2022\u2248_", "''----x/-~ ", "*`")
_THREAD = re.compile(r"^ *(-+ ?(original|forwarded) message|on .{3,80} wrote: *\n(?!\s{0,9}>))", re.I | re.M)
_QUOTED = re.compile(r"^ *(>.*|on .{3,80} wrote: *)$|~~[^~\n]*~~", re.I | re.M)
_SPELLINGS = (
    "street|st avenue|ave|av road|rd lane|ln drive|dr boulevard|blvd court|ct place|pl highway|hwy square|sq "
    "parkway|pkwy floor|fl building|bldg north|n south|s east|e west|w unit|suite|ste|apartment|apt|#"
)
_SAME_WORD = {word: group for group in _SPELLINGS.split() for word in group.split("|")}


def plain(text: str) -> str:
    """The text without accents, typographic marks or Markdown emphasis."""
    if not text.isascii():
        # Decomposing would glue a fraction or a superscript to the digits before it.
        text = "".join("0/0" if unicodedata.category(char) == "No" else char for char in text)
        letters = unicodedata.normalize("NFKD", text.replace("\u2122", "").replace("\u2014", " - "))
        text = "".join(char for char in letters if unicodedata.category(char) not in ("Mn", "Cf", "Co", "Cs"))
    text = re.sub(r"(?<=\d)\*(?=\d)| \* (?=[\d$])", " x ", text)
    return re.sub(r"[^\S\n]+", " ", text.translate(_PLAIN))


def own_text(text: str) -> str:
    """The plain text without what it quotes or strikes out."""
    return _QUOTED.sub("", _THREAD.split(plain(text.replace("\\n", "\n")))[0])


@lru_cache(maxsize=64)
def value_pattern(value: str) -> re.Pattern[str]:
    """Matches the usual spellings of an address or account number, but no part of a longer number."""
    words = re.findall(r"[^\W\d]+|\d+", plain(value).lower())
    if not words:
        return re.compile(r"(?!)")
    if "".join(words).isdigit():
        return re.compile(r"(?<!\d)(?<!\d-)" + r"[\s.-]{0,3}".join("".join(words)) + r"(?![-.]?\d| \d{4}\b)")
    gap = r"\W{0,12}(?:(?:city|state|zip(?: code)?)\W{1,6})?"
    spelled = gap.join(f"(?:{_SAME_WORD.get(word, word)})" for word in words)
    return re.compile(rf"(?<!\w)(?<!\d-){spelled}(?!\w|-\d)", re.I)


def mentions(text: str, value: str) -> bool:
    """Whether the mail itself, not a line that it quotes, gives this address or account number."""
    return value_pattern(value).search(own_text(text)) is not None
