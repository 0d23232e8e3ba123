"""A notebook-first workbench for studying how LLM agents lose coherence over long horizons."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simlib.api import fork, replay, resume, run
    from simlib.errors import InputError, SimlibError
    from simlib.forecast import estimate
    from simlib.game import Game, play
    from simlib.notebook import run_notebook
    from simlib.results import Run, load, sql
    from simlib.sweeps import Sweep, estimate_sweep, load_sweep, sweep, sweep_notebook

__all__ = [
    "Game",
    "InputError",
    "Run",
    "SimlibError",
    "Sweep",
    "estimate",
    "estimate_sweep",
    "fork",
    "load",
    "load_sweep",
    "play",
    "replay",
    "resume",
    "run",
    "run_notebook",
    "sql",
    "sweep",
    "sweep_notebook",
]

_HOMES = {
    "api": ("run", "resume", "fork", "replay"),
    "errors": ("InputError", "SimlibError"),
    "forecast": ("estimate",),
    "game": ("play", "Game"),
    "notebook": ("run_notebook",),
    "results": ("load", "sql", "Run"),
    "sweeps": ("sweep", "load_sweep", "estimate_sweep", "sweep_notebook", "Sweep"),
}


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that `simlib --help` is quick."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"simlib.{module}"), name)
    raise AttributeError(f"module 'simlib' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
