"""What notebooks/play.py calls: a person gets the messages and the tools that a model would, and no more."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import marimo as mo

from simlib.agents.players import OUTSIDE_PLAYERS
from simlib.analysis.html import Html, columns, heading, notice, scrolling, tag, verbatim
from simlib.analysis.summary import card_html
from simlib.analysis.transcript import bubble
from simlib.analysis.words import spoken
from simlib.apps.layout import arrange
from simlib.apps.play_fields import Draft, ToolFields
from simlib.apps.server import served_outputs
from simlib.core.errors import InputError, SimlibError
from simlib.core.money import score_text
from simlib.environments.study import RESIGN
from simlib.runs.game import play
from simlib.runs.results import load

RUN_VARIABLE = "SIMLIB_APP_RUN"
_MOVED_ON = "No move was made: the game had moved on since this page was drawn. The page is now up to date."


class PlaySession:
    """A person's seat, and what they have half written. It belongs to the server, so a closed tab loses nothing."""

    def __init__(self, outputs: str | None, run_id: str) -> None:
        if OUTSIDE_PLAYERS["person"] not in load(run_id, outputs=outputs).manifest.present_players:
            raise InputError(f"{run_id} is not played by a person. Start a game with: simlib play")
        self.game = play(run_id=run_id, outputs=outputs)
        self._tools = {move["name"]: move for move in self.game.moves}
        self._drafts: dict[str, Draft] = defaultdict(dict)
        self._lock = threading.Lock()

    def tool_picker(self) -> Any:
        return mo.ui.dropdown(list(self._tools), "search_tool", label="Tool", allow_select_none=False)

    def fields(self, tool: str) -> ToolFields:
        return ToolFields(self._tools[tool], self._drafts[tool])

    def view(self) -> tuple[int, mo.Html]:
        """The game's position, and the messages that a model would be sent in it."""
        with self._lock:
            game = self.game
            shown = scrolling(tag("div", *map(_message, reversed(game.transcript[1:]))), 760)
            top = [notice(f"The run has ended. {self.own_score()}")] if game.done else []
            if (manifest := game.run.manifest).status != "running":
                top.append(Html(card_html(manifest, game.run.outputs)))
            return game.position, arrange([*top, heading(f"Day {game.day}: your messages, newest first"), shown])

    def button(
        self, fields: ToolFields, position: int, on_move: Callable[[str], None], on_sent: Callable[[object], None]
    ) -> Any:
        """A form that sends the position which its page shows. `on_move` is told why no move was made, or "".

        A plain button would not do: marimo hands a late click on it to the button that has taken its place.
        """

        def submit(seen: Any) -> None:
            with self._lock:
                if seen != {"tool": fields.tool, "position": self.game.position}:
                    return on_move(_MOVED_ON)
                before = self.game.position
                try:
                    result = self.game.call(fields.tool, **fields.arguments())
                except SimlibError as error:
                    return on_move(str(error))
                if fields.has_long_text and not result.startswith("Error: "):
                    self._drafts[fields.tool].clear()
                    on_sent(object())
                return on_move(result if self.game.position == before else "")

        shown: dict[str, Any] = {"tool": mo.ui.text(fields.tool), "position": mo.ui.number(value=position)}
        label = "End the game" if fields.tool == RESIGN else f"Call {fields.tool}"
        hidden = mo.Html("<div hidden>{tool}{position}</div>").batch(**shown)
        return hidden.form(submit_button_label=label, bordered=False, on_change=submit)

    def briefing(self) -> mo.Html:
        return mo.accordion({"Your briefing: read it first": arrange([verbatim(self.game.transcript[0]["content"])])})

    def own_score(self) -> str:
        manifest, score = self.game.run.manifest, self.game.score
        name = spoken(manifest.score_name.removeprefix("mean_"))
        return "" if score is None else f"Your {name} is {score_text(score, manifest.score_format)}."


open_session = cache(PlaySession)


def served_session() -> PlaySession:
    if RUN_VARIABLE not in os.environ:
        raise InputError("Start this app with: simlib play")
    return open_session(served_outputs(), os.environ[RUN_VARIABLE])


def side_by_side(*parts: mo.Html) -> mo.Html:
    """On a narrow screen, one above the other."""
    return mo.Html(columns(*(Html(part.text) for part in parts)).markup)


def warning(text: str) -> mo.Html:
    return arrange([notice(text)] if text else [])


def _message(message: dict[str, Any]) -> Html:
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls", ())]
    speaker = {"assistant": "you", "tool": "result", "user": "news"}[message["role"]]
    return bubble(message["role"], speaker, "\n".join(filter(None, [message["content"], *calls])))
