"""What notebooks/monitor.py calls. The address holds all that is selected, and a cell reruns only for news."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import marimo as mo

from simlib.analysis.html import BOX, Block, Html, code, notice, paragraph, scrolling, tag
from simlib.analysis.summary import command
from simlib.analysis.transcript import agent_ids
from simlib.apps.compare import Selection, comparison
from simlib.apps.layout import arrange
from simlib.apps.listing import runs_table
from simlib.apps.server import served_outputs
from simlib.core.errors import SimlibError
from simlib.environments.presentation import View
from simlib.environments.registry import STUDIES, presentation_of
from simlib.runs.params import load_params
from simlib.runs.results import Run, warehouse
from simlib.store.manifest import Manifest
from simlib.store.warehouse import Warehouse

_LISTED_RUNS = 50
_LABELS = {"turn": "Window at turn", "deal": "Trace deal"}
_NUMBERS = ("day", "turn", "page")
_OF_ONE_VIEW = ("search", "turn", "page", "deal")


@cache
def _shared_warehouse(outputs: str | None) -> Warehouse:
    """Every tab follows the same journals, so they share the reading."""
    return warehouse(outputs).keep_open()


class Monitor:
    def __init__(self, address: Any) -> None:
        """`address` is `mo.query_params()`."""
        self._address, self._source = address, _shared_warehouse(served_outputs())
        self._runs: dict[str, Manifest] = {}
        self._states: dict[str, Any] = {name: mo.state(None) for name in ("listing", "choices", "selection", "news")}
        self._shown: tuple[list[str], str] | None = None
        self._view: View | None = None
        self._publish("selection", [name for name in self._asked("run").split(",") if name])
        self.poll()

    @property
    def signals(self) -> list[Any]:
        """The getters of `listing`, `choices`, `selection` and `news`. A cell that reads one reruns when it changes."""
        return [getter for getter, _ in self._states.values()]

    def poll(self) -> None:
        """Read the manifests alone, and signal what has changed."""
        self._runs = {run.run_id: run for run in reversed(self._source.manifests())}
        newest_first = sorted(self._runs.values(), key=lambda run: run.status != "running")
        if not self._selected and self._shown is None and newest_first:
            self._publish("selection", [newest_first[0].run_id])
        self._publish("choices", list(self._runs))
        self._publish("listing", self._listing(newest_first))
        self._publish("news", self._news())

    def picker(self, choices: list[str]) -> Any:
        return mo.ui.multiselect(
            choices,
            [name for name in self._selected if name in choices],
            label="Runs to show or compare",
            on_change=self._select,
        )

    def tabs(self, selection: list[str]) -> Any:
        names = list(self._views(selection)) or ["Comparison" if len(selection) > 1 else "Overview"]
        return mo.ui.tabs(dict.fromkeys(names, ""), self._asked("view") if self._asked("view") in names else names[0])

    def controls(self, view_name: str) -> Any:
        if self._shown not in (None, (self._selected, view_name)):
            self._write_address(dict.fromkeys(_OF_ONE_VIEW))
        self._shown = (self._selected, view_name) if self._selected else self._shown
        self._view = self._views(self._selected).get(view_name)
        return mo.ui.dictionary({name: self._control(name) for name in (self._view.controls if self._view else ())})

    def page(self, values: Mapping[str, Any], news: object) -> mo.Html:
        """The selected view. `news` is only there to make the cell rerun."""
        values = {
            name: int(value) if name in _NUMBERS and value is not None else value for name, value in values.items()
        }
        view_name = self._shown[1] if self._shown and self._view else None
        self._write_address({"run": ",".join(self._selected), "view": view_name, **values})
        self._publish("news", self._news())
        try:
            return arrange(self._blocks(values))
        except SimlibError as error:
            return arrange([notice(str(error))])

    @property
    def _selected(self) -> list[str]:
        return list(self._states["selection"][0]() or [])

    def _select(self, run_ids: list[object]) -> None:
        self._publish("selection", list(run_ids))
        self.poll()

    def _publish(self, name: str, value: object) -> None:
        current, change = self._states[name]
        if current() != value:
            change(value)

    def _news(self) -> list[object]:
        is_daily = self._view is None or self._view.is_daily
        runs = (self._runs.get(name) for name in self._selected)
        return [run and (run.status, run.day, is_daily or run.updated_at) for run in runs]

    def _listing(self, runs: list[Manifest]) -> list[Html]:
        outputs = self._source.outputs
        problems = [notice(f"Damaged run {problem}") for problem in list(self._source.damaged.values())]
        if not runs:
            start = (
                f"There are no runs in {outputs} yet. They appear here as they start. Try: ",
                code(command("run", outputs)),
            )
            return [*problems, notice(*start)]
        selected = self._selected
        listed = sorted(runs, key=lambda run: run.run_id not in selected)[:_LISTED_RUNS]
        more = (
            [paragraph(f"{len(runs) - len(listed):,} older runs are in the picker.")] if len(runs) > len(listed) else []
        )
        return [*problems, tag("div", scrolling(tag("div", runs_table(listed, selected), *more), 180), style=BOX)]

    def _views(self, selection: list[str]) -> Mapping[str, View]:
        run = self._runs.get(selection[0]) if len(selection) == 1 else None
        return presentation_of(run.study).views if run else {}

    def _control(self, name: str) -> Any:
        label, asked = _LABELS.get(name, name.capitalize()), self._asked(name)
        if name in _NUMBERS:
            return mo.ui.number(value=int(asked) if asked.isdecimal() else None, step=1, label=label)
        if name != "agent":
            return mo.ui.text(asked, label=label)
        assert self._view
        roles = self._roles(self._runs[self._selected[0]])
        agents = [agent for agent, role in roles.items() if self._view.role in (None, role)]
        return mo.ui.dropdown(agents, asked if asked in agents else agents[0], label=label, allow_select_none=False)

    def _roles(self, run: Manifest) -> dict[str, str]:
        """A plug-in study is never imported here, so its agents are known by their rows alone."""
        if run.params.get("study") in STUDIES:
            return load_params(run.params).roles()
        return dict.fromkeys(agent_ids(Run(self._source.outputs, run.run_id, self._source)) or ["agent"], "")

    def _blocks(self, values: Mapping[str, Any]) -> list[Block]:
        known = [name for name in self._selected if name in self._runs]
        blocks: list[Block] = [
            notice(f"There is no readable run {name}.") for name in self._selected if name not in known
        ]
        if len(self._selected) > 1:
            return blocks + comparison(Selection(self._source, known))
        if known and self._view:
            manifest = self._runs[known[0]]
            blocks += map(notice, filter(None, [manifest.serving, manifest.detail]))
            return blocks + self._view.draw(Run(self._source.outputs, known[0], self._source), **values)
        return blocks or ([paragraph("Choose a run.")] if self._runs else [])

    def _asked(self, name: str) -> str:
        return ",".join(self._address.get_all(name))

    def _write_address(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            text = "" if value is None else str(value)
            if text and text != self._asked(name):
                self._address.set(name, text)
            elif not text and name in self._address:
                self._address.remove(name)
