"""A notebook-first workbench for studying how LLM agents lose coherence over long horizons."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that `simlib --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
