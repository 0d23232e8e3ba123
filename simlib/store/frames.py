"""Journal rows as Polars frames, and as Parquet files when a run finishes."""

import io
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from datetime import datetime

import polars as pl

from simlib.core.errors import DamagedRun
from simlib.store.folder import Folder
from simlib.store.journal import FAILURE_PREFIX, ROW_PREFIX, table_of
from simlib.store.segments import SegmentReader
from simlib.store.tables import Table

_TYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    datetime: pl.Datetime("us"),
}
_BATCH_LINES = 20_000
_MOST_CHUNKS = 64


def schema(table: Table) -> dict[str, pl.DataType]:
    return {"run_id": pl.String()} | {name: _TYPES[kind] for name, kind in table.columns.items()}


def parquet_file(run: Folder, table: str) -> Folder:
    return run / f"tables/{table}.parquet"


Graders = Mapping[str, Callable[["JournalTables"], pl.DataFrame]]
"""By name, the tables that are derived from what a journal recorded."""


class JournalTables:
    """The tables of one journal. Following a live run costs only what it has added."""

    def __init__(self, run: Folder, tables: Iterable[Table], graders: Graders) -> None:
        self._run, self._tables, self._graders = run, {table.name: table for table in tables}, graders
        self._start_over()

    def _start_over(self) -> None:
        self._reader = SegmentReader(self._run)
        self._lines: dict[str, list[bytes]] = defaultdict(list)
        self._frames: dict[str, pl.DataFrame] = {}
        self._graded: dict[str, pl.DataFrame] = {}

    def refresh(self) -> "JournalTables":
        if self._reader.offsets and self._reader.is_outdated():
            self._start_over()
        for line in self._reader.new_lines():
            if line.startswith((ROW_PREFIX, FAILURE_PREFIX)):
                name = table_of(line)
                self._graded.clear()
                self._lines[name].append(line)
                if len(self._lines[name]) >= _BATCH_LINES and name in self._tables:
                    self._parse(name)
            elif not line.startswith(b"{"):
                self._start_over()
                raise DamagedRun(f"{self._run.name}: the journal holds a line that is not JSON.")
        return self

    def frame(self, table: str) -> pl.DataFrame:
        if table in self._graders and table not in self._graded:
            self._graded[table] = self._graders[table](self)
        return self._graded[table] if table in self._graded else self.recorded(table)

    def recorded(self, table: str) -> pl.DataFrame:
        """Without grades."""
        self._parse(table)
        return self._frames[table] if table in self._frames else pl.DataFrame(schema=schema(self._tables[table]))

    def _parse(self, name: str) -> None:
        if not (lines := self._lines.pop(name, None)):
            return
        try:
            rows = pl.read_ndjson(io.BytesIO(b"\n".join(lines)), schema=schema(self._tables[name]))
        except pl.exceptions.PolarsError:
            self._start_over()
            raise DamagedRun(f"{self._run.name}: the journal holds a bad row of {name}.") from None
        frame = rows.with_columns(run_id=pl.lit(self._run.name))
        frame = pl.concat([self._frames[name], frame]) if name in self._frames else frame
        # Following a run for hours would otherwise leave a chunk for every refresh.
        self._frames[name] = frame.rechunk() if frame.n_chunks() > _MOST_CHUNKS else frame


def write_parquet(
    run: Folder, tables: Sequence[Table], graders: Graders, only: Container[str] | None = None
) -> dict[str, int]:
    """Write each table that has rows, and return the row counts."""
    journal, counts = JournalTables(run, tables, graders).refresh(), {}
    for name in (table.name for table in tables if only is None or table.name in only):
        if (frame := journal.frame(name)).height:
            frame.write_parquet(content := io.BytesIO())
            parquet_file(run, name).write(content.getvalue())
            counts[name] = frame.height
    return counts
