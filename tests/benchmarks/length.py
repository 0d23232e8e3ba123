"""Cost against the length of a run, and start-up."""

import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks.isolated import in_process

RUN = """
from pathlib import Path
timed({"study": "vending", "days": 10})
seconds, run = min((timed(values) for _ in range(values.pop("rounds"))), key=lambda pair: pair[0])
size = sum(file.stat().st_size for file in Path(run.folder.path, "journal").iterdir())
print([seconds, size / run.manifest.row_counts["messages"], peak_megabytes()])
"""


def scripted(days, rounds):
    return in_process(RUN, {"study": "vending", "days": days, "rounds": rounds})


def help_seconds():
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("simlib"), "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def measure():
    (short, short_bytes, _), (long, long_bytes, megabytes) = scripted(200, 5), scripted(2000, 1)
    return [
        ("Time per day at 2,000 days, against 200", f"{long / 2:.2f} ms: {long / 10 / short:.2f}x", "within 1.2x"),
        ("Journal bytes per message, the same", f"{long_bytes:.0f}: {long_bytes / short_bytes:.2f}x", "within 1.2x"),
        ("Peak memory at 2,000 days", f"{megabytes:.0f} MB", "under 300 MB"),
        ("A scripted year, recorded, in a warm process", f"{scripted(365, 5)[0]:.2f} s", "under 1 s"),
        ("`simlib --help`", f"{min(help_seconds() for _ in range(5)):.2f} s", "under 0.3 s"),
    ]
