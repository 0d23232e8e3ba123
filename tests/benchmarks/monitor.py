"""The server's part of a monitor refresh, with 200 year-long runs in the folder and a 2,000-day run open."""

from tests.benchmarks.isolated import in_process

REFRESH = """
import shutil
from pathlib import Path
from statistics import median
from marimo._runtime.params import QueryParams
from simlib.apps.monitor import Monitor

year = Path(timed({"study": "vending", "days": 365})[1].folder.path)
for number in range(199):
    shutil.copytree(year, year.with_name(f"year-{number}"), ignore=shutil.ignore_patterns("journal"))
long = timed({"study": "vending", "days": 2000})[1]
# A run that has not finished is read from its journal, as a live one is.
unfinished = long.outputs / "unfinished"
shutil.copytree(long.folder.path, unfinished.path, ignore=shutil.ignore_patterns("tables"))
long.manifest.model_copy(update={"status": "paused", "row_counts": {}}).write(unfinished)

def seconds(step):
    started = time.perf_counter()
    step()
    return time.perf_counter() - started

PROOFS = {"Overview": "day 2,000", "Charts": "Tool use", "Day": "end of day 2,000", "Transcript": "Later messages"}
results = {}
for kind, run_id in {"finished": long.run_id, "unfinished": "unfinished"}.items():
    monitor = Monitor(QueryParams({"run": run_id}))
    for view, proof in PROOFS.items():
        controls = monitor.controls(view).value
        def refresh():
            monitor.poll()
            assert proof in monitor.page(controls, None).text
        results.setdefault(kind, []).append(median(seconds(refresh) for _ in range(5)))
results["quiet"] = median(seconds(monitor.poll) for _ in range(5))
print(json.dumps(results))
"""


def measure() -> list[tuple[str, str, str]]:
    seconds = in_process(REFRESH, {})
    return [
        *(
            (f"Monitor: slowest view of a 2,000-day run, {kind}, among 200", f"{max(seconds[kind]):.2f} s", "under 1 s")
            for kind in ("finished", "unfinished")
        ),
        ("Monitor: a refresh that finds nothing new", f"{seconds['quiet']:.2f} s", "under 1 s"),
    ]
