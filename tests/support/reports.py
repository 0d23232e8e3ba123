"""Reading a run's report, or a view of the monitor, without a kernel or a browser."""

import json
import re
from unittest.mock import patch

from simlib.analysis.theme import Figure
from simlib.apps.views import views_of
from simlib.runs import cells


def _cells_after_the_run(path, _tag):
    code = [cell for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]
    return code[2:]


def text_of(parts):
    """Tables have single spaces around their bars."""
    text = re.sub(" +", " ", "\n".join(map(repr, parts)))
    assert ".ipynb failed: " not in text, text
    return text


def report(stored):
    """The text of every cell of its notebook, and the charts by title."""
    with patch.object(cells, "_tagged", _cells_after_the_run):
        parts = [part for _, part in cells.draw(cells.study_notebook(stored.manifest), "", run=stored)]
    others = [part for part in parts if not isinstance(part, Figure)]
    assert not any("<script" in part.forms()["text/html"] for part in others)
    return text_of(others), {part.spec["title"]["text"]: part for part in parts if isinstance(part, Figure)}


def view(stored, name, **chosen):
    """The text of a tab of the monitor."""
    tab = views_of(stored)[name]
    return text_of(tab.draw(stored, **dict.fromkeys(tab.controls + tab.choices) | chosen))


def plotted(chart):
    return max(chart.spec["datasets"].values(), key=len)
