"""Running a sweep: whatever is not finished is started or resumed, under one progress display."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress

from simlib.core.errors import SimlibError
from simlib.core.money import spend_text
from simlib.runs.create import run_exists
from simlib.runs.notebook import REPORT, write_report
from simlib.runs.progress import Update
from simlib.runs.results import Run, warehouse
from simlib.store.folder import Folder
from simlib.sweeps.gate import SweepGate
from simlib.sweeps.job import Job, Outcome
from simlib.sweeps.local import Backend, LocalBackend, cores
from simlib.sweeps.plan import Plan, PlannedRun, store_planned
from simlib.sweeps.spending import StoredSpend

MAX_WORKERS = 1024
_GRACE_SECONDS = 10
_RECOUNT_SECONDS = 1


class Execution:
    def __init__(self, plan: Plan, outputs: Folder, update: Update) -> None:
        self._plan, self._outputs, self._update = plan, outputs, update
        self._gate = SweepGate(plan.sweep)
        self._spend = StoredSpend(outputs, (run.run_id for run in plan.runs if run.setting.params.models()))
        self._gate.meter.raise_to(self._spend.total())
        self._next_recount = time.monotonic() + _RECOUNT_SECONDS
        stored = warehouse(outputs).manifests(run.run_id for run in plan.runs)
        self.outcomes = {manifest.run_id: Outcome("finished") for manifest in stored if manifest.status == "finished"}

    def run(self, workers: int | None, scheduler: str | None, on_ready: Callable[[], None]) -> None:
        """`on_ready` is called once every check has passed, and before anything is spent."""
        if not (pending := [run for run in self._plan.runs if run.run_id not in self.outcomes]):
            on_ready()
            return
        self._check_starts(pending)
        with closing(self._backend(scheduler)) as backend:
            backend.prepare(pending)
            on_ready()
            with_models = [run for run in pending if run.setting.params.models()]
            scripted = [run for run in pending if not run.setting.params.models()]
            endpoints = {model.url for run in with_models for model in run.setting.params.models().values()}
            # More runs than can call at once would only leave more of them half done when the budget ends.
            waiting = workers or min(len(endpoints) * self._plan.sweep.calls_per_endpoint, MAX_WORKERS)
            lanes: list[Future[None]] = []
            try:
                lanes += self._start_lanes(backend, with_models, waiting)
                lanes += self._start_lanes(backend, scripted, backend.scripted_lanes(workers))
                while wait(lanes, 0.25).not_done:
                    self._recount()
                    self._show_progress()
                self._show_progress()
            except KeyboardInterrupt:
                self._gate.stopping.set()
                backend.stop_scripted()
                wait(lanes, _GRACE_SECONDS)  # calls in flight are paid for
                raise

    def write_notebooks(self) -> dict[str, str]:
        """Execute the study's notebook for each finished run that has none. Gives what went wrong, by run id."""
        runs = [Run(self._outputs, id) for id, outcome in self.outcomes.items() if outcome.status == "finished"]
        runs = [run for run in runs if not (run.folder / REPORT).exists()]
        problems = {}
        pool = ThreadPoolExecutor(cores())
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

    def _check_starts(self, pending: Sequence[PlannedRun]) -> None:
        """Once for each seed that has a run to store."""
        for run in {
            run.seed: run for run in pending if run.start and not run_exists(self._outputs, run.run_id)
        }.values():
            assert run.start
            run.start.check_is_going(run.params, run.recording)

    def _backend(self, scheduler: str | None) -> Backend:
        if scheduler is None:
            return LocalBackend(self._outputs, self._gate)
        from simlib.sweeps.cluster import Cluster

        return Cluster(scheduler, self._outputs, self._gate)

    def _start_lanes(self, backend: Backend, runs: Sequence[PlannedRun], count: int) -> list[Future[None]]:
        """Each gives a future to wait for, since Ctrl-C during `Thread.join` marks a running thread as ended."""
        queue = deque(runs)

        def work(ended: Future[None]) -> None:
            with ExitStack() as at_the_end, suppress(IndexError):
                at_the_end.callback(ended.set_result, None)
                while not self._gate.stopping.is_set():
                    run = queue.popleft()
                    params = run.params
                    values = params.model_dump(mode="json")
                    job = Job(str(self._outputs), run.run_id, values, bool(params.models()), params.sources)
                    self.outcomes[run.run_id] = Outcome("running")
                    try:
                        store_planned(self._outputs, run)
                        self.outcomes[run.run_id] = backend.run(job)
                    except Exception as error:
                        self.outcomes[run.run_id] = Outcome.of_error(error)

        lanes: list[Future[None]] = [Future() for _ in range(min(count, len(runs)))]
        for lane in lanes:
            threading.Thread(target=work, args=[lane], daemon=True).start()
        return lanes

    def _recount(self) -> None:
        if (started := time.monotonic()) >= self._next_recount:
            with suppress(OSError):  # the runs report a lost connection themselves
                self._spend.refresh()
            self._gate.meter.raise_to(self._spend.total())
            self._next_recount = started + max(_RECOUNT_SECONDS, 20 * (time.monotonic() - started))

    def _show_progress(self) -> None:
        counts = Counter(outcome.status for outcome in list(self.outcomes.values()))
        total, spend = len(self._plan.runs), self._gate.meter.spend
        parts = [f"{counts.pop('finished', 0)} of {total} runs finished"]
        parts += [f"{count} {status}" for status, count in sorted(counts.items())]
        parts += [spend_text(spend.tokens, spend.cost_usd)] if spend.tokens else []
        self._update(len(self.outcomes) - counts["running"], total, " | ".join(parts))
