"""SQL over an outputs folder: in-memory DuckDB views on Parquet files and on the journals of unfinished runs."""

import io
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import duckdb
import orjson
import polars as pl

from simlib.core.errors import DamagedRun, InputError, UnreadableManifest
from simlib.store.folder import Folder
from simlib.store.frames import Graders, JournalTables, parquet_file, schema
from simlib.store.judged import JudgeTables
from simlib.store.manifest import MANIFEST, Manifest
from simlib.store.ownership import current_manifest
from simlib.store.segments import require_end
from simlib.store.tables import JUDGE_TABLES, RUNS, TYPES, Table

_REMOTE_READS = 16
_JSON_COLUMNS = ("params", "plugins")

Parameters = Sequence[Any] | Mapping[str, Any] | None


class Warehouse:
    """Keep one to follow live runs cheaply. It never writes to a run or makes its owner wait."""

    def __init__(self, outputs: Folder, tables: Iterable[Table], graders: Callable[[Manifest], Graders]) -> None:
        self.outputs, self._graders = outputs, graders
        self._built_in = {table.name: table for table in (RUNS, *tables, *JUDGE_TABLES)}
        self._unlisted: dict[str, str] = {}
        self._incomplete: dict[str, str] = {}
        self._journals: dict[str, JournalTables] = {}
        self._judged = JudgeTables()
        self._bad_parquet: set[tuple[str, str]] = set()
        self._lock = threading.RLock()
        self._database: duckdb.DuckDBPyConnection | None = None

    def keep_open(self) -> Self:
        """Start DuckDB once, not for each query. For a long-lived reader whose queries create nothing."""
        self._database = self._connect()
        return self

    @property
    def damaged(self) -> dict[str, str]:
        """What is wrong with each run that could not be read whole."""
        return self._incomplete | self._unlisted

    def manifests(self, run_ids: Iterable[str] | None = None) -> list[Manifest]:
        """The readable runs, oldest first."""
        found: list[Manifest] = []
        try:
            names = self.outputs.names() if run_ids is None else dict.fromkeys(run_ids)
        except OSError as error:
            raise InputError(f"Cannot read {self.outputs}: {error}") from None
        # A run that has been mended or deleted is no longer damaged.
        unlisted = {} if run_ids is None else {name: why for name, why in self._unlisted.items() if name not in names}
        if run_ids is None:
            self._incomplete = {name: why for name, why in self._incomplete.copy().items() if name in names}

        def read(name: str) -> None:
            run = self.outputs / name
            try:
                found.append(current_manifest(run))
            except DamagedRun as error:
                is_lost = isinstance(error, UnreadableManifest)
                if run.fs.isdir(run.path) and (not is_lost or (run / MANIFEST).exists() or (run / "journal").exists()):
                    unlisted[name] = str(error)

        # In object storage each read is a round trip.
        with ThreadPoolExecutor(_REMOTE_READS) as pool:
            list(map(read, names) if self.outputs.is_local else pool.map(read, names))
        self._unlisted = unlisted
        return sorted(found, key=lambda manifest: (manifest.created_at, manifest.run_id))

    def tables(self, manifests: Iterable[Manifest]) -> list[Table]:
        """The built-in tables, and those that these runs of plug-in studies declare."""
        declared: dict[str, dict[str, type]] = {}
        for manifest in manifests:
            for name, columns in manifest.tables.items():
                declared.setdefault(name, {}).update({column: TYPES[kind] for column, kind in columns.items()})
        own = [Table(name, columns) for name, columns in declared.items() if name not in self._built_in]
        return [*self._built_in.values(), *own]

    def sql(self, query: str, parameters: Parameters = None, run_ids: Iterable[str] | None = None) -> pl.DataFrame:
        """Run a query over every run, or over `run_ids` alone. Pass users' text in `parameters`."""
        words = set(re.findall(r"\w+", query.lower()))
        with self._lock:
            manifests = self.manifests(run_ids)
            known = self.tables(manifests)
            # A query that names no table may be asking what tables there are.
            tables = [table for table in known if table.name in words] or known
            while True:
                try:
                    return self._execute(query, parameters, tables, manifests)
                except (duckdb.Error, OSError) as error:
                    is_mistyped = isinstance(error, duckdb.ParserException | duckdb.CatalogException)
                    if is_mistyped or not self._find_bad_parquet(tables, manifests):
                        raise InputError(str(error)) from None

    def _execute(self, query: str, values: Parameters, tables: list[Table], manifests: list[Manifest]) -> pl.DataFrame:
        with self._database.cursor() if self._database else self._connect() as database:
            for table in tables:
                self._create_view(database, table, manifests)
            result = database.sql(query, params=values)
            return pl.DataFrame(None if result is None else result.pl())

    def _connect(self) -> duckdb.DuckDBPyConnection:
        database = duckdb.connect(config={"autoinstall_known_extensions": False})
        if not self.outputs.is_local:
            database.register_filesystem(self.outputs.fs)
        return database

    def _create_view(self, database: duckdb.DuckDBPyConnection, table: Table, manifests: list[Manifest]) -> None:
        frames, files = [pl.DataFrame(schema=schema(table))], []
        if table is RUNS:
            rows = [
                vars(manifest) | {name: orjson.dumps(getattr(manifest, name)).decode() for name in _JSON_COLUMNS}
                for manifest in manifests
            ]
            frames.append(pl.DataFrame(rows, schema=schema(RUNS)))
        for manifest in manifests if table is not RUNS else ():
            if table in JUDGE_TABLES:
                frames += self._judge_frames(manifest.run_id, table)
            elif manifest.status != "finished" or (manifest.run_id, table.name) in self._bad_parquet:
                frames += self._journal_frames(manifest, table)
            elif table.name in manifest.row_counts:
                files.append(str(parquet_file(self.outputs / manifest.run_id, table.name)))
                self._journals.pop(manifest.run_id, None)
        database.register(f"_{table.name}", pl.concat(frames, how="diagonal_relaxed").to_arrow())
        rows_sql = f"from _{table.name}"
        if files:
            paths = ", ".join(_quote(re.sub(r"[*?[]", r"[\g<0>]", file)) for file in files)
            rows_sql += (
                " union all by name select * exclude (filename) replace (parse_path(filename)[-3] as run_id)"
                f" from read_parquet([{paths}], union_by_name = true, filename = true, hive_partitioning = false)"
            )
        derived = "".join(f", {expression} as {name}" for name, expression in table.derived.items())
        database.execute(f'create temp view "{table.name}" as select *{derived} from ({rows_sql})')

    def _journal_frames(self, manifest: Manifest, table: Table) -> list[pl.DataFrame]:
        if table.name not in self._built_in and table.name not in manifest.tables:
            return []
        if (run_id := manifest.run_id) not in self._journals:
            try:
                require_end(self.outputs / run_id, manifest)
            except DamagedRun as error:
                self._incomplete[run_id] = str(error)
            self._journals[run_id] = JournalTables(
                self.outputs / run_id, self.tables([manifest]), self._graders(manifest)
            )
        try:
            return [self._journals[run_id].refresh().frame(table.name)]
        except DamagedRun as error:
            self._incomplete[run_id] = str(error)
        except (OSError, ValueError) as error:
            self._incomplete[run_id] = f"{run_id}: the journal cannot be read ({type(error).__name__})."
        del self._journals[run_id]
        return []

    def _judge_frames(self, run_id: str, table: Table) -> list[pl.DataFrame]:
        try:
            return self._judged.frames(self.outputs / run_id, table)
        except (DamagedRun, OSError, ValueError) as error:
            self._incomplete[run_id] = f"{run_id}: its labels cannot be read. {error}"
            return []

    def _find_bad_parquet(self, tables: list[Table], manifests: list[Manifest]) -> bool:
        """Mark unreadable Parquet files, so that their rows come from the journal instead."""
        known = len(self._bad_parquet)
        for manifest in manifests:
            for name in {table.name for table in tables} & set(manifest.row_counts):
                try:
                    pl.read_parquet(io.BytesIO(parquet_file(self.outputs / manifest.run_id, name).read()))
                except (OSError, pl.exceptions.PolarsError):
                    self._bad_parquet.add((manifest.run_id, name))
                    self._incomplete[manifest.run_id] = (
                        f"{manifest.run_id}: tables/{name}.parquet cannot be read, so its journal is used."
                    )
        return len(self._bad_parquet) > known


def _quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
