"""What notebooks/monitor.py calls. The address holds all that is selected, and a cell reruns only for news."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import marimo as mo

from simlib.analysis.html import Shown, code, link, notice, tag
from simlib.analysis.summary import command
from simlib.analysis.transcript import agent_ids
from simlib.apps.compare import comparison
from simlib.apps.layout import arrange
from simlib.apps.listing import has_stopped, needs, runs_table, state_of
from simlib.apps.server import served_outputs
from simlib.apps.views import views_of
from simlib.core.errors import SimlibError
from simlib.environments.presentation import View
from simlib.environments.registry import STUDIES, presentation_of
from simlib.runs.params import load_params
from simlib.runs.results import Run, warehouse
from simlib.store.manifest import Manifest
from simlib.store.warehouse import Warehouse

_NUMBERS = ("day", "turn", "probe")
_ALL_RUNS = "Runs"


@cache
def _shared_warehouse(outputs: str | None) -> Warehouse:
    """Every tab follows the same journals, so they share the reading."""
    return warehouse(outputs)


class Monitor:
    def __init__(self, address: Any) -> None:
        """`address` is `mo.query_params()`."""
        self._address, self._source = address, _shared_warehouse(served_outputs())
        self._runs: dict[str, Manifest] = {}
        self._states: dict[str, Any] = {name: mo.state(None) for name in ("status", "choices", "selection", "news")}
        self._place: tuple[list[str], str] | None = None
        self._view: View | None = None
        self._values: Mapping[str, Any] | None = None
        self._publish("selection", [name for name in self._asked("run").split(",") if name])
        self.poll()

    @property
    def signals(self) -> list[Any]:
        """The getters of `status`, `choices`, `selection` and `news`. A cell that reads one reruns when it changes."""
        return [getter for getter, _ in self._states.values()]

    def poll(self) -> None:
        """Read the manifests alone, and signal what has changed."""
        was_empty, self._runs = not self._runs, {run.run_id: run for run in reversed(self._source.manifests())}
        if was_empty and len(self._runs) == 1 and not self._selected and self._asked("view") != _ALL_RUNS:
            self._publish("selection", list(self._runs))
        self._publish("choices", list(self._runs))
        self._publish("status", self._status(), same=repr)
        self._publish("news", self._news())

    def home_link(self) -> mo.Html:
        return arrange([tag("span", tag("b", "simlib monitor"), " · ", link({"view": _ALL_RUNS}, "All runs"))])

    def picker(self, choices: list[str]) -> Any:
        chosen = [name for name in self._selected if name in choices]
        return mo.ui.multiselect(
            choices, chosen, label="Runs to show or compare", on_change=self._select, full_width=True
        )

    def tabs(self, selection: list[str]) -> Any:
        """`selection` is only there to make the cell rerun."""
        names = list(self._views()) or [""]
        asked = self._asked("view") or ("Transcript" if self._asked("turn") or self._asked("day") else "")
        return mo.ui.tabs(dict.fromkeys(names, ""), asked if asked in names else names[0])

    def controls(self, view_name: str) -> Any:
        if self._view and self._place != (self._selected, view_name):  # the agent and the day go on to the next view
            self._write_address(dict.fromkeys({"search", *self._view.choices} - {"agent"}))
        self._place, self._view = (self._selected, view_name), self._views().get(view_name)
        self._values = None
        return mo.ui.dictionary({name: self._control(name) for name in (self._view.controls if self._view else ())})

    def page(self, values: Mapping[str, Any], news: object) -> mo.Html:
        """The selected view. `news` is only there to make the cell rerun."""
        assert self._place
        # What a link chose gives way to what the reader then fills in.
        if self._view and self._values not in (None, values):
            self._write_address(dict.fromkeys(self._view.choices))
        self._values, view_name = values, self._place[1] if self._selected else _ALL_RUNS * bool(self._runs)
        self._write_address({"run": ",".join(self._selected), "view": view_name, **values})
        self._publish("news", self._news())
        run = self._only_run()
        try:
            parts = list(self._parts(run))
        except SimlibError as error:
            parts = [notice(str(error))]
        return arrange(parts, run.run_id, presentation_of(run.manifest.study).day_view) if run else arrange(parts)

    @property
    def _selected(self) -> list[str]:
        return list(self._states["selection"][0]() or [])

    def _only_run(self) -> Run | None:
        is_one = len(self._selected) == 1 and self._selected[0] in self._runs
        return Run(self._source.outputs, self._selected[0], self._source) if is_one else None

    def _select(self, run_ids: list[object]) -> None:
        self._publish("selection", list(run_ids))
        self.poll()

    def _publish(self, name: str, value: object, same: Callable[[object], object] = lambda value: value) -> None:
        current, change = self._states[name]
        if same(current()) != same(value):
            change(value)

    def _news(self) -> list[object]:
        if not self._selected:
            return [run.run_id for run in self._runs.values() if run.status == "finished"]
        is_daily = not self._place or self._place[1] != "Transcript"
        runs = (self._runs.get(name) for name in self._selected)
        return [run and (run.status, run.day, is_daily or run.updated_at) for run in runs]

    def _status(self) -> list[Shown]:
        """What can change within a day. Runs that need the reader come first."""
        outputs = self._source.outputs
        parts: list[Shown] = [notice(f"Damaged run {problem}") for problem in list(self._source.damaged.values())]
        parts += [notice(f"There is no readable run {name}.") for name in self._selected if name not in self._runs]
        if not self._runs:
            start = f"There are no runs in {outputs} yet. They appear here as they start. Try: "
            return [*parts, notice(start, code(command("run", outputs)))]
        if run := self._only_run():
            return [*parts, *state_of(self._runs[run.run_id], outputs)]
        shown = [run for name, run in self._runs.items() if name in (self._selected or self._runs)]
        unfinished = sorted((run for run in shown if run.status != "finished"), key=has_stopped, reverse=True)
        return [*parts, runs_table(unfinished, "Stopped or running", next=[needs(run, outputs) for run in unfinished])]

    def _views(self) -> Mapping[str, View]:
        return views_of(run) if (run := self._only_run()) else {}

    def _control(self, name: str) -> Any:
        label, asked = name.capitalize(), self._read(name)
        if name in _NUMBERS:
            return mo.ui.number(step=1, value=asked, label=label)
        if name != "agent":
            return mo.ui.text(asked or "", label=label)
        run = self._only_run()
        assert run and self._view
        agents = [agent for agent, role in self._roles(run).items() if self._view.role in (None, role)]
        return mo.ui.dropdown(agents, asked if asked in agents else agents[0], label=label, allow_select_none=False)

    def _roles(self, run: Run) -> dict[str, str]:
        """A plug-in study is never imported here, so its agents are known by their rows alone."""
        if run.params.get("study") in STUDIES:
            return load_params(run.params).roles()
        return dict.fromkeys(agent_ids(run) or ["agent"], "")

    def _parts(self, run: Run | None) -> Iterable[Shown]:
        if run and self._view:
            return self._view.draw(run, **{name: self._read(name) for name in self._view.controls + self._view.choices})
        if self._selected:
            return comparison(self._source, [self._runs[name] for name in self._selected if name in self._runs])
        return [runs_table([run for run in self._runs.values() if run.status == "finished"], "Finished")]

    def _asked(self, name: str) -> str:
        return ",".join(self._address.get_all(name))

    def _read(self, name: str) -> Any:
        asked = self._asked(name)
        return (int(asked[:9]) if asked.isdecimal() else None) if name in _NUMBERS else asked or None

    def _write_address(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            text = str(int(value) if isinstance(value, float) else value or "")
            if text and text != self._asked(name):
                self._address.set(name, text)
            elif not text and name in self._address:
                self._address.remove(name)
