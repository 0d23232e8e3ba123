"""Running a sweep on this machine: model runs wait in threads, and scripted runs compute in processes."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue

from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count
from loky.process_executor import ShutdownExecutorError

from simlib.runs.checks import check_ready
from simlib.store.folder import Folder
from simlib.sweeps.gate import SweepGate
from simlib.sweeps.job import Job, Outcome, advance
from simlib.sweeps.plan import PlannedRun


class ThisMachine:
    def __init__(self, outputs: Folder, gate: SweepGate) -> None:
        self._outputs, self._gate = outputs, gate
        # A pool for each process, since the death of one process breaks its whole pool.
        self._pools: list[ProcessPoolExecutor] = []
        self._idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()

    def prepare(self, runs: Sequence[PlannedRun]) -> None:
        """Raise an InputError unless these runs can be made here."""
        for setting in dict.fromkeys(run.setting for run in runs):
            check_ready(setting.params)
        # An outputs folder that cannot be written is then one error, not one for each run.
        runs[0].store(self._outputs)

    def scripted_lanes(self, workers: int | None) -> int:
        cores: int = cpu_count()
        return min(workers or cores, cores)

    def run(self, job: Job) -> Outcome:
        """Called from many threads."""
        if job.calls_models:
            return advance(job, self._gate)
        try:
            pool = self._idle.get_nowait()
        except Empty:
            # Each process has one core to itself, so Polars need not start a thread for every core.
            pool = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env={"POLARS_MAX_THREADS": "1"})
            self._pools.append(pool)
        try:
            outcome: Outcome = pool.submit(advance, job).result()
        except (BrokenProcessPool, ShutdownExecutorError):
            return Outcome("interrupted", "The process that ran it was stopped.")
        self._idle.put(pool)
        return outcome

    def stop_scripted(self) -> None:
        """Model runs stop at the gate, which these never pass. They show as interrupted, and can be resumed."""
        while self._pools:
            self._pools.pop().shutdown(kill_workers=True)

    close = stop_scripted


def _follow(parent: int) -> None:
    """In a new process: leave Ctrl-C to the sweep, and do not outlive it."""

    def wait_and_exit() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_and_exit, daemon=True).start()
