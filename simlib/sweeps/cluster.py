"""Running a sweep on Dask. A task is one run, and a task that is tried again resumes from its journal."""

from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

from simlib.core.errors import InputError, SimlibError
from simlib.runs.checks import check_ready
from simlib.runs.create import run_exists
from simlib.runs.plugins import load_code
from simlib.store.folder import Folder
from simlib.sweeps.gate import SweepGate
from simlib.sweeps.job import Job, Outcome, advance
from simlib.sweeps.plan import PlannedRun

try:
    import distributed
except ImportError:
    raise InputError("A scheduler needs an extra: pip install '.[cluster]'") from None

from simlib.sweeps.remote_gate import GateServer, RemoteGate

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 60
_UPLOADS_AT_ONCE = 8


class Cluster:
    def __init__(self, address: str, outputs: Folder, gate: SweepGate) -> None:
        self._address, self._outputs = address, outputs
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"scheduler: cannot reach {address}: {error}") from None
        self._server = GateServer(self._client, gate)

    def prepare(self, runs: Sequence[PlannedRun]) -> None:
        """Runs are stored from here, since the data files are here. Keys are looked for on the workers alone."""
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"scheduler: no worker joined {self._address} in {_FIRST_WORKER_SECONDS} s.") from None
        jobs = [Job.of(run, self._outputs) for run in {run.setting: run for run in runs}.values()]
        self._on_every_worker(_check_settings, version("simlib"), jobs)
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
            list(pool.map(lambda run: run.store(self._outputs), runs))
        self._on_every_worker(_check_outputs, str(self._outputs), runs[0].run_id)

    def scripted_lanes(self, workers: int | None) -> int:
        # With some queued, a worker that joins late finds work.
        return workers or 2 * max(sum(self._client.nthreads().values()), 1)

    def run(self, job: Job) -> Outcome:
        try:
            outcome: Outcome = self._client.submit(_run_task, job, self._server.channel, pure=False).result()
        except distributed.KilledWorker as error:
            return Outcome("interrupted", f"Each of {error.allowed_failures + 1} workers died while it ran this run.")
        except (CancelledError, OSError):
            return Outcome("interrupted", f"The connection to {self._address} was lost.")
        return outcome

    def stop_scripted(self) -> None:
        """Dask cannot stop a task that has started, and these are free: they are left to finish."""

    def close(self) -> None:
        self._server.close()
        self._client.close()

    def _on_every_worker(self, check: Any, *arguments: object) -> None:
        # As tasks, since a slow call in a worker's own loop would stop its heartbeat.
        checks = {
            worker: self._client.submit(check, *arguments, workers=[worker], allow_other_workers=True, pure=False)
            for worker in self._client.nthreads()
        }
        for worker, future in checks.items():
            try:
                future.result()
            except (SimlibError, ImportError) as error:
                raise InputError(f"On the worker at {worker}: {error}") from None


def _check_settings(expected_version: str, jobs: list[Job]) -> None:
    if version("simlib") != expected_version:
        raise InputError(f"it has simlib {version('simlib')}, and this machine has {expected_version}.")
    for job in jobs:
        check_ready(params := job.params())
        load_code(params)


def _check_outputs(outputs: str, run_id: str) -> None:
    if not run_exists(Folder.outputs(outputs), run_id):
        raise InputError(f"it cannot see the runs in {outputs}. Use a shared disk, or --outputs s3://BUCKET/FOLDER.")


def _run_task(job: Job, channel: str) -> Outcome:
    if not job.calls_models:
        return advance(job)
    distributed.secede()  # it mostly waits, so it gives its thread up to another task
    return advance(job, RemoteGate(distributed.get_client(), channel, distributed.get_worker().address))
