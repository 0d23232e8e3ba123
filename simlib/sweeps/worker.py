"""A process for scripted runs, and the handle on it.

multiprocessing would import the user's script again in each worker, and one death would break its whole pool.
"""

import _thread
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import IO

import orjson

from simlib.sweeps.job import Job, Outcome, advance

# -P, so that a stray file in the user's folder cannot stand in for a module.
_COMMAND = [sys.executable, "-P", "-c", "from simlib.sweeps.worker import serve; serve()"]


class Worker:
    def __init__(self) -> None:
        # Each worker has one core to itself, so Polars need not start a thread for every core.
        environment = os.environ | {"POLARS_MAX_THREADS": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._process = subprocess.Popen(
            _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )
        assert self._process.stdin and self._process.stdout
        self._jobs: IO[bytes] = self._process.stdin
        self._outcomes: IO[bytes] = self._process.stdout

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job) -> Outcome:
        with suppress(OSError, ValueError):
            self._jobs.write(orjson.dumps(job, option=orjson.OPT_APPEND_NEWLINE))
            self._jobs.flush()
            return Outcome(**orjson.loads(self._outcomes.readline()))
        return Outcome("interrupted", f"The process that ran it ended with status {self._process.wait()}.")

    def stop(self) -> None:
        """A run in progress is stored as interrupted."""
        with suppress(OSError):
            self._jobs.close()

    def close(self) -> None:
        self.stop()
        self._process.wait()
        self._outcomes.close()


def serve() -> None:
    """Run the jobs on standard input. Its end means that the sweep has stopped, or died."""
    jobs: SimpleQueue[Job | None] = SimpleQueue()
    outcomes, sys.stdout = sys.stdout.buffer, sys.stderr

    def listen() -> None:
        for line in sys.stdin.buffer:
            jobs.put(Job(**orjson.loads(line)))
        _thread.interrupt_main()
        jobs.put(None)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit it as ignored
    with suppress(KeyboardInterrupt, BrokenPipeError):
        threading.Thread(target=listen, daemon=True).start()
        while job := jobs.get():
            outcomes.write(orjson.dumps(advance(job), option=orjson.OPT_APPEND_NEWLINE))
            outcomes.flush()
    os._exit(0)  # every run is stored, and the interpreter's own shutdown is slow
