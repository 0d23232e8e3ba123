"""Taking one run of a sweep as far as it will go, in whichever thread, process or machine."""

import time
from dataclasses import dataclass
from typing import Any

from simlib.creation import create_run, run_exists
from simlib.errors import InputError, Paused, RunBusy
from simlib.identity import changes_to_resume
from simlib.models.meter import Gate
from simlib.params import load_params
from simlib.repair import read_or_rebuild
from simlib.runner import drive
from simlib.store.folder import Folder
from simlib.store.ownership import LEASE_SECONDS, UPLOAD_SECONDS


@dataclass(frozen=True)
class Job:
    """All that travels to a worker. It holds the names of variables, never a key."""

    outputs: str
    run_id: str
    params: dict[str, Any]
    calls_models: bool


@dataclass(frozen=True)
class Outcome:
    status: str
    detail: str | None = None

    @classmethod
    def of_error(cls, error: BaseException) -> "Outcome":
        if isinstance(error, Paused | InputError):  # neither is a bug, and the run can go on once it is put right
            return cls("running" if isinstance(error, RunBusy) else "paused", str(error))
        return cls("failed", f"{type(error).__name__}: {error}"[:2000])


def advance(job: Job, gate: Gate | None = None) -> Outcome:
    """Start or resume the run. Its failure is an outcome, so that it stops no other."""
    try:
        outputs, params = Folder.outputs(job.outputs), load_params(job.params)
        run = outputs / job.run_id
        if not run_exists(outputs, job.run_id):
            create_run(outputs, params, job.run_id)
        # In object storage, the lease of a worker that has died takes this long to run out.
        deadline = time.monotonic() + (0 if run.is_local else LEASE_SECONDS + UPLOAD_SECONDS)
        while True:
            stored = read_or_rebuild(run)
            if stored.status == "finished":
                return Outcome("finished")
            try:
                manifest = drive(run, changes_to_resume(stored.params, params), gate, named=params)
                return Outcome(manifest.status, manifest.detail)
            except RunBusy:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)
    except Exception as error:
        return Outcome.of_error(error)
