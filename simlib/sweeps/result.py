"""A sweep as far as it has got: its runs, and the tables and charts of its report."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from simlib.analysis.tables import Table
from simlib.models.meter import Spend
from simlib.runs.cells import figures
from simlib.runs.identity import rules_digest
from simlib.runs.repair import spend_in_journal
from simlib.runs.reports import execute
from simlib.runs.results import warehouse
from simlib.store.folder import Folder
from simlib.store.journal import digest
from simlib.store.manifest import Manifest
from simlib.sweeps import display
from simlib.sweeps.job import Outcome
from simlib.sweeps.left_behind import LeftBehind
from simlib.sweeps.plan import Plan, PlannedRun, setting_key
from simlib.sweeps.spending import total_spend

if TYPE_CHECKING:
    from simlib.analysis.theme import AnyChart
    from simlib.sweeps.report import Report

_RUNS: dict[str, Any] = {
    **{"run_id": str, "setting": str, "seed": int, "repeat": int, "status": str, "end_reason": str, "detail": str},
    **{"score": float, "total_tokens": int, "cost_usd": float, "yardstick": str, "start_day": int},
}
_APART: dict[str, Any] = {"run_id": str, "why": str, "model": str, "seed": int, "status": str, "score": float}


class Sweep:
    """It displays as a summary with the leaderboard. The tables are Polars frames, as of when it was made."""

    def __init__(
        self,
        plan: Plan,
        outputs: Folder,
        outcomes: Mapping[str, Outcome] | None = None,
        notebook_problems: Mapping[str, str] | None = None,
    ) -> None:
        self.plan, self.outputs, self.name = plan, outputs, plan.sweep.name
        self.notebook_problems = notebook_problems or {}
        self._outcomes, self._source = outcomes or {}, warehouse(outputs)
        self._stored = {manifest.run_id: manifest for manifest in self._source.manifests()}
        self._rules = {setting: rules_digest(setting.params, setting.made_with) for setting in plan.settings}
        self._left_behind = LeftBehind(plan)
        self._elsewhere = {other.run_id: other for other in plan.other_servers}
        self.runs = pl.DataFrame([self._row(run) for run in plan.runs], schema=_RUNS)
        """Every planned run. `score` is null unless it has finished."""

    @property
    def unfinished(self) -> pl.DataFrame:
        return self.runs.filter(pl.col("status") != "finished").drop("score", "yardstick", "start_day")

    @property
    def counts(self) -> dict[str, int]:
        planned, left = self.runs.height, self.unfinished.height
        return {"planned": planned, "finished": planned - left, "unfinished": left}

    @property
    def spend(self) -> Spend:
        return total_spend(self.runs.select("total_tokens", "cost_usd").iter_rows())

    @property
    def exit_status(self) -> int:
        if self.notebook_problems or "failed" in self.runs["status"]:
            return 1
        return 3 if self.unfinished.height else 0

    @property
    def score_name(self) -> str:
        names = (self.plan.study.score.name_for(s.params).removeprefix("mean_") for s in self.plan.settings)
        since = f" gained after day {self.plan.start_day:,}" if self.plan.start_day else ""
        return " or ".join(dict.fromkeys(names)).replace("_", " ").capitalize() + since

    @property
    def curve_name(self) -> str:
        return self._report.study.curve_name

    @property
    def leaderboard(self) -> pl.DataFrame:
        """A row for each setting, or each seat of it. Entries are ranked within one value of `rules`."""
        return self._report.leaderboard

    @property
    def differences(self) -> pl.DataFrame:
        """First minus second, paired by seed."""
        return self._report.differences

    @property
    def curves(self) -> pl.DataFrame:
        return self._report.curves

    @property
    def scores(self) -> pl.DataFrame:
        """What the statistics are made from: a row for each seat of each finished run."""
        return self._report.scores

    @property
    def apart(self) -> pl.DataFrame:
        """The study's other runs in the outputs folder, which no statistic counts."""
        planned = {run.run_id for run in self.plan.runs} - self._elsewhere.keys()
        rows = [
            vars(manifest) | {"why": self._why_apart(manifest), "score": _final_score(manifest)}
            for manifest in self._stored.values()
            if manifest.study == self.plan.study.name and manifest.run_id not in planned
        ]
        return pl.DataFrame(rows, schema=_APART).sort("why", maintain_order=True)

    def tables(self) -> dict[str, pl.DataFrame]:
        """The whole report, with the study's own tables, such as the market's `verdicts`."""
        common = {name: getattr(self, name) for name in ("leaderboard", "differences", "curves", "scores", "runs")}
        return common | self._report.study_tables | {"unfinished": self.unfinished, "apart": self.apart}

    def charts(self) -> dict[str, "AnyChart"]:
        """The Altair charts of sweep.ipynb, by the name of the table that each draws."""
        return {name: figure.themed() for name, figure in figures("sweep.ipynb", "charts", result=self).items()}

    def table(self, frame: pl.DataFrame, title: str = "", note: str = "") -> Table:
        """One of the report's frames for people to read, with its shares as percentages."""
        return Table(frame, title, note, shares=self._report.shares)

    def write_report(self) -> Folder:
        """Execute sweep.ipynb over the stored runs, and keep it under sweeps/ in the outputs folder."""
        name = self.plan.sweep.file_name
        path = self.outputs / f"sweeps/{name}-{digest(*(run.run_id.encode() for run in self.plan.runs))[:8]}.ipynb"
        values = self.plan.sweep.model_dump(mode="json")
        first_runs = {setting_key(setting.params): setting.run_id(self.plan.seeds[0]) for setting in self.plan.settings}
        parameters = {"sweep": values, "start_runs": False, "report_of": first_runs}
        execute("sweep.ipynb", parameters, path, self.outputs, pinned="report_of")
        return path

    def __repr__(self) -> str:
        return display.as_text(self._summary(), list(map(self.table, self._report.brief())))

    def _repr_html_(self) -> str:
        return display.as_html(self._summary(), list(map(self.table, self._report.brief())))

    @cached_property
    def _report(self) -> "Report":
        from simlib.sweeps.report import Report  # no worker needs it

        return Report(self.plan, self.runs, self._source)

    def _summary(self) -> list[str]:
        lines = [f"{self.name}: {display.counts_text(self.counts, self.spend)}"]
        lines += [f"{self.score_name}. Results: {self.outputs}"]
        lines += [*self._report.notes(), *display.reasons(self.unfinished), *filter(None, [self._left_behind.note()])]
        notes = [
            f"{run.run_id}: {m.serving}" for run in self.plan.runs if (m := self._stored.get(run.run_id)) and m.serving
        ]
        lines += [f"{len(notes):,} runs have a note in `runs.serving`, such as {notes[0]}"] if notes else []
        return lines + [f"The notebook of {id} failed: {why}" for id, why in self.notebook_problems.items()]

    def _row(self, run: PlannedRun) -> dict[str, Any]:
        manifest, outcome = self._stored.get(run.run_id), self._outcomes.get(run.run_id)
        row: dict[str, Any] = {"status": "not_started", "total_tokens": 0, "cost_usd": 0.0}
        if manifest and run.run_id not in self._elsewhere:
            row = vars(manifest) | {"score": _final_score(manifest)}
        if other := self._elsewhere.get(run.run_id):
            row["detail"] = f"The stored run is not counted: {other}. If the server has moved, sweep with --moved."
        elif run.run_id in self._source.damaged:
            row |= {"status": "failed", "detail": self._source.damaged[run.run_id]}
            if manifest is None:
                spend = spend_in_journal(self.outputs / run.run_id)
                row |= {"total_tokens": spend.tokens, "cost_usd": spend.cost_usd}
        elif manifest and (manifest.rules_digest, manifest.seed) != (self._rules[run.setting], run.seed):
            row |= {"status": "failed", "score": None, "detail": "The run stored under this id has other rules."}
        elif outcome and outcome.status != "finished" and row["status"] != "finished":
            row |= vars(outcome)  # it may have stopped before it could store why
        yardstick = run.setting.baseline.run_id(run.seed) if run.setting.baseline else None
        place = {"run_id": run.run_id, "setting": run.setting.label, "seed": run.seed, "repeat": run.repeat}
        return row | place | {"yardstick": yardstick, "start_day": self.plan.start_day}

    def _why_apart(self, manifest: Manifest) -> str:
        if other := self._elsewhere.get(manifest.run_id):
            return f"another server: {other.stored_url}"
        if changes := self._left_behind.changes.get(manifest.run_id):
            return f"left behind: {'; '.join(changes)}"
        if manifest.parent_run_id:
            return f"a fork of {manifest.parent_run_id}"
        return "not in this sweep" if manifest.rules_digest in self._rules.values() else "other rules"


def _final_score(manifest: Manifest) -> float | None:
    return manifest.score if manifest.status == "finished" else None
