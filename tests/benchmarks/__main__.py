"""`make bench`, or `python -m tests.benchmarks NAME...`. Each figure is measured beside its baseline in one run."""

import sys
from importlib import import_module

NAMES = ("calls", "bill", "cache", "market", "length", "sql", "report", "features", "monitor", "sweeps", "starts")

if __name__ == "__main__":
    print("| Measure | Result | Target |\n|---|---|---|")
    for name in sys.argv[1:] or NAMES:
        for row in import_module(f"tests.benchmarks.{name}").measure():
            print("|", " | ".join(row), "|", flush=True)
