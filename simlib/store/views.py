"""DuckDB views on Parquet files and on frames. A view reads its rows only when a query scans it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]

from simlib.store.folder import Folder
from simlib.store.frames import schema
from simlib.store.tables import Table

_SQL_TYPES = {str: "varchar", int: "bigint", float: "double", bool: "boolean", datetime: "timestamp"}
_WITHOUT_COPIES = pl.CompatLevel.newest()

Connection = duckdb.DuckDBPyConnection


def connect(outputs: Folder, query: str) -> Connection:
    """DuckDB takes longer to start than most queries do to run, so those that create and set nothing share it."""
    files = None if outputs.is_local else outputs.fs
    connection = _shared_database(files).cursor()
    if all(statement.type == duckdb.StatementType.SELECT for statement in connection.extract_statements(query)):
        return connection
    return _new_database(files)


def _new_database(files: Any) -> Connection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "enable_external_file_cache": False})
    if files:
        database.register_filesystem(files)
    return database


_shared_database = cache(_new_database)


class Stream:
    """Frames that are made only as DuckDB asks for them, so that it need not hold them all."""

    def __init__(self, table: Table, frames: Callable[[], Iterable[pl.DataFrame]]) -> None:
        self._empty, self._frames = pl.DataFrame(schema=schema(table)), frames
        self._schema = self._empty.to_arrow(compat_level=_WITHOUT_COPIES).schema
        self.failure: BaseException | None = None
        """DuckDB passes on only its message."""

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for frame in self._frames():
                if frame.schema != self._empty.schema:  # runs of a plug-in study may declare other columns
                    frame = pl.concat([self._empty, frame], how="diagonal_relaxed")
                yield from frame.to_arrow(compat_level=_WITHOUT_COPIES).to_batches()
        except (Exception, KeyboardInterrupt) as error:
            self.failure = error
            raise


def create_view(connection: Connection, table: Table, files: Sequence[Folder], stream: Stream | None) -> None:
    """Each case takes the form that DuckDB sets up fastest, since the monitor makes many small queries."""
    if stream and not files and not table.derived:
        connection.register(table.name, stream)
        return
    columns = {"run_id": str, **table.columns}
    nulls = ", ".join(f'null::{_SQL_TYPES[kind]} as "{name}"' for name, kind in columns.items())
    _stream = stream  # DuckDB finds a variable by its name, and no table can have this one
    rows = "from _stream" if stream else f"select {nulls} where false"
    if files:
        paths = ", ".join(_quote(re.sub(r"[*?[]", r"[\g<0>]", str(file))) for file in files)
        rows += (
            " union all by name select * exclude (filename) replace (parse_path(filename)[-3] as run_id)"
            f" from read_parquet([{paths}], union_by_name = true, filename = true, hive_partitioning = false)"
        )
    derived = "".join(f", {expression} as {name}" for name, expression in table.derived.items())
    if stream:
        connection.register(table.name, connection.sql(f"select *{derived} from ({rows})"))
    else:
        connection.execute(f'create temp view "{table.name}" as select *{derived} from ({rows})')


def _quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
