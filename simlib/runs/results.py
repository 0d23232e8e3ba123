"""Reading stored runs."""

import shutil
import tempfile
import warnings
import weakref
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from simlib.analysis.html import Html
from simlib.analysis.summary import card_html, summary_text
from simlib.core.errors import InputError
from simlib.core.settings import suggest
from simlib.environments.registry import STUDIES, TABLES, graders_of, presentation_of
from simlib.runs.cells import figures, study_notebook
from simlib.runs.create import find_run
from simlib.runs.layers import flattened, merged
from simlib.runs.params import load_params
from simlib.runs.plugins import import_paths
from simlib.runs.repair import read_or_rebuild
from simlib.store.folder import Folder, Location
from simlib.store.manifest import Manifest
from simlib.store.ownership import current_manifest

if TYPE_CHECKING:
    from simlib.analysis.theme import Figure
    from simlib.store.warehouse import Parameters, Warehouse


def warehouse(outputs: Location = None) -> "Warehouse":
    from simlib.store.warehouse import Warehouse  # a run that is never queried need not load DuckDB

    return Warehouse(Folder.outputs(outputs), TABLES, graders_of)


def _query(source: "Warehouse", query: str, parameters: "Parameters", run_ids: list[str] | None) -> pl.DataFrame:
    frame = source.sql(query, parameters, run_ids)
    for run_id, problem in source.damaged.items():
        if run_ids is None or run_id in run_ids:
            warnings.warn(f"Damaged run {problem}", stacklevel=3)
    return frame


def sql(query: str, parameters: "Parameters" = None, *, outputs: Location = None) -> pl.DataFrame:
    """Query the tables of every run in the outputs folder."""
    return _query(warehouse(outputs), query, parameters, None)


class Run:
    """A stored run, finished or not. It displays as a summary card."""

    def __init__(self, outputs: Folder, run_id: str, source: "Warehouse | None" = None) -> None:
        self.outputs, self.run_id = outputs, run_id
        self.folder = outputs / run_id
        if source:
            self._source = source

    @cached_property
    def _source(self) -> "Warehouse":
        return warehouse(self.outputs)

    @property
    def manifest(self) -> Manifest:
        """The run's row of `runs`, as it is now."""
        return current_manifest(self.folder)

    @property
    def status(self) -> str:
        return self.manifest.status

    @property
    def end_reason(self) -> str | None:
        return self.manifest.end_reason

    @property
    def score(self) -> float | None:
        return self.manifest.score

    @property
    def params(self) -> dict[str, Any]:
        return self.manifest.params

    def sql(self, query: str, parameters: "Parameters" = None) -> pl.DataFrame:
        """Query this run's rows alone."""
        return _query(self._source, query, parameters, [self.run_id])

    def table(self, name: str) -> pl.DataFrame:
        names = [table.name for table in self._source.tables([self.manifest])]
        if name not in names:
            raise InputError(f"There is no table {name}. {suggest(name, names)}")
        return self.sql(f'from "{name}"')

    def tables(self) -> dict[str, pl.DataFrame]:
        names = (table.name for table in self._source.tables([self.manifest]))
        return {name: self.table(name) for name in names if name != "runs"}

    def findings(self) -> Html:
        """How the run went, when it went wrong, and what that cost."""
        from simlib.analysis.findings import laid_out

        return laid_out(self, presentation_of(self.manifest.study).findings(self))

    def settings(self) -> pl.DataFrame:
        """The settings that say what was run: the main ones, and any other that is not at its default."""
        manifest, given = self.manifest, self.params
        if given.get("study") in STUDIES:  # a plug-in study is not imported, so all of its settings are listed
            given = STUDIES[manifest.study].params.model_validate(given).model_dump(mode="json", exclude_defaults=True)
        main = {name: self.params[name] for name in ("study", "seed", "days")}
        main |= {"context": {name: self.params["context"][name] for name in ("policy", "max_tokens")}}
        rows = [(key, str(value)) for key, value in flattened(merged(main, given))]
        rows.append(("rules version", f"{manifest.rules_version}, in simlib {manifest.simlib_version}"))
        return pl.DataFrame(rows, ["setting", "value"], orient="row")

    def charts(self) -> dict[str, "Figure"]:
        """The charts of the study's notebook, by the id of the cell that draws each."""
        notebook = study_notebook(self.manifest)
        return figures(notebook, "overview", run=self) | figures(notebook, "charts", run=self)

    def neighbours(self) -> list["Run"]:
        """The finished runs of the same outputs folder that are no forks, the newest first."""
        stored = (run for run in reversed(self._source.manifests()) if run.status == "finished")
        return [Run(self.outputs, run.run_id, self._source) for run in stored if run.fork_day is None]

    def recomputed(self, changes: Mapping[str, Any]) -> "Run | None":
        """A run with other settings that is kept only while it is in use. None unless built-in scripts can make it."""
        from simlib.runs.api import run  # it returns Runs, so it imports this module

        manifest = self.manifest
        is_current = manifest.study in STUDIES and manifest.rules_version == STUDIES[manifest.study].rules_version
        if not is_current or not manifest.scripted or manifest.starts or import_paths(manifest.params):
            return None
        if (params := load_params(manifest.params, changes)).models():
            return None
        scratch = tempfile.mkdtemp()
        made = run(params, outputs=scratch, run_id="recomputed-and-not-kept", progress=False)
        weakref.finalize(made, shutil.rmtree, scratch, ignore_errors=True)
        return made

    def __repr__(self) -> str:
        return summary_text(self.manifest, self.outputs)

    def _repr_html_(self) -> str:
        return card_html(self.manifest, self.outputs)


def load(run_id: "str | Run", *, outputs: Location = None) -> Run:
    """Open a stored run."""
    if isinstance(run_id, Run):
        return run_id
    folder = Folder.outputs(outputs)
    read_or_rebuild(find_run(folder, run_id))
    return Run(folder, run_id)
