"""Reading a run's report without a notebook."""

from simlib.analysis.theme import Figure
from simlib.environments.market import report as market
from simlib.environments.vending import report as vending
from simlib.environments.vending.control import alone_control


def report(stored):
    """The text, and the charts by title."""
    module = {"vending": vending, "market": market}[stored.manifest.study]
    blocks = []
    for name in module.__all__:
        section = getattr(module, name)(stored, *([alone_control(stored)] if name == "arena" else []))
        blocks += section if isinstance(section, list) else [section]
    assert not any("<script" in block.markup for block in blocks if not isinstance(block, Figure))
    text = "\n".join(repr(block) for block in blocks if not isinstance(block, Figure))
    return text, {block.spec["title"]["text"]: block for block in blocks if isinstance(block, Figure)}


def plotted(chart):
    return [row for rows in chart.spec["datasets"].values() for row in rows if "series" in row]
