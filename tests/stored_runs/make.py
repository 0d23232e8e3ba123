"""Stores a finished and a paused run of each study, in today's format and under today's rules.

Run `python -m tests.stored_runs.make` after a change of either. Runs that an earlier release stored are left alone.
"""

import gzip
import json
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import simlib
from simlib.environments.registry import STUDIES
from simlib.store.journal import digest
from simlib.store.manifest import FORMAT_VERSION
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS
from tests.support.server import ModelServer
from tests.support.traders import faithful_trader

RESPONDERS = {"vending": shopkeeper, "market": faithful_trader}
PARAMS = {
    "vending": {"days": 9, "memory": NO_VECTORS, "probes": {"every_days": 4}},
    "market": {
        "days": 2,
        "world": {"arm": "ledger", "deals_per_day": 2, "settlement_days": [2, 2], "amendment_rate": 0.5},
        "probes": {"every_days": 2},
    },
}


def table_digest(frame):
    return digest(frame.sort(frame.columns).write_csv().encode())


def play(study, outputs):
    """A finished run, and the same one paused at two thirds of its tokens."""
    server, name = ModelServer(RESPONDERS[study]), f"{study}-rules-{STUDIES[study].rules_version}"
    params = {"study": study, "model": server.model(prices={"input": 1, "output": 2}), **PARAMS[study]}
    finished = simlib.run(params, outputs=outputs, run_id=f"{name}-finished", progress=False)
    limits = {"tokens": finished.manifest.total_tokens * 2 // 3}
    paused = simlib.run(params, outputs=outputs, run_id=f"{name}-paused", progress=False, limits=limits)
    server.close()
    assert (finished.status, paused.end_reason, server.errors) == ("finished", "token_limit", [])
    return finished, paused


def store(run, target):
    """Returns what its tables must always hold. An unfinished run's grades follow the rules of the day."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(run.folder.path, target, ignore=shutil.ignore_patterns("*.lock", "*.claim"))
    for segment in list(target.glob("journal/*.jsonl")) if run.status == "finished" else ():
        segment.with_suffix(".jsonl.gz").write_bytes(gzip.compress(segment.read_bytes(), mtime=0))
        segment.unlink()
    graded_when_read = () if run.status == "finished" else STUDIES[run.manifest.study].graders
    return {
        name: {"columns": frame.columns, "digest": table_digest(frame)}
        for name, frame in run.tables().items()
        if frame.height and name not in graded_when_read
    }


def main():
    folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
    index = folder / "tables.json"
    expected = json.loads(index.read_text()) if index.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        for run in (run for study in STUDIES for run in play(study, Path(scratch, "outputs"))):
            earlier = folder / run.run_id / "run.json"
            if not earlier.exists() or json.loads(earlier.read_text())["simlib_version"] == version("simlib"):
                expected[run.run_id] = store(run, earlier.parent)
                print(f"Stored {run.run_id}")
    index.write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
