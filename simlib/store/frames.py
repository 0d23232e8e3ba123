"""Journal rows as Polars frames, and as Parquet files when a run finishes."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from simlib.core.errors import DamagedRun
from simlib.store.folder import Folder
from simlib.store.segments import Extent, SegmentReader, extent_of
from simlib.store.tables import Table

_BATCH_LINES = 5_000
_ROW_GROUP = 10_000  # a writer holds one in memory several times over
_MOST_CHUNKS = 64


def schema(table: Table) -> pl.Schema:
    return pl.Schema({"run_id": str, **table.columns})


def parquet_file(run: Folder, table: str) -> Folder:
    return run / f"tables/{table}.parquet"


def read_parquet(run: Folder, table: str) -> pl.DataFrame:
    return pl.read_parquet(io.BytesIO(parquet_file(run, table).read()))


Graders = Mapping[str, Callable[["JournalTables"], pl.DataFrame]]
"""By name, the tables that are derived from what a journal recorded."""


class JournalTables:
    """The tables of one journal. It holds only those that are asked for, and then reads only what the run adds."""

    def __init__(self, run: Folder, tables: Iterable[Table], graders: Graders) -> None:
        self.run, self._tables, self._graders = run, {table.name: table for table in tables}, graders
        self._start_over()

    def _start_over(self) -> None:
        self._extent: Extent = {}
        self._reader = SegmentReader(self.run)
        self._recorded: dict[str, pl.DataFrame] = {}
        self._graded: dict[str, pl.DataFrame] = {}
        self._freshly_graded: set[str] = set()
        self.grading_notes: dict[str, Any] = {}
        """Whatever graders keep from one refresh to the next."""

    @property
    def held(self) -> list[str]:
        return list(self._recorded)

    def refresh(self, extent: Extent | None = None, wanted: Iterable[str] | None = None) -> "JournalTables":
        """Move on to `extent`, or to the end. The `wanted` tables are read in one pass, and any other when asked."""
        extent = extent_of(self.run) if extent is None else extent
        if any(size > extent.get(name, 0) for name, size in self._extent.items()):  # an attempt has been superseded
            self._start_over()
        self._extent = extent
        if self._recorded:
            self._read(self.held)
        self._hold(self._tables if wanted is None else wanted)
        return self

    def frame(self, table: str) -> pl.DataFrame:
        if table not in self._graders:
            return self.recorded(table)
        if table not in self._freshly_graded:
            self._graded[table] = _compact(self._graders[table](self))
            self._freshly_graded.add(table)
        return self._graded[table]

    def recorded(self, table: str) -> pl.DataFrame:
        """Without grades."""
        self._hold([table])
        return self._recorded[table]

    def graded_earlier(self, table: str) -> pl.DataFrame:
        """What its grader last gave. If later rows cannot change those grades, it need only add to them."""
        return self._graded[table] if table in self._graded else pl.DataFrame(schema=schema(self._tables[table]))

    def _hold(self, names: Iterable[str]) -> None:
        if new := [name for name in names if name in self._tables and name not in self._recorded]:
            self._reader = SegmentReader(self.run)
            self._read(new)
            for name in set(new) - self._recorded.keys():
                self._recorded[name] = pl.DataFrame(schema=schema(self._tables[name]))

    def _read(self, names: list[str]) -> None:
        # It finds the rows of these tables, and any line that cannot be JSON. Python never sees the other lines.
        pattern = re.compile(rb'\n(?:(\{"(?:table|failure)":"(%s)".*)|[^{])' % "|".join(names).encode())
        lines: dict[bytes, list[bytes]] = defaultdict(list)
        for found in map(partial(_find_lines, pattern), self._reader.new_text(self._extent)):
            for line, name in found:
                lines[name].append(line)
            if b"" in lines:
                raise DamagedRun(f"{self.run.name}: the journal holds a line that is not JSON.")
            for name in [name for name in lines if len(lines[name]) >= _BATCH_LINES]:
                self._add(name.decode(), lines.pop(name))
        for name, rest in lines.items():
            self._add(name.decode(), rest)

    def _add(self, table: str, lines: list[bytes]) -> None:
        try:
            parsed = pl.scan_ndjson(b"\n".join(lines), schema=schema(self._tables[table]))
            rows = parsed.with_columns(run_id=pl.lit(self.run.name)).collect()
        except pl.exceptions.PolarsError:
            raise DamagedRun(f"{self.run.name}: the journal holds a bad row of {table}.") from None
        self._recorded[table] = _compact(self._recorded[table].vstack(rows)) if table in self._recorded else rows
        self._freshly_graded.clear()


def _find_lines(pattern: re.Pattern[bytes], text: bytes) -> list[tuple[bytes, bytes]]:
    """The first line lacks the newline that the pattern starts with, and adding one would copy the whole text."""
    return pattern.findall(b"\n" + text[: text.find(b"\n") + 1]) + pattern.findall(text)


def _compact(frame: pl.DataFrame) -> pl.DataFrame:
    """Following a run for hours would otherwise leave a chunk for every refresh."""
    return frame.rechunk() if frame.n_chunks() > _MOST_CHUNKS else frame


def write_parquet(
    run: Folder, tables: Sequence[Table], graders: Graders, only: Container[str] | None = None
) -> dict[str, int]:
    """Write each table that has rows, and return the row counts."""
    journal, counts = JournalTables(run, tables, graders).refresh(), {}
    for name in (table.name for table in tables if only is None or table.name in only):
        if (frame := journal.frame(name)).height:
            frame.write_parquet(content := io.BytesIO(), row_group_size=_ROW_GROUP)
            parquet_file(run, name).write(content.getvalue())
            counts[name] = frame.height
    return counts
