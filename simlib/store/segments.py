"""The files of a journal: journal/<attempt>-<number>.jsonl, read in order of name.

In object storage a superseded owner may still upload, so each attempt starts with a claim file that fixes how many
bytes of the earlier segments count.
"""

import gzip
import re
import zlib
from collections.abc import Iterator

import orjson

from simlib.errors import DamagedRun
from simlib.store.folder import Folder

_SEGMENT = re.compile(r"\d{4}-\d{6}\.jsonl(\.gz)?")


def segment(run: Folder, attempt: int, number: int) -> Folder:
    return run / f"journal/{attempt:04}-{number:06}.jsonl"


def claim(run: Folder, attempt: int) -> Folder:
    return run / f"journal/{attempt:04}.claim"


def last_attempt(run: Folder) -> int:
    return max((int(name[:4]) for name in (run / "journal").sizes() if name[:4].isdigit()), default=0)


class SegmentReader:
    """Reads each complete line once; a later call gives only what has been added."""

    def __init__(self, run: Folder) -> None:
        self.run = run
        self.offsets: dict[str, int] = {}
        self._compressed: set[str] = set()

    def new_lines(self) -> Iterator[bytes]:
        for name, size in self._sizes().items():
            start = self.offsets.get(name, 0)
            if size <= start or name in self._compressed:
                continue
            content = (self.run / "journal" / name).read(start)[: size - start]
            if name.endswith(".gz"):
                content = self._decompress(name, content)
            # Whatever follows the last newline is being written now, or was torn by a crash.
            complete = content[: content.rfind(b"\n") + 1]
            self.offsets[name] = size if name in self._compressed else start + len(complete)
            yield from complete.splitlines()

    def is_outdated(self) -> bool:
        """Whether lines already given out belong to an attempt that has since been superseded."""
        sizes = self._sizes()
        return any(offset > sizes.get(name, 0) for name, offset in self.offsets.items())

    def _sizes(self) -> dict[str, int]:
        listing = (self.run / "journal").sizes()
        sizes = {name: size for name, size in listing.items() if _SEGMENT.fullmatch(name)}
        newest_claim = max((name for name in listing if name.endswith(".claim")), default=None)
        if newest_claim is None:
            return sizes
        accepted: dict[str, int] = orjson.loads((self.run / "journal" / newest_claim).read())
        return {name: size if name[:4] >= newest_claim[:4] else accepted.get(name, 0) for name, size in sizes.items()}

    def _decompress(self, name: str, content: bytes) -> bytes:
        try:
            lines = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise DamagedRun(f"{self.run.name}: journal/{name} cannot be read ({error}).") from None
        self._compressed.add(name)
        return lines
