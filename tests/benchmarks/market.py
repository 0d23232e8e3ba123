"""The market: concurrent calls against serial ones, and cost in proportion to the deals."""

import time

from tests.benchmarks.isolated import in_process
from tests.support.server import ModelServer
from tests.support.traders import faithful_trader

WALL = """
timed(values | {"days": 1, "world": {"deals_per_day": 1, "settlement_days": [2, 2]}})
print([timed(values | {"concurrency": concurrency})[0] for concurrency in (1, 8)])
"""

SCALE = """
timed({"study": "market", "days": 1})
before = peak_megabytes()
seconds, run = timed(values, time.process_time)
print([seconds, peak_megabytes() - before, run.manifest.row_counts["negotiations"]])
"""


def per_deal(days, **world):
    seconds, megabytes, deals = in_process(SCALE, {"study": "market", "days": days, "world": world})
    return seconds / deals * 1000, megabytes / deals * 1000


def measure():
    server = ModelServer(lambda request: time.sleep(0.2) or faithful_trader(request), keep_requests=False)
    serial, concurrent = in_process(WALL, {"study": "market", "days": 2, "model": server.model()})
    server.close()
    rows = [
        ("The 3x3 market at 200 ms a reply, against serial calls", f"{serial / concurrent:.1f}x faster", "2x faster")
    ]
    base = per_deal(15, deals_per_day=84)
    for name, (ms, kilobytes) in {
        "60 days at 84 deals a day": per_deal(60, deals_per_day=84),
        "60 days with 30 buyers and 30 sellers": per_deal(60, deals_per_day=84, buyers=30, sellers=30),
    }.items():
        result = f"{ms:.1f} ms ({ms / base[0]:.2f}x), {kilobytes:.0f} kB ({kilobytes / base[1]:.2f}x)"
        rows.append((f"Time and memory per deal, {name}, against 15 days of 3x3", result, "in proportion"))
    return rows
