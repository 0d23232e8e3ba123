"""A folder on disk or in object storage."""

import errno
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec

from simlib.core.errors import InputError
from simlib.core.yaml_files import project_folder

_LOST_THE_RACE = ("PreconditionFailed", "ConditionalRequestConflict")


@dataclass(frozen=True)
class Folder:
    fs: Any
    path: str

    @classmethod
    def outputs(cls, location: "Location" = None) -> "Folder":
        """The outputs folder: `location`, else SIMLIB_OUTPUTS, else outputs/."""
        if isinstance(location, Folder):
            return location
        url = os.fspath(location or os.environ.get("SIMLIB_OUTPUTS") or project_folder() / "outputs")
        if re.match(r"\w+://[^/]*@", url):
            raise InputError("The outputs URL is stored and shown, so it cannot hold a key; use the environment.")
        try:
            # Other processes write here, so a remembered listing would be stale.
            folder = cls(*fsspec.url_to_fs(url, use_listings_cache=False))
            folder._check_bucket()
            return folder
        except ImportError:
            raise InputError(f"Outputs at {url} need an extra: pip install '.[cluster]'") from None
        except (ValueError, OSError) as error:
            raise InputError(f"Cannot use {url} for outputs: {error}") from None

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.fs, f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else str(self.fs.unstrip_protocol(self.path))

    @property
    def is_local(self) -> bool:
        return "file" in self.fs.protocol

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Folder":
        return Folder(self.fs, self.path.rpartition("/")[0])

    def exists(self) -> bool:
        with self._os_errors():
            return bool(self.fs.exists(self.path))

    def names(self) -> list[str]:
        """In order; nothing if the folder is absent. No entry is opened, so one that is unreadable hides no other."""
        with suppress(FileNotFoundError), self._os_errors():
            return sorted(entry.name for entry in os.scandir(self.path)) if self.is_local else list(self.sizes())
        return []

    def sizes(self) -> dict[str, int]:
        """The size of each entry by name, in order of name; nothing if the folder is absent."""
        with suppress(FileNotFoundError), self._os_errors():
            entries = self.fs.ls(self.path, detail=True)
            return dict(sorted((entry["name"].rstrip("/").rpartition("/")[2], entry["size"]) for entry in entries))
        return {}

    def read(self, start: int = 0) -> bytes:
        with self._os_errors():
            return bytes(self.fs.cat_file(self.path, start=start or None))

    def write(self, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""
        if not self.is_local:
            with self._os_errors():
                self.fs.pipe_file(self.path, content)
            return
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}.{threading.get_ident()}")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def tag(self) -> str | None:
        """In object storage, a mark that changes with the content."""
        with self._os_errors():
            tag: str | None = self.fs.info(self.path).get("ETag")
            return tag

    def create(self, content: bytes) -> bool:
        """In object storage, write unless the object exists. Of many who try at once, one gets True."""
        return self._write_if(content, mode="create")

    def replace(self, content: bytes, tag: str | None) -> bool:
        """In object storage, write unless the object has changed since it had this tag."""
        return self._write_if(content, **({"IfMatch": tag} if tag else {}))

    def _write_if(self, content: bytes, **condition: str) -> bool:
        try:
            with self._os_errors():
                self.fs.pipe_file(self.path, content, **condition)
        except OSError as error:
            # s3fs makes a FileExistsError of a failed condition only if the server words it as AWS does.
            answer = getattr(error.__cause__, "response", {}).get("Error", {})
            if isinstance(error, FileExistsError) or answer.get("Code") in _LOST_THE_RACE:
                return False
            raise
        return True

    def _check_bucket(self) -> None:
        """A mistyped bucket would otherwise pass for an empty folder."""
        if "s3" in self.fs.protocol:
            bucket, _, prefix = self.path.partition("/")
            with self._os_errors():
                self.fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix and f"{prefix}/", MaxKeys=1)

    @contextmanager
    def _os_errors(self) -> Iterator[None]:
        """Storage clients have errors of their own, for a lost connection or a missing key."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self.is_local:
                raise
            raise OSError(errno.EIO, " ".join(str(error).split())[:400]) from error


Location = str | os.PathLike[str] | Folder | None
