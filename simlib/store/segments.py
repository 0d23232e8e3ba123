"""The files of a journal: journal/<attempt>-<number>.jsonl, read in order of name.

In object storage a superseded owner may still upload, so each attempt starts with a claim file that fixes how many
bytes of the earlier segments count.
"""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator

import orjson

from simlib.core.errors import DamagedRun
from simlib.store.folder import Folder
from simlib.store.manifest import Manifest

_SEGMENT = re.compile(r"\d{4}-\d{6}\.jsonl(\.gz)?")

Extent = dict[str, int]
"""How many bytes of each segment count. Segments only grow, so an extent stands for a journal at one moment."""


def segment(run: Folder, attempt: int, number: int) -> Folder:
    return run / f"journal/{attempt:04}-{number:06}.jsonl"


def claim(run: Folder, attempt: int) -> Folder:
    return run / f"journal/{attempt:04}.claim"


def last_attempt(run: Folder) -> int:
    return max((int(name[:4]) for name in _listing(run) if name[:4].isdecimal()), default=0)


def missing_end(run: Folder, manifest: Manifest) -> str | None:
    """A journal that has lost its last files looks whole, and would be paid for again. Only run.json can tell."""
    sizes = {name.removesuffix(".gz"): size for name, size in _listing(run).items() if _SEGMENT.fullmatch(name)}
    has_days = any(size for name, size in sizes.items() if name > "0001")
    if max(sizes, default="") >= (manifest.last_segment or "") and (has_days or not manifest.day):
        return None
    return (
        f"{run.name}: the end of the journal is missing, which had reached day {manifest.day}. Restore its files, "
        "or delete run.json to go on from what is left."
    )


def _listing(run: Folder) -> dict[str, int]:
    try:
        return (run / "journal").sizes()
    except OSError as error:
        raise DamagedRun(f"{run.name}: the journal cannot be read ({error.strerror or error}).") from None


def extent_of(run: Folder, allows_gaps: bool = False) -> Extent:
    listing = _listing(run)
    sizes = {name: size for name, size in listing.items() if _SEGMENT.fullmatch(name)}
    newest_claim = max((name for name in listing if name.endswith(".claim")), default=None)
    accepted = _accepted(run, newest_claim) if newest_claim else {}
    if not allows_gaps and (missing := _first_missing(listing, accepted)):
        raise DamagedRun(f"{run.name}: journal/{missing} is missing.")
    if newest_claim is None:
        return sizes
    return {name: size if name[:4] >= newest_claim[:4] else accepted.get(name, 0) for name, size in sizes.items()}


class SegmentReader:
    """Reads each complete line once; a later call gives only what has been added."""

    def __init__(self, run: Folder, allows_gaps: bool = False) -> None:
        self.run, self._allows_gaps = run, allows_gaps
        self.offsets: Extent = {}

    def new_lines(self) -> Iterator[bytes]:
        for text in self.new_text(extent_of(self.run, self._allows_gaps)):
            yield from text.splitlines()

    def new_text(self, extent: Extent) -> Iterator[bytes]:
        """The same, a segment at a time, and no further than `extent`."""
        return (self._read(name, size) for name, size in extent.items() if size > self.offsets.get(name, 0))

    def _read(self, name: str, size: int) -> bytes:
        start = self.offsets.get(name, 0)
        try:
            content = (self.run / "journal" / name).read(start)[: size - start]
            content = gzip.decompress(content) if name.endswith(".gz") else content
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise DamagedRun(f"{self.run.name}: journal/{name} cannot be read ({cause}).") from None
        # Whatever follows the last newline is being written now, or was torn by a crash.
        complete = content[: content.rfind(b"\n") + 1]
        self.offsets[name] = size if name.endswith(".gz") else start + len(complete)
        return complete


def _accepted(run: Folder, claim: str) -> Extent:
    try:
        return {name: int(size) for name, size in orjson.loads((run / "journal" / claim).read()).items()}
    except (ValueError, TypeError, AttributeError):
        raise DamagedRun(f"{run.name}: journal/{claim} cannot be read.") from None


def _first_missing(listing: Iterable[str], accepted: Iterable[str]) -> str | None:
    """Attempts and their segments are numbered without gaps. An attempt that only made its claim has no segment."""
    present = {name.removesuffix(".gz") for name in listing}
    needed = {name.removesuffix(".gz") for name in accepted}
    places = [(int(name[:4]), int(name[5:11])) for name in present if _SEGMENT.fullmatch(name)]
    needed |= {f"{attempt:04}-{number - 1:06}.jsonl" for attempt, number in places if number > 1}
    attempts = range(max(places, default=(0, 0))[0] + 1)
    needed |= {f"{attempt:04}-000001.jsonl" for attempt in attempts if f"{attempt:04}.claim" not in present}
    return min(needed - present, default=None)
