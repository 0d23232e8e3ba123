"""One offline token estimate, the same for every model, so that a window holds the same text for all."""

import re

# The pieces that byte-pair tokenizers split text into first, with long pieces cut where they usually break.
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,4}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,3}\n?|\s{1,16}|.", re.DOTALL)


def estimate_tokens(text: str) -> int:
    return len(_PIECE.findall(text))


def clip(text: str, tokens: int) -> str:
    """The start of `text`, marked as cut, within `tokens`."""
    pieces = _PIECE.findall(text)
    return text if len(pieces) <= tokens else "".join(pieces[: max(tokens - 4, 0)]) + " [cut]"
