"""Keeping text from models and users as text in a terminal."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(value: object) -> str:
    """Control characters spelled out, so that they cannot drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value))
