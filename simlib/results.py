"""Reading stored runs."""

import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from simlib.creation import find_run
from simlib.display.summary import card_html, summary_text
from simlib.errors import InputError
from simlib.repair import read_or_rebuild
from simlib.settings import suggest
from simlib.store.folder import Folder, Location
from simlib.store.manifest import Manifest
from simlib.store.ownership import current_manifest
from simlib.studies import TABLES

if TYPE_CHECKING:
    from simlib.store.warehouse import Parameters, Warehouse


def warehouse(outputs: Location = None) -> "Warehouse":
    from simlib.store.warehouse import Warehouse  # a run that is never queried need not load DuckDB

    return Warehouse(Folder.outputs(outputs), TABLES)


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
        names = ["runs", *(table.name for table in TABLES)]
        if name not in names:
            raise InputError(f"There is no table {name}. {suggest(name, names)}")
        return self.sql(f"from {name}")

    def tables(self) -> dict[str, pl.DataFrame]:
        return {table.name: self.table(table.name) for table in TABLES}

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
