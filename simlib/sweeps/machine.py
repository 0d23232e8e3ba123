"""Running a sweep on this machine: model runs wait in threads, and scripted runs compute in processes."""

import os
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Protocol

from simlib.creation import check_ready, create_run, run_exists
from simlib.store.folder import Folder
from simlib.sweeps.gate import SweepGate
from simlib.sweeps.job import Job, Outcome, advance
from simlib.sweeps.plan import PlannedRun
from simlib.sweeps.worker import Worker


class Backend(Protocol):
    def prepare(self, runs: Sequence[PlannedRun]) -> None:
        """Raise an InputError unless these runs can be made here."""

    def scripted_lanes(self, workers: int | None) -> int:
        """How many scripted runs to have going at once."""

    def run(self, job: Job) -> Outcome:
        """Called from many threads."""

    def stop_scripted(self) -> None:
        """Model runs stop at the gate, which scripted runs never pass."""

    def close(self) -> None: ...


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Machine:
    def __init__(self, outputs: Folder, gate: SweepGate) -> None:
        self._outputs, self._gate = outputs, gate
        self._workers: list[Worker] = []
        self._idle: SimpleQueue[Worker] = SimpleQueue()

    def prepare(self, runs: Sequence[PlannedRun]) -> None:
        for setting in dict.fromkeys(run.setting for run in runs):
            check_ready(setting.params)
        # An outputs folder that cannot be written is then one error, not one for each run.
        if not run_exists(self._outputs, runs[0].run_id):
            create_run(self._outputs, runs[0].params, runs[0].run_id)

    def scripted_lanes(self, workers: int | None) -> int:
        return min(workers or cores(), cores())

    def run(self, job: Job) -> Outcome:
        if job.calls_models:
            return advance(job, self._gate)
        try:
            worker = self._idle.get_nowait()
        except Empty:
            self._workers.append(worker := Worker())
        outcome = worker.run(job)
        if worker.is_alive:
            self._idle.put(worker)
        return outcome

    def stop_scripted(self) -> None:
        for worker in self._workers:
            worker.stop()

    def close(self) -> None:
        self.stop_scripted()
        for worker in self._workers:
            worker.close()
