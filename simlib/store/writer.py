"""The owner's pen: buffers journal lines, and keeps the stored journal and manifest current."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from simlib.core.errors import Paused
from simlib.store.folder import Folder
from simlib.store.manifest import Manifest, now
from simlib.store.ownership import DiskOwner, LeaseOwner


class Writer:
    def __init__(self, run: Folder, manifest: Manifest, attempt: int, accepted: dict[str, int]) -> None:
        self.run, self.manifest = run, manifest
        self._lines: deque[bytes] = deque()
        self.append = self._lines.append
        self.lock = threading.RLock()
        self._closing = threading.Event()
        self._failure: Paused | None = None
        self._grew = True
        with self._storage():
            self._owner = DiskOwner(run, attempt) if run.is_local else LeaseOwner(run, attempt, accepted)

    def start(self, refresh: Callable[[], None]) -> None:
        """Sync now and then in the background; `refresh` brings the manifest up to date first."""

        def beat() -> None:
            with suppress(Paused):  # the run meets the same failure at its next write
                while not self._closing.wait(self._owner.sync_seconds):
                    refresh()
                    self.sync()

        self.sync()
        threading.Thread(target=beat, daemon=True).start()

    def flush(self) -> None:
        """Hand the buffered lines to the system, where they outlive this process."""
        with self._storage():
            if lines := [self._lines.popleft() for _ in range(len(self._lines))]:
                self._owner.append(b"".join(lines))
                self._grew = True

    def sync(self) -> None:
        with self._storage():
            manifest = self.manifest.model_copy()  # taken first, so that it never runs ahead of the journal
            self.flush()
            manifest.heartbeat_at = now()
            if self._grew:
                self.manifest.updated_at = manifest.updated_at = manifest.heartbeat_at
            self._owner.publish(manifest, self._grew or self._closing.is_set())
            self._grew = False

    def close(self) -> None:
        with self.lock:
            self._closing.set()
            try:
                self.sync()
            finally:
                self._failure = self._failure or Paused("closed", "This run has been closed.")
                with suppress(OSError):
                    self._owner.release()

    @contextmanager
    def _storage(self) -> Iterator[None]:
        """After one failed write nothing more is written, so a journal has no holes."""
        with self.lock:
            if self._failure:
                raise self._failure
            try:
                yield
            except Paused as error:
                self._failure = error
                raise
            except OSError as error:
                self._failure = Paused("storage", f"Cannot write to {self.run}: {error}.")
                raise self._failure from None
