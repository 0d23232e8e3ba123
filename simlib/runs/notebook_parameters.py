"""Which parameters a notebook has set, read from the cells that ran: a kernel also holds every older variable."""

import symtable
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import psutil

from simlib.core.errors import InputError
from simlib.core.yaml_files import read_yaml
from simlib.runs.layers import flattened, merged

_INJECTED = "# Parameters\n"


def notebook_parameters(namespace: Mapping[str, Any], known: Collection[str], first: str) -> dict[str, Any]:
    """The names that were set since the parameters cell last ran. `first` is the name that such a cell starts with.

    Unknown names in that cell are returned too, so that a misspelt one is refused and not ignored.
    """
    cells = [(cell, *_names(cell)) for cell in namespace.get("In", ())]
    if (start := _parameters_cell(cells, known, first)) is None:
        return {name: namespace[name] for name in known if name in namespace}
    names: set[str] = set()
    has_run = False
    for at, (cell, assigned, used) in enumerate(cells[start:], start):
        settings, others = assigned.intersection(known), {name for name in assigned.difference(known) if name[0] != "_"}
        if has_run and len(settings) > 2:
            raise InputError(
                f"A cell sets {', '.join(sorted(settings))} but not {first}, so it is unclear whether the earlier "
                f"parameters still hold. Put them all in the cell that sets {first}, and run that."
            )
        has_run |= _runs(cell)
        misspelt = {name for name in others if not has_run and get_close_matches(name, known, 1, 0.75)}
        # Any other cell may have variables of its own.
        names |= settings | misspelt | (others - used if at == start or cell.startswith(_INJECTED) else set())
    values = {name: namespace[name] for name in sorted(names) if name in namespace}
    return _with_blanks(values) if any(cell.startswith(_INJECTED) for cell, _, _ in cells[start:]) else values


def _parameters_cell(cells: Sequence[tuple[str, set[str], set[str]]], known: Collection[str], first: str) -> int | None:
    if starts := [at for at, (_, names, _) in enumerate(cells) if first in names]:
        # papermill's cell comes straight after the notebook's own.
        at = starts[-1]
        return at - (
            cells[at][0].startswith(_INJECTED) and at - 1 in starts and not cells[at - 1][0].startswith(_INJECTED)
        )
    # With that name deleted, it is the first cell with settings that has run since the run before.
    setting = [at for at, (_, names, _) in enumerate(cells) if not names.isdisjoint(known)]
    runs = [at for at, (cell, _, _) in enumerate(cells[: max(setting, default=0)]) if _runs(cell)]
    return next((at for at in setting if at > max(runs, default=-1)), None)


def _runs(cell: str) -> bool:
    return "run_notebook(" in cell or "sweep_notebook(" in cell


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
