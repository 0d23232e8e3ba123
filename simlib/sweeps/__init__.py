"""Many runs from one file, and the statistics over them."""

from simlib.sweeps.api import estimate_sweep, load_sweep, sweep, sweep_notebook
from simlib.sweeps.result import Sweep

__all__ = ["Sweep", "estimate_sweep", "load_sweep", "sweep", "sweep_notebook"]
