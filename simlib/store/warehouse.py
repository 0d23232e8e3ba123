"""SQL over an outputs folder: the Parquet files of finished runs, and the journals of the others."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, TypeVar

import duckdb
import orjson
import polars as pl

from simlib.core.errors import DamagedRun, InputError, UnreadableManifest
from simlib.store.folder import Folder
from simlib.store.frames import Graders, JournalTables, parquet_file, read_parquet, schema
from simlib.store.judged import judge_folders, judge_rows
from simlib.store.manifest import MANIFEST, Manifest
from simlib.store.ownership import current_manifest
from simlib.store.segments import Extent, extent_of, missing_end
from simlib.store.tables import JUDGE_TABLES, RUNS, TYPES, Table
from simlib.store.views import Stream, connect, create_view

_REMOTE_READS = 16
_FOLLOWED_JOURNALS = 16
_JSON_COLUMNS = ("params", "plugins")

Parameters = Sequence[Any] | Mapping[str, Any] | None
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Followed:
    """A journal that was read lately. The next query reads only what it has added."""

    journal: JournalTables | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Warehouse:
    """Keep one to follow live runs cheaply. It never writes to a run or makes its owner wait."""

    def __init__(self, outputs: Folder, tables: Iterable[Table], graders: Callable[[Manifest], Graders]) -> None:
        self.outputs, self._graders = outputs, graders
        self._built_in = {table.name: table for table in (RUNS, *tables, *JUDGE_TABLES)}
        self._unlisted: dict[str, str] = {}
        self._incomplete: dict[str, str] = {}
        self._bad_parquet: set[tuple[str, str]] = set()
        self._followed = lru_cache(_FOLLOWED_JOURNALS)(lambda *identity: _Followed())
        self._extents: dict[str, Extent] = {}
        """For the query in hand, so that all its scans see a live run as it was at one moment."""
        self._lock = threading.RLock()

    @property
    def damaged(self) -> dict[str, str]:
        """What is wrong with each run that could not be read whole."""
        return self._incomplete | self._unlisted

    def manifests(self, run_ids: Iterable[str] | None = None) -> list[Manifest]:
        """The readable runs, oldest first."""
        try:
            names = self.outputs.names() if run_ids is None else list(dict.fromkeys(run_ids))
        except OSError as error:
            raise InputError(f"Cannot read {self.outputs}: {error}") from None
        # A run that has been mended or deleted is no longer damaged.
        unlisted = {} if run_ids is None else {name: why for name, why in self._unlisted.items() if name not in names}
        if run_ids is None:
            self._incomplete = {name: why for name, why in self._incomplete.copy().items() if name in names}

        def read(name: str) -> Manifest | None:
            run = self.outputs / name
            try:
                return current_manifest(run)
            except DamagedRun as error:
                is_lost = isinstance(error, UnreadableManifest)
                if run.fs.isdir(run.path) and (not is_lost or (run / MANIFEST).exists() or (run / "journal").exists()):
                    unlisted[name] = str(error)
                return None

        found = sorted(filter(None, self._map(read, names)), key=lambda run: (run.created_at, run.run_id))
        self._unlisted = unlisted
        return found

    def tables(self, manifests: Iterable[Manifest]) -> list[Table]:
        """The built-in tables, and those that these runs of plug-in studies declare."""
        declared: dict[str, dict[str, type]] = {}
        for manifest in manifests:
            for name, columns in manifest.tables.items():
                known = declared.setdefault(name, {})
                known |= {column: _holding_both(TYPES[kind], known.get(column)) for column, kind in columns.items()}
        own = [Table(name, columns) for name, columns in declared.items() if name not in self._built_in]
        return [*self._built_in.values(), *own]

    def sql(self, query: str, parameters: Parameters = None, run_ids: Iterable[str] | None = None) -> pl.DataFrame:
        """Run a query over every run, or over `run_ids` alone. Pass users' text in `parameters`."""
        words = set(re.findall(r"\w+", query.lower()))
        with self._lock:
            self._extents, manifests = {}, self.manifests(run_ids)
            known = self.tables(manifests)
            # A query that names no table may be asking what tables there are.
            tables = [table for table in known if table.name in words] or known
            while True:
                sources = [(table, *self._sources(table, manifests)) for table in tables]
                try:
                    with connect(self.outputs, query) as connection:
                        for source in sources:
                            create_view(connection, *source)
                        result = connection.sql(query, params=parameters)
                        return pl.DataFrame(None if result is None else result.pl())
                except pl.exceptions.ComputeError as error:
                    reason = str(error).partition(". Hint")[0]
                    raise InputError(f"Cast the result, such as an interval by epoch(...): {reason}") from None
                except (duckdb.Error, OSError) as error:
                    for failure in (stream.failure for *_, stream in sources if stream and stream.failure):
                        raise failure from None
                    is_mistyped = isinstance(error, duckdb.ParserException | duckdb.CatalogException)
                    if is_mistyped or not self._find_bad_parquet(tables, manifests):
                        raise InputError(str(error)) from None

    def _sources(self, table: Table, manifests: list[Manifest]) -> tuple[list[Folder], Stream | None]:
        """A table's Parquet files, and the rest of its rows."""
        if table is RUNS:
            return [], Stream(table, partial(_runs_table, manifests))
        files, unstored = [], []
        for run in (run for run in manifests if table.name in self._built_in or table.name in run.tables):
            if run.status != "finished" or table in JUDGE_TABLES or (run.run_id, table.name) in self._bad_parquet:
                unstored.append(run)
            elif table.name in run.row_counts:
                files.append(parquet_file(self.outputs / run.run_id, table.name))
        return files, Stream(table, partial(self._scan, table, unstored)) if unstored else None

    def _scan(self, table: Table, manifests: list[Manifest]) -> Iterator[pl.DataFrame]:
        """A run at a time. Of many runs none is kept, so that memory does not grow with their number."""
        wanted = {table.name}  # and whatever its grader turns out to need, so that later runs are read in one pass

        def read(manifest: Manifest, folder: Folder) -> pl.DataFrame:
            identity = folder.path, manifest.created_at, repr(manifest.tables)
            followed = self._followed(*identity) if len(manifests) <= _FOLLOWED_JOURNALS else _Followed()
            with followed.lock:
                journal, followed.journal = followed.journal, None  # so that it starts over after a failure
                if journal is None:
                    journal = JournalTables(folder, self.tables([manifest]), self._graders(manifest))
                    if table not in JUDGE_TABLES and (problem := missing_end(folder, manifest)):
                        self._incomplete[manifest.run_id] = problem
                if folder.path not in self._extents:
                    self._extents.setdefault(folder.path, extent_of(folder))  # another scan may be quicker
                journal.refresh(self._extents[folder.path], list(wanted))
                rows = judge_rows(journal, table) if table in JUDGE_TABLES else journal.frame(table.name)
                wanted.update(journal.held)
                followed.journal = journal
                return rows

        def read_run(manifest: Manifest) -> list[pl.DataFrame]:
            run, is_of_judges = self.outputs / manifest.run_id, table in JUDGE_TABLES
            try:
                return [read(manifest, folder) for folder in (judge_folders(run) if is_of_judges else [run])]
            except DamagedRun as error:
                problem = str(error)
            except (OSError, ValueError) as error:
                problem = f"{run.name}: the journal cannot be read ({type(error).__name__})."
            self._incomplete[run.name] = (
                f"{run.name}: its labels cannot be read. {problem}" if is_of_judges else problem
            )
            return []

        return (frame for frames in self._map(read_run, manifests) for frame in frames)

    def _map(self, read: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """In object storage each read is a round trip, so several go at once."""
        if self.outputs.is_local:
            yield from map(read, items)
            return
        for start in range(0, len(items), _REMOTE_READS):
            with ThreadPoolExecutor(_REMOTE_READS) as pool:
                results = pool.map(read, items[start : start + _REMOTE_READS])
            yield from results

    def _find_bad_parquet(self, tables: list[Table], manifests: list[Manifest]) -> bool:
        """Mark unreadable Parquet files, so that their rows come from the journal instead."""
        known = len(self._bad_parquet)
        for manifest in manifests:
            for name in {table.name for table in tables} & set(manifest.row_counts):
                try:
                    read_parquet(self.outputs / manifest.run_id, name)
                except (OSError, pl.exceptions.PolarsError):
                    self._bad_parquet.add((manifest.run_id, name))
                    self._incomplete[manifest.run_id] = (
                        f"{manifest.run_id}: tables/{name}.parquet cannot be read, so its journal is used."
                    )
        return len(self._bad_parquet) > known


def _runs_table(manifests: list[Manifest]) -> list[pl.DataFrame]:
    rows = [
        vars(run) | {name: orjson.dumps(getattr(run, name)).decode() for name in _JSON_COLUMNS} for run in manifests
    ]
    return [pl.DataFrame(rows, schema=schema(RUNS))]


def _holding_both(kind: type, other: type | None) -> type:
    return kind if other in (kind, None) else float if {kind, other} == {int, float} else str
