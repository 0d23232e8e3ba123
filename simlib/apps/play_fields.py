"""A tool's schema as marimo fields."""

import json
from contextlib import suppress
from functools import partial
from typing import Any

import marimo as mo

from simlib.analysis.html import paragraph
from simlib.apps.layout import arrange

Draft = dict[str, Any]
"""What has been typed, by the key of each field."""

_LONG_FIELDS = {"body", "text", "instructions", "value"}
_ROWS = 12


class ToolFields:
    """They start from the draft, and keep it up to date."""

    def __init__(self, spec: dict[str, Any], draft: Draft) -> None:
        self.tool, self._spec, self._draft = spec["name"], spec, draft
        properties = spec["parameters"]["properties"]
        self.has_long_text = bool(_LONG_FIELDS & properties.keys())
        self._single: dict[str, Any] = {}
        self._tables: dict[str, list[dict[str, Any]]] = {}
        parts = [self._part(name, schema) for name, schema in properties.items()]
        self.layout = mo.vstack([arrange([paragraph(spec["description"])]), *parts])

    def arguments(self) -> dict[str, Any]:
        """Blank fields and rows are left out, except a text that the tool requires."""
        schema = self._spec["parameters"]
        arguments = _filled_in(self._single, schema)
        for name, rows in self._tables.items():
            if used := [row for row in rows if any(field.value for field in row.values())]:
                arguments[name] = [_filled_in(row, schema["properties"][name]["items"]) for row in used]
        return arguments

    def _part(self, name: str, schema: dict[str, Any]) -> Any:
        label = f"`{name}` {schema.get('description', '')}"
        if not (columns := schema.get("items", {}).get("properties")):
            self._single[name] = self._field(name, schema, label)
            return self._single[name]
        rows = self._tables[name] = [
            {column: self._field(f"{name} {row} {column}", cell) for column, cell in columns.items()}
            for row in range(_ROWS)
        ]
        notes = "".join(f" `{column}`: {c['description']}." for column, c in columns.items() if "description" in c)
        cells = [*(mo.md(f"`{column}`") for column in columns), *(field for row in rows for field in row.values())]
        grid = mo.Html("".join(f"<div>{cell.text}</div>" for cell in cells)).style(
            display="grid",
            gap="2px 6px",
            grid_template_columns=f"minmax(0, 5fr) repeat({len(columns) - 1}, minmax(0, 4fr))",
            max_height="170px",
            overflow_y="auto",
        )
        return mo.vstack([mo.md(f"{label}.{notes}"), grid])

    def _field(self, key: str, schema: dict[str, Any], label: str = "") -> Any:
        if schema.get("type") == "boolean":  # never kept, so that a confirmation is always given afresh
            return mo.ui.checkbox(schema.get("default", False), label=label)
        # Numbers too are typed as text: marimo's number field holds back its value until it loses the focus.
        widget = mo.ui.text_area if key in _LONG_FIELDS else mo.ui.text
        keep = partial(self._draft.__setitem__, key)
        return widget(self._draft.get(key, ""), label=label, full_width=True, debounce=False, on_change=keep)


def _filled_in(fields: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    required, kinds = schema["required"], {name: own.get("type") for name, own in schema["properties"].items()}
    return {
        name: _typed(field.value, kinds[name])
        for name, field in fields.items()
        if field.value != "" or (name in required and kinds[name] == "string")
    }


def _typed(text: Any, kind: str | None) -> Any:
    """What cannot be read goes as it is, and the tool says what is wrong with it."""
    if kind in ("integer", "number", "array", "object"):
        for read in (json.loads, float):  # JSON has no ".5"
            with suppress(ValueError):
                return read(text)
    return text
