"""Many model runs against one, and scripted runs on two cores against one."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.isolated import in_process
from tests.support.responders import shopkeeper
from tests.support.server import ModelServer

RUNS, DAYS, REPLY_SECONDS = 100, 30, 1
SCRIPTED_YEARS = 60

# The clock starts before the sweep's own imports, as it does for a user.
SWEEP = """
started, cpu = time.perf_counter(), time.process_time()
sweep = simlib.sweep(values["sweep"], workers=values["workers"], progress=False)
assert sweep.exit_status == 0, sweep
print(json.dumps([time.perf_counter() - started, peak_megabytes(), time.process_time() - cpu]))
"""


def _slow_shopkeeper(request):
    time.sleep(REPLY_SECONDS)
    return shopkeeper(request)


def _model_runs(server, count):
    base = {"study": "vending", "days": DAYS, "model": server.model()}
    sweep = {"base": base, "seeds": list(range(count)), "baselines": False, "calls_per_endpoint": RUNS}
    return in_process(SWEEP, {"sweep": sweep | {"budget": {"tokens": 10**9}}, "workers": count})


def _scripted_seconds(workers):
    sweep = {"base": {"study": "vending", "days": 365}, "seeds": list(range(SCRIPTED_YEARS))}
    return in_process(SWEEP, {"sweep": sweep, "workers": workers})[0]


def _machines_own_speed_up():
    """Two processes that share nothing, against one. Where two cores are the threads of one, it is far below 2."""
    years = "print(json.dumps(sum(timed({'study': 'vending', 'seed': seed})[0] for seed in range(values))))"
    with ThreadPoolExecutor(2) as pool:
        alone, together = in_process(years, 10), max(pool.map(in_process, [years] * 2, [10] * 2))
    return 2 * alone / together


def measure() -> list[tuple[str, str, str]]:
    server = ModelServer(_slow_shopkeeper, keep_requests=False)
    try:
        (one, one_memory, _), (many, memory, _) = _model_runs(server, 1), _model_runs(server, RUNS)
    finally:
        server.close()
    serial, parallel = _scripted_seconds(1), _scripted_seconds(2)
    return [
        (
            f"{RUNS} model runs at once against one, {DAYS} days at {REPLY_SECONDS} s a reply",
            f"{many / one:.2f}x ({many:.0f} s against {one:.0f} s)",
            "1.25x or less",
        ),
        ("Their peak memory", f"{memory:,.0f} MB ({memory / one_memory:.1f}x that of one)", "under 2 GB"),
        (
            f"Speed of {SCRIPTED_YEARS} scripted years on two workers against one",
            f"{serial / parallel:.2f}x ({parallel:.0f} s against {serial:.0f} s)",
            "1.7x or more",
        ),
        ("The same for two plain processes, with no sweep", f"{_machines_own_speed_up():.2f}x", ""),
    ]


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
