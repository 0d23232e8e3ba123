"""Which parameters a notebook has set, read from the cells that ran: a kernel also holds every older variable."""

import symtable
from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import psutil

from simlib.layers import flattened, merged
from simlib.yaml_files import read_yaml

_INJECTED = "# Parameters\n"


def notebook_parameters(namespace: Mapping[str, Any], known: Collection[str], first: str) -> dict[str, Any]:
    """The names that were set since the parameters cell last ran. `first` is the name that such a cell starts with.

    Unknown names in that cell are returned too, so that a misspelt one is refused and not ignored.
    """
    cells = [(cell, *_names(cell)) for cell in namespace.get("In", ())]
    starts = [at for at, (_, names, _) in enumerate(cells) if first in names or len(names.intersection(known)) > 2]
    if not starts:
        return {name: namespace[name] for name in known if name in namespace}
    start = starts[-1]
    if cells[start][0].startswith(_INJECTED) and start - 1 in starts and not cells[start - 1][0].startswith(_INJECTED):
        start -= 1  # papermill's cell comes straight after the notebook's own
    names: set[str] = set()
    for at, (cell, assigned, used) in enumerate(cells[start:], start):
        unknown = {name for name in assigned.difference(known) - used if not name.startswith("_")}
        if at > start and not cell.startswith(_INJECTED):  # any other cell may have variables of its own
            is_before_the_run = not any("_notebook(" in earlier for earlier, _, _ in cells[start : at + 1])
            unknown = {name for name in unknown if is_before_the_run and get_close_matches(name, known, 1, 0.75)}
        names |= assigned.intersection(known) | unknown
    values = {name: namespace[name] for name in sorted(names) if name in namespace}
    return _with_blanks(values) if any(cell.startswith(_INJECTED) for cell, _, _ in cells[start:]) else values


def _names(cell: str) -> tuple[set[str], set[str]]:
    """The variables that a cell sets, and those that it reads."""
    try:
        symbols = symtable.symtable(cell, "cell", "exec").get_symbols()
    except (SyntaxError, ValueError):
        return set(), set()
    assigned = {symbol.get_name() for symbol in symbols if symbol.is_assigned() and not symbol.is_namespace()}
    return assigned, {symbol.get_name() for symbol in symbols if symbol.is_referenced()}


def _with_blanks(values: dict[str, Any]) -> dict[str, Any]:
    """papermill -f reads a blank as null, which lifts a limit, and takes the last of repeated keys. So look again."""
    with suppress(psutil.Error):
        papermill = psutil.Process().parent()
        words = papermill.cmdline() if papermill else []
        for option, value in zip(["", *words], words, strict=False) if "papermill" in " ".join(words[:3]) else ():
            path = value if option in ("-f", "--parameters_file") else value.partition("--parameters_file=")[2]
            if path and papermill and "://" not in path:
                written = read_yaml(path if path.startswith("/") else f"{papermill.cwd()}/{path}") or {}
                nulls = {key for key, given in flattened(values) if given is None}
                values = merged(values, {key: "" for key, given in flattened(written) if given == "" and key in nulls})
    return values
