"""What notebooks/play.py calls: a person gets the messages and the tools that a model would, and no more."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import marimo as mo

from simlib.agents.players import OUTSIDE_PLAYERS
from simlib.analysis.html import BOX, Html, heading, notice, paragraph, scrolling, tag, verbatim
from simlib.analysis.summary import card_html
from simlib.analysis.transcript import bubble
from simlib.apps.layout import arrange
from simlib.apps.server import served_outputs
from simlib.core.errors import InputError, SimlibError
from simlib.runs.game import play
from simlib.runs.results import load

RUN_VARIABLE = "SIMLIB_APP_RUN"
_LONG_FIELDS = ("body", "text", "instructions", "value")
_ROWS = 12


class PlaySession:
    """A person's seat. It belongs to the server, so a closed tab loses nothing."""

    def __init__(self, outputs: str | None, run_id: str) -> None:
        if OUTSIDE_PLAYERS["person"] not in load(run_id, outputs=outputs).manifest.present_players:
            raise InputError(f"{run_id} is not played by a person. Start a game with: simlib play")
        self.game = play(run_id=run_id, outputs=outputs)
        self._tools = {tool["function"]["name"]: tool["function"] for tool in self.game.tools}
        self._lock = threading.Lock()
        self._problem: str | None = None

    def tool_picker(self) -> Any:
        return mo.ui.dropdown(list(self._tools), "search_tool", label="Tool", allow_select_none=False)

    def form(self, tool: str, on_move: Callable[[object], None], clear: Callable[[object], None]) -> tuple[Any, Any]:
        """The tool's fields, and the button that calls it. A form that was sent is cleared, or it might go twice."""
        properties = self._tools[tool]["parameters"]["properties"]
        fields = mo.ui.dictionary({name: _field(name, schema) for name, schema in properties.items()})

        def call(_: object) -> None:
            arguments = _filled_in(fields.value, self._tools[tool]["parameters"]["required"])
            with self._lock:
                try:
                    result = self.game.call(tool, **arguments)
                    if arguments.keys() & {"order", "cancel"} and not result.startswith("Error: "):
                        clear(object())
                    self._problem = None
                except SimlibError as error:
                    self._problem = self._problem or str(error)
            on_move(object())

        return fields, mo.ui.button(on_click=call, label=f"Call {tool}", kind="success")

    def describe(self, tool: str) -> mo.Html:
        return arrange([paragraph(self._tools[tool]["description"])])

    def briefing(self) -> mo.Html:
        return arrange(
            [heading("Your briefing"), tag("div", verbatim(self.game.transcript[0]["content"], 420), style=BOX)]
        )

    def window(self, move: object) -> mo.Html:
        """The messages that a model would be sent now. `move` is only there to make the cell rerun."""
        with self._lock:
            game, messages = self.game, self.game.transcript[1:]
        top = [notice(self._problem)] if self._problem else []
        top += [notice("The run has ended."), Html(card_html(game.run.manifest, game.run.outputs))] if game.done else []
        shown = tag("div", *map(_message, reversed(messages)))
        return arrange([*top, heading(f"Day {game.day}: your messages, newest first"), scrolling(shown, 760)])


open_session = cache(PlaySession)


def served_session() -> PlaySession:
    if RUN_VARIABLE not in os.environ:
        raise InputError("Start this app with: simlib play")
    return open_session(served_outputs(), os.environ[RUN_VARIABLE])


def _field(name: str, schema: dict[str, Any]) -> Any:
    label = f"`{name}` {schema.get('description', '')}"
    if schema.get("type") == "array":
        return _rows(label, schema["items"]["properties"])
    if schema.get("type") in ("integer", "number"):
        return mo.ui.number(label=label, full_width=True)
    widget = mo.ui.text_area if name in _LONG_FIELDS else mo.ui.text
    return widget(label=label, full_width=True, debounce=False)


def _rows(label: str, columns: dict[str, Any]) -> Any:
    cells = {
        f"{name} {row}": (mo.ui.text if column["type"] == "string" else mo.ui.number)(full_width=True, debounce=False)
        for row in range(_ROWS)
        for name, column in columns.items()
    }
    head = "".join(f"<code>{name}</code>" for name in columns)
    grid = f"display:grid;gap:2px 6px;grid-template-columns:2fr repeat({len(columns) - 1}, minmax(0, 1fr))"
    body = "".join(f"<div>{{{name}}}</div>" for name in cells)
    notes = "".join(f" `{name}`: {c['description']}." for name, c in columns.items() if "description" in c)
    return mo.Html(f'{mo.md(f"{label}.{notes}").text}<div style="{grid}">{head}{body}</div>').batch(**cells)


def _filled_in(values: dict[str, Any], required: list[str]) -> dict[str, Any]:
    arguments = {}
    for name, value in values.items():
        if isinstance(value, dict):
            rows: dict[str, dict[str, Any]] = defaultdict(dict)
            for key, cell in value.items():
                column, _, row = key.partition(" ")
                if cell not in (None, ""):
                    rows[row][column] = cell
            value = list(rows.values())
        if value not in (None, "", []) or (value == "" and name in required):
            arguments[name] = value
    return arguments


def _message(message: dict[str, Any]) -> Html:
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls", ())]
    speaker = {"assistant": "you", "tool": "result", "user": "news"}[message["role"]]
    return bubble(message["role"], speaker, "\n".join(filter(None, [message["content"], *calls])))
