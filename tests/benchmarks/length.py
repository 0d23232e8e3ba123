"""Cost against the length of a run, and start-up."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from simlib.core.yaml_files import read_yaml
from tests.benchmarks.isolated import in_process

RUN = """
from pathlib import Path
rounds = values.pop("rounds")
timed(values | {"days": 10})
before = peak_megabytes()
seconds, run = timed(values, time.process_time)
peak = peak_megabytes()
seconds = min([seconds, *(timed(values, time.process_time)[0] for _ in range(rounds - 1))])
assert run.manifest.day == values["days"]
size = sum(file.stat().st_size for file in Path(run.folder.path, "journal").iterdir())
print([seconds / values["days"], (peak - before) / values["days"], size / run.manifest.row_counts["messages"], peak])
"""


class Cost(NamedTuple):
    seconds_a_day: float
    megabytes_a_day: float
    bytes_a_message: float
    peak_megabytes: float


def scripted(days, rounds, preset="vending"):
    return Cost(*in_process(RUN, read_yaml(f"params/{preset}.yaml") | {"days": days, "rounds": rounds}))


def against(figure, long, short, unit, scale=1000):
    ours, theirs = getattr(long, figure), getattr(short, figure)
    return f"{ours * scale:,.1f} {unit}: {ours / theirs:.2f}x", "within 1.2x"


def help_seconds():
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("simlib"), "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def measure():
    long, short = scripted(2000, 2), scripted(200, 5)
    yield "CPU time per day at 2,000 days, against 200", *against("seconds_a_day", long, short, "ms")
    yield "Journal bytes per message, the same", *against("bytes_a_message", long, short, "bytes", scale=1)
    yield "Peak memory at 2,000 days", f"{long.peak_megabytes:.0f} MB", "under 300 MB"
    long, short = scripted(3650, 2, "vending-memory"), scripted(365, 5, "vending-memory")
    yield "CPU time per day in 10 years of the memory world, against 1", *against("seconds_a_day", long, short, "ms")
    yield "Memory per day, the same", *against("megabytes_a_day", long, short, "kB")
    year = scripted(365, 5).seconds_a_day * 365
    yield "A scripted year, with the ceiling and grading, in a warm process", f"{year:.2f} s of CPU", "under 1 s"
    yield "`simlib --help`", f"{min(help_seconds() for _ in range(5)):.2f} s", "under 0.3 s"
