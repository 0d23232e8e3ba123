"""SQL over 200 unfinished year-long runs, against the same runs finished."""

import os
import shutil
import tempfile
from pathlib import Path

import simlib
from tests.benchmarks.isolated import in_process

RUNS = 200
QUERIES = (
    "select count(*) from vending_days",
    "select product, sum(revenue) from sales group by 1",
    "select run_id, max(hallucinations) from agent_days group by 1",
    "select role, sum(length(content)) from messages group by 1",
    "show tables",
    "describe messages",
)

QUERY = """
def query():
    started = time.process_time()
    simlib.sql(values["query"], outputs=values["outputs"])
    return time.process_time() - started
query()
print([time.process_time(), peak_megabytes(), min(query() for _ in range(2))])
"""


def copies(run, outputs, **changes):
    """They share their files on disk, which a reader cannot tell."""
    for number in range(RUNS):
        left_out = shutil.ignore_patterns("run.json", *["tables"] * bool(changes))
        copy = shutil.copytree(run.folder.path, outputs / f"year-{number}", ignore=left_out, copy_function=os.link)
        (copy / "run.json").write_text(run.manifest.model_copy(update=changes).model_dump_json())
    return str(outputs)


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        year = simlib.run({"study": "vending", "days": 365}, outputs=scratch, progress=False)
        # A run that was killed is still called running, and is read as a paused or a live one is.
        killed = copies(year, Path(scratch, "killed"), status="running", row_counts={})
        folders = killed, copies(year, Path(scratch, "finished"))
        for query in QUERIES:
            figures = [in_process(QUERY, {"query": query, "outputs": outputs}) for outputs in folders]
            new, megabytes, warm = zip(*figures, strict=True)
            times = "{:.2f} s against {:.2f} s: {:.1f}x".format
            result = (
                f"{times(*new, new[0] / new[1])} in a new process; {times(*warm, warm[0] / warm[1])} in a warm one; "
                f"{megabytes[0]:.0f} MB against {megabytes[1]:.0f} MB"
            )
            yield f"CPU time of `{query}` over {RUNS} unfinished years, against finished ones", result, "within 2x"
