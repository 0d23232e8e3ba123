"""Drawing a notebook's tagged cells with no kernel, so that the monitor and Python show the charts that it does."""

import ast
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from simlib.analysis.html import Html, Section, Shown, notice
from simlib.core.errors import InputError
from simlib.environments.registry import STUDIES
from simlib.runs.bundle import ROOT, notebook_path
from simlib.store.manifest import Manifest

if TYPE_CHECKING:
    from simlib.analysis.theme import Figure


class _Failure(Html):
    """What a cell that has failed shows."""


def study_notebook(run: Manifest) -> str:
    """The name of the notebook that reports on a run. A stored name is never taken for a path."""
    has_own = run.study in STUDIES or (run.study.isidentifier() and Path(f"notebooks/{run.study}.ipynb").is_file())
    return f"{run.study}.ipynb" if has_own else "study.ipynb"


def draw(notebook: str, tag: str, **given: Any) -> Iterator[tuple[str, Shown]]:
    """What the cells with this tag show, each with its cell's id. They start with the variables that are `given`."""
    own, bundled = notebook_path(notebook), ROOT / "notebooks" / notebook
    shown: list[object] = []
    variables = given | {"display": lambda *parts: shown.extend(parts)}
    for cell in _tagged(own, tag) or _tagged(bundled if bundled.exists() else bundled.with_stem("study"), tag):
        try:
            program = ast.parse("".join(cell["source"]))
            if program.body and isinstance(last := program.body[-1], ast.Expr):  # as Jupyter shows it
                last.value = ast.Call(ast.Name("display", ast.Load()), [last.value], [])
            exec(compile(ast.fix_missing_locations(program), notebook, "exec"), variables)
        except Exception as error:  # one edited cell should not take the others down
            message = f"The cell {cell.get('id', '')} of {notebook} failed: {type(error).__name__}: {error}"
            shown.append(_Failure(notice(message).markup))
        parts = (part for value in shown for part in (value if isinstance(value, Section) else [value]))
        yield from ((cell.get("id", ""), part) for part in parts if isinstance(part, Shown) and part)
        shown.clear()


def figures(notebook: str, tag: str, **given: Any) -> dict[str, "Figure"]:
    """The charts among what `draw` shows, by their cell's id and then -2, -3 and so on. A failed cell is an error."""
    from simlib.analysis.theme import Figure  # Altair is slow to import

    found, times = {}, Counter[str]()
    for name, part in draw(notebook, tag, **given):
        if isinstance(part, _Failure):
            raise InputError(repr(part))
        if isinstance(part, Figure):
            times[name] += 1
            found[name if times[name] == 1 else f"{name}-{times[name]}"] = part
    return found


def _tagged(path: Path, tag: str) -> list[dict[str, Any]]:
    try:
        cells = orjson.loads(path.read_bytes())["cells"]
    except (orjson.JSONDecodeError, KeyError) as error:
        raise InputError(f"{path} is not a notebook: {error}") from None
    return [cell for cell in cells if cell["cell_type"] == "code" and tag in cell["metadata"].get("tags", ())]
