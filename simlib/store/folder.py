"""A folder on disk or in object storage."""

import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fsspec

from simlib.errors import InputError


@dataclass(frozen=True)
class Folder:
    fs: Any
    path: str

    @classmethod
    def outputs(cls, location: "Location" = None) -> "Folder":
        """The outputs folder: `location`, else SIMLIB_OUTPUTS, else outputs/."""
        if isinstance(location, Folder):
            return location
        url = os.fspath(location or os.environ.get("SIMLIB_OUTPUTS") or "outputs")
        try:
            # Other processes write here, so a remembered listing would be stale.
            return cls(*fsspec.url_to_fs(url, use_listings_cache=False))
        except ImportError:
            raise InputError(f"Outputs at {url} need an extra: pip install '.[cluster]'") from None
        except ValueError as error:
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

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def sizes(self) -> dict[str, int]:
        """The size of each entry by name, in order of name; nothing if the folder is absent."""
        with suppress(FileNotFoundError):
            entries = self.fs.ls(self.path, detail=True)
            return dict(sorted((entry["name"].rstrip("/").rpartition("/")[2], entry["size"]) for entry in entries))
        return {}

    def read(self, start: int = 0) -> bytes:
        return bytes(self.fs.cat_file(self.path, start=start or None))

    def write(self, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""
        if not self.is_local:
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


Location = str | os.PathLike[str] | Folder | None
