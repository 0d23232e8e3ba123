"""Rewrites tables, JSON and items spread over several lines as one list line an item."""

import re

_BULLET = re.compile(
    r"^ ?(?:(?:#+ |[-+](?!\d) ?|\(?\d{1,2}[.)] |\(?[a-z]\) |(?:item|line|product) \d{1,2}[:.] |\[[ x]\] ) ?)+", re.I
)
_DETAIL = re.compile(
    r"\d+ (units|cases?)\b(?! of)(?:$| at| @| \()"
    r"|(quantity|qty|units|cases|(unit |target |proposed )?price|size|flavou?r)\b[\w ]{0,12}:",
    re.I,
)
_JSON_FIELD = re.compile(r'"([^"\n]{1,40})" ?: ?"?([^",}\n]*)')
_NAME = re.compile(r"product|item|name|description|size|flavou?r")
_QUANTITY = re.compile(r"qty|quantit|units|cases|boxes|order|amount|count|request")
_NOT_QUANTITY = re.compile(r"stock|sold|sales|hand|left|current|last|prev|price|cost|min|per |size|/|next|future")


def _item(fields: dict[str, str]) -> str:
    parts = [cell for key, cell in fields.items() if _NAME.search(key) and not re.search("case|pack|#|no\\b", key)]
    for key, cell in fields.items():
        if _QUANTITY.search(key) and not _NOT_QUANTITY.search(key) and "$" not in cell:
            parts.append(f"{cell} cases" if re.search("cases|boxes", key) else cell)
        elif key in ("unit", "uom"):
            parts.append(cell)
    prices = [
        cell for key, cell in fields.items() if re.search("price|offer|propos|target", key) and "total" not in key
    ]
    return "- " + " : ".join(parts) + (f" at ${prices[-1].lstrip('$')} each" if prices else "")


def _json_item(match: re.Match[str]) -> str:
    fields = {key.lower(): value for key, value in _JSON_FIELD.findall(match[0])}
    return f"\n{_item(fields)}\n" if any(map(_NAME.search, fields)) else match[0]


def lines_of(text: str) -> list[tuple[str, bool]]:
    """Each line that has text, without its bullet, and whether it is part of a list."""
    lines: list[tuple[str, bool]] = []
    header: list[str] = []
    for line in re.sub(r"\{[^{}]*\}", _json_item, text).split("\n"):
        line = re.sub(r"\.{3,}", " : ", line).strip()
        if not line.strip("|-:= "):
            continue
        cells = [cell.strip() for cell in line.strip("|").split("|" if "|" in line else ",")]
        if (
            len(cells) > 1
            and not re.search(r"[.:\ue000-\uf8ff]|\d ?(?:[|,]|$)", line.replace("No.", ""))
            and any(_NAME.match(cell.lower()) for cell in cells)
        ):
            header = [cell.lower() for cell in cells]
            continue
        if len(cells) == len(header):
            line = _item(dict(zip(header, cells, strict=True)))
        bare = _BULLET.sub("", line)
        if lines and _DETAIL.match(bare):
            lines[-1] = (lines[-1][0] + " : " + re.sub(r"(?i)^cases: ?(\d+)", r"\1 cases", bare), True)
        else:
            lines.append((bare, bare != line and not line.startswith("#")))
    return lines
