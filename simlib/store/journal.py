"""The journal: settings, inputs from outside the world, and the table rows that follow from them."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import orjson

from simlib.core.errors import DamagedRun, Diverged, UnreadableManifest
from simlib.store.folder import Folder
from simlib.store.manifest import Manifest
from simlib.store.segments import SegmentReader, missing_end
from simlib.store.writer import Writer

Entry = dict[str, Any]
InputKey = tuple[str, str, int]

ROW_PREFIX = b'{"table":"'


class InputMissing(Exception):
    """A replay has reached an input that was never journalled."""


def digest(*parts: bytes) -> str:
    return sha256(b"\0".join(parts)).hexdigest()[:16]


def encode(entry: Entry) -> bytes:
    return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE)


def table_of(row: bytes) -> str:
    return row[:80].split(b'"', 4)[3].decode()


def day_of(row: bytes) -> int:
    return int(row[:80].split(b",", 2)[1].removeprefix(b'"day":'))


@dataclass
class Recording:
    """What a journal holds."""

    settings: dict[int, Entry] = field(default_factory=dict)
    """Params by the first day on which they apply."""
    files: Entry = field(default_factory=dict)
    wording: Entry = field(default_factory=dict)
    plugins: Entry = field(default_factory=dict)
    """By slot: the import path, the digest of its source, and the names of any tools."""
    header: Entry = field(default_factory=dict)
    """Versions and lineage."""
    inputs: dict[InputKey, Entry] = field(default_factory=dict)
    rows: Counter[bytes] = field(default_factory=Counter)
    failures: list[Entry] = field(default_factory=list)
    offsets: dict[str, int] = field(default_factory=dict)
    last_day: int = 0

    @classmethod
    def read(cls, run: Folder) -> "Recording":
        with suppress(UnreadableManifest):
            if problem := missing_end(run, Manifest.read(run)):
                raise DamagedRun(problem)
        reader = SegmentReader(run)
        recording = cls(offsets=reader.offsets)
        for number, line in enumerate(reader.new_lines(), 1):
            try:
                recording._add(line)
            except (ValueError, LookupError, TypeError):
                raise DamagedRun(f"{run.name}: line {number:,} of the journal cannot be read.") from None
        if 1 not in recording.settings or not recording.header:
            raise DamagedRun(f"{run.name}: the start of the journal is missing.")
        return recording

    @classmethod
    def read_start(cls, run: Folder) -> "Recording":
        """What the run was made with, from the journal's first line alone."""
        try:
            (recording := cls())._add(next(SegmentReader(run).new_lines()))
        except (ValueError, LookupError, TypeError, StopIteration):
            raise DamagedRun(f"{run.name}: the start of the journal is missing.") from None
        return recording

    def through(self, day: int) -> "Recording":
        """The past up to the end of a day."""
        return Recording(
            settings={first: params for first, params in self.settings.items() if first <= max(day, 1)},
            files=self.files,
            wording=self.wording,
            plugins=self.plugins,
            inputs={key: entry for key, entry in self.inputs.items() if entry["day"] <= day},
            rows=Counter({row: count for row, count in self.rows.items() if day_of(row) <= day}),
            last_day=day,
        )

    def _add(self, line: bytes) -> None:
        if line.startswith(ROW_PREFIX):
            self.rows[line + b"\n"] += 1
            self.last_day = day_of(line)
            return
        entry = orjson.loads(line)
        if "input" in entry:
            self.inputs[tuple(entry["input"])] = entry
        elif "failure" in entry:
            self.failures.append(entry)
        else:
            self.settings[entry.pop("from_day")] = dict(entry.pop("settings"))
            self.files |= entry.pop("files", {})
            self.wording, self.plugins = entry.pop("wording", self.wording), entry.pop("plugins", self.plugins)
            self.header |= entry


class Journal:
    """Gives back what was recorded, and records what is new. With no writer it only replays."""

    def __init__(self, recording: Recording, writer: Writer | None = None) -> None:
        self.day = 0
        self.writer = writer
        self.unused_inputs = dict(recording.inputs)
        self.had_inputs = bool(recording.inputs)
        self.unmatched_rows = dict(recording.rows)
        self.new_rows: dict[str, bytes] = {}
        """In a replay, the first row of each table that the recording does not hold."""
        self._counters: Counter[tuple[str, str]] = Counter()

    @property
    def caught_up(self) -> bool:
        return not self.unmatched_rows and not self.unused_inputs

    def row(self, table: str, /, **columns: object) -> None:
        line = encode({"table": table, "day": self.day, **columns})
        # Threads never write the same row, since each names its own agent or deal.
        if self.unmatched_rows and (count := self.unmatched_rows.pop(line, 0)):
            if count > 1:
                self.unmatched_rows[line] = count - 1
        elif self.writer:
            self.writer.append(line)
        else:
            self.new_rows.setdefault(table, line)

    def failure(self, table: str, /, **columns: object) -> None:
        """A row about a failed attempt. It shows in the tables, but a replay does not repeat it."""
        if self.writer:
            self.writer.append(encode({"failure": table, "day": self.day, **columns}))
            self.writer.flush()

    def input(self, agent_id: str, purpose: str, request_digest: str, fetch: Callable[[], Any]) -> Entry:
        """The entry whose `value` answers this request: from the recording, or fetched and written before use."""
        key = (agent_id, purpose, self._counters[agent_id, purpose])
        entry = self.unused_inputs.pop(key, None)
        if entry is None:
            if self.writer is None:
                raise InputMissing(f"{purpose} {key[2]} of {agent_id} on day {self.day}")
            self.writer.flush()
            entry = {"input": key, "day": self.day, "digest": request_digest, "value": fetch()}
            self.writer.append(encode(entry))
            self.writer.flush()
        elif entry["digest"] != request_digest:
            raise Diverged(f"day {self.day}: request {key[2]} ({purpose}) of {agent_id} is not the one journalled")
        self._counters[agent_id, purpose] += 1
        return entry

    def differences(self, complete_through: int) -> dict[str, str]:
        """After a replay, the first difference in each table, earliest first. Later days may have unrecorded rows."""
        found: dict[str, str] = {}
        for line in self.unmatched_rows:
            if table_of(line) not in found:
                found[table_of(line)] = self._describe(line)
        for table, line in self.new_rows.items():
            if day_of(line) <= complete_through:
                found.setdefault(table, f"day {day_of(line)}: a row is produced that is not stored")
        for (agent_id, purpose, number), entry in self.unused_inputs.items():
            found.setdefault("inputs", f"day {entry['day']}: input {number} ({purpose}) of {agent_id} is not asked for")
        return found

    def _describe(self, line: bytes) -> str:
        try:
            stored = orjson.loads(line)
        except orjson.JSONDecodeError:
            return f"a row cannot be read: {line[:120]!r}"
        if stored["table"] not in self.new_rows:
            return f"day {stored['day']}: a stored row is not produced"
        fresh = orjson.loads(self.new_rows[stored["table"]])
        column = next((name for name in stored | fresh if stored.get(name) != fresh.get(name)), "table")
        old, new = repr(stored.get(column)), repr(fresh.get(column))
        start = max(next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0) - 40, 0)
        return f"day {stored['day']}, column {column}: stored {old[start:][:120]}, recomputed {new[start:][:120]}"
