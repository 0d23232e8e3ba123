"""Running a sweep: whatever is not finished is started or resumed, under one progress display."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import TYPE_CHECKING, TypeAlias

from loky import cpu_count

from simlib.core.errors import SimlibError
from simlib.core.money import spend_text
from simlib.runs.create import run_exists
from simlib.runs.progress import Update
from simlib.runs.reports import write_report
from simlib.runs.results import Run, warehouse
from simlib.store.folder import Folder
from simlib.store.manifest import REPORT
from simlib.sweeps.gate import SweepGate
from simlib.sweeps.job import Job, Outcome
from simlib.sweeps.local import ThisMachine
from simlib.sweeps.plan import Plan, PlannedRun
from simlib.sweeps.spending import StoredSpend

if TYPE_CHECKING:
    from simlib.sweeps.cluster import Cluster

Backend: TypeAlias = "ThisMachine | Cluster"

MAX_WORKERS = 1024
_GRACE_SECONDS = 10


class Execution:
    def __init__(self, plan: Plan, outputs: Folder, update: Update) -> None:
        self._plan, self._outputs, self._update = plan, outputs, update
        self._gate = SweepGate(plan.sweep)
        self._spend = StoredSpend(outputs, (run.run_id for run in plan.paid_runs), self._gate.meter)
        stored = warehouse(outputs).manifests(run.run_id for run in plan.runs)
        self.outcomes = {manifest.run_id: Outcome("finished") for manifest in stored if manifest.status == "finished"}

    def run(self, workers: int | None, scheduler: str | None, on_ready: Callable[[], None]) -> None:
        """`on_ready` is called once every check has passed, and before anything is spent."""
        if not (pending := [run for run in self._plan.runs if run.run_id not in self.outcomes]):
            on_ready()
            return
        if start := self._plan.start:  # once for each seed that has a run to store
            for run in {run.seed: run for run in pending if not run_exists(self._outputs, run.run_id)}.values():
                start.check_is_going(run.params, run.recording)
        with closing(self._backend(scheduler)) as backend:
            backend.prepare(pending)
            on_ready()
            paid = [run for run in pending if run.setting.is_paid]
            scripted = [run for run in pending if not run.setting.is_paid]
            endpoints = {model.url for run in paid for model in run.setting.params.models().values()}
            # More runs than can call at once would only leave more of them half done when the budget ends.
            waiting = workers or min(len(endpoints) * self._plan.sweep.calls_per_endpoint, MAX_WORKERS)
            batches = []
            try:
                for runs, at_once in ((paid, waiting), (scripted, backend.scripted_lanes(workers))):
                    if runs:
                        # Unlike an executor's, this pool's threads do not keep a stopped command from exiting.
                        with closing(ThreadPool(min(at_once, len(runs)))) as pool:
                            batches.append(pool.map_async(partial(self._advance, backend), runs, chunksize=1))
                for batch in batches:
                    while not batch.ready():
                        batch.wait(0.25)
                        self._spend.refresh()
                        self._show_progress()
            except KeyboardInterrupt:
                self._gate.stopping.set()
                backend.stop_scripted()
                deadline = time.monotonic() + _GRACE_SECONDS  # calls in flight are paid for
                for batch in batches:
                    batch.wait(deadline - time.monotonic())
                raise

    def write_notebooks(self) -> dict[str, str]:
        """Execute the study's notebook for each finished run that has none. Gives what went wrong, by run id."""
        runs = [Run(self._outputs, id) for id, outcome in self.outcomes.items() if outcome.status == "finished"]
        runs = [run for run in runs if not (run.folder / REPORT).exists()]
        problems = {}
        pool = ThreadPoolExecutor(cpu_count())
        try:
            for done, (run, job) in enumerate([(run, pool.submit(write_report, run)) for run in runs]):
                self._update(done, len(runs), f"{done} of {len(runs)} notebooks")
                try:
                    job.result()
                except SimlibError as error:
                    problems[run.run_id] = str(error)
        finally:
            pool.shutdown(cancel_futures=True)
        return problems

    def _backend(self, scheduler: str | None) -> Backend:
        if scheduler is None:
            return ThisMachine(self._outputs, self._gate)
        from simlib.sweeps.cluster import Cluster

        return Cluster(scheduler, self._outputs, self._gate)

    def _advance(self, backend: Backend, run: PlannedRun) -> None:
        """Its failure is an outcome, so that it stops no other run."""
        if not self._gate.stopping.is_set():
            self.outcomes[run.run_id] = Outcome("running")
            try:
                run.store(self._outputs)
                self.outcomes[run.run_id] = backend.run(Job.of(run, self._outputs))
            except BaseException as error:  # a plug-in may even call sys.exit
                self.outcomes[run.run_id] = Outcome.of_error(error)

    def _show_progress(self) -> None:
        counts = Counter(outcome.status for outcome in list(self.outcomes.values()))
        total, spend = len(self._plan.runs), self._gate.meter.spend
        parts = [f"{counts.pop('finished', 0)} of {total} runs finished"]
        parts += [f"{count} {status}" for status, count in sorted(counts.items())]
        parts += [spend_text(spend.tokens, spend.cost_usd)] if spend.tokens else []
        self._update(len(self.outcomes) - counts["running"], total, " | ".join(parts))
