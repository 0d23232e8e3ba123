"""One owner at a time: a file lock on disk, a heartbeat lease in object storage."""

import os
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from simlib.core.errors import Paused, RunBusy
from simlib.store import segments
from simlib.store.folder import Folder
from simlib.store.manifest import MANIFEST, Manifest, now

SEGMENT_BYTES = 1_000_000
UPLOAD_SECONDS = 5.0
LEASE_SECONDS = 30.0
# Long enough for a kernel to notice that the command which started it was killed.
LOCK_WAIT_SECONDS = 2.5
_MANIFEST_TRIES = 3
_LOCK = ".lock"


def _lock(run: Folder) -> FileLock:
    return FileLock((run / _LOCK).path, thread_local=False)


def _busy(run: Folder) -> RunBusy:
    lease = "" if run.is_local else f" If that process has died, its lease ends within {LEASE_SECONDS:.0f} seconds."
    return RunBusy(f"{run.name} is being written by another process.{lease}")


def is_owned(run: Folder, manifest: Manifest, wait: float = 0) -> bool:
    if manifest.status != "running":
        return False
    if not run.is_local:
        return (now() - manifest.heartbeat_at).total_seconds() < LEASE_SECONDS
    try:
        if not (run / _LOCK).exists():  # as in a copy; trying the lock would write it
            return False
        with _lock(run).acquire(timeout=wait):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy has no writer
        return False


def refuse_if_owned(run: Folder) -> None:
    if is_owned(run, Manifest.read(run), LOCK_WAIT_SECONDS):
        raise _busy(run)


def current_manifest(run: Folder) -> Manifest:
    """The manifest, with `interrupted` in place of `running` if the owner has died."""
    manifest = Manifest.read(run)
    if manifest.status == "running" and not is_owned(run, manifest):
        manifest = Manifest.read(run)  # the owner may have finished a moment ago
        if manifest.status == "running" and not is_owned(run, manifest):
            manifest.status, manifest.detail = "interrupted", "The process that ran it is gone."
    return manifest


class DiskOwner:
    """Appends to segment files under a lock that the system frees when the process dies."""

    sync_seconds = 0.5

    def __init__(self, run: Folder, attempt: int) -> None:
        self._run, self._attempt, self._number, self._size = run, attempt, 1, 0
        self._lock = _lock(run)
        try:
            self._lock.acquire(timeout=LOCK_WAIT_SECONDS)
            self._file = Path(segments.segment(run, attempt, 1).path).open("xb")  # noqa: SIM115
        except (Timeout, FileExistsError):
            self._lock.release()
            raise _busy(run) from None

    def append(self, content: bytes) -> None:
        if self._size > SEGMENT_BYTES:
            self._file.close()
            self._number, self._size = self._number + 1, 0
            self._file = Path(segments.segment(self._run, self._attempt, self._number).path).open("xb")  # noqa: SIM115
        self._size += self._file.write(content)
        self._file.flush()

    def publish(self, manifest: Manifest, has_news: bool) -> None:
        """Appended lines are visible already, and the lock needs no heartbeat."""
        if has_news:
            manifest.last_segment = segments.segment(self._run, self._attempt, self._number).name
            manifest.write(self._run)

    def release(self) -> None:
        try:
            os.fsync(self._file.fileno())
            self._file.close()
        finally:
            self._lock.release()


class LeaseOwner:
    """Uploads the growing segment. Whoever creates an attempt's claim file owns that attempt."""

    sync_seconds = UPLOAD_SECONDS

    def __init__(self, run: Folder, attempt: int, accepted: dict[str, int]) -> None:
        self._run, self._attempt, self._number = run, attempt, 1
        self._segment, self._uploaded, self._newest = bytearray(), 0, ""
        if not segments.claim(run, attempt).create(orjson.dumps(accepted)):
            raise _busy(run)

    def append(self, content: bytes) -> None:
        self._segment += content

    def publish(self, manifest: Manifest, has_news: bool) -> None:
        """The manifest is the heartbeat, so it is written with or without news."""
        if len(self._segment) > self._uploaded:
            (newest := segments.segment(self._run, self._attempt, self._number)).write(bytes(self._segment))
            self._uploaded, self._newest = len(self._segment), newest.name
        manifest.last_segment = self._newest or manifest.last_segment
        if self._uploaded > SEGMENT_BYTES:
            self._number, self._segment, self._uploaded = self._number + 1, bytearray(), 0
        # An owner may sleep through its lease between any two lines. The tag is read before the claim is looked
        # for, so that it then cannot write over the manifest of its successor.
        stored = self._run / MANIFEST
        for _ in range(_MANIFEST_TRIES):
            tag = stored.tag()
            if segments.claim(self._run, self._attempt + 1).exists():
                raise Paused("superseded", "Another process took this run over after its lease ran out.")
            if stored.replace(manifest.model_dump_json(indent=1).encode(), tag):
                return
        raise OSError(f"the server refuses a conditional write of {MANIFEST}")

    def release(self) -> None:
        """A manifest that no longer says `running` ends the lease."""
