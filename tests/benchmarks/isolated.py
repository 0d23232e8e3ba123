"""Running a measurement in a process of its own, so that it counts neither the server's work nor another's memory."""

import json
import subprocess
import sys
import tempfile
from os import environ

PRELUDE = """
import json, re, sys, time
import simlib
values = json.loads(sys.argv[1])
def timed(params, clock=time.perf_counter):
    started = clock()
    run = simlib.run(params, progress=False)
    assert run.status == "finished", run
    return clock() - started, run
def peak_megabytes():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
"""


def in_process(code, values, python=sys.executable, prelude=PRELUDE):
    """The JSON that `code` prints last. It gets `values`, and an outputs folder of its own."""
    with tempfile.TemporaryDirectory() as outputs:
        command = [python, "-c", prelude + code, json.dumps(values)]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=environ | {"SIMLIB_OUTPUTS": outputs})
    return json.loads(done.stdout.splitlines()[-1])
