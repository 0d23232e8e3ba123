"""Taking one run of a sweep as far as it will go, in whichever thread, process or machine."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from simlib.core.errors import InputError, Paused, RunBusy, failure_text
from simlib.core.loading import Source
from simlib.models.meter import Gate
from simlib.runs.identity import changes_to_resume
from simlib.runs.params import load_params
from simlib.runs.repair import read_or_rebuild
from simlib.runs.runner import drive
from simlib.store.folder import Folder
from simlib.store.ownership import LEASE_SECONDS, UPLOAD_SECONDS


@dataclass(frozen=True)
class Job:
    """All that travels to a worker. It holds the names of variables, never a key."""

    outputs: str
    run_id: str
    params: dict[str, Any]
    calls_models: bool
    code: Mapping[str, Source]
    """The plug-ins' source, since a worker may lack their files."""


@dataclass(frozen=True)
class Outcome:
    status: str
    detail: str | None = None

    @classmethod
    def of_error(cls, error: BaseException) -> "Outcome":
        if isinstance(error, Paused | InputError):  # neither is a bug, and the run can go on once it is put right
            return cls("running" if isinstance(error, RunBusy) else "paused", str(error))
        return cls("failed", failure_text(error))


def advance(job: Job, gate: Gate | None = None) -> Outcome:
    """Start or resume the stored run. Its failure is an outcome, so that it stops no other."""
    try:
        outputs, params = Folder.outputs(job.outputs), load_params(job.params, code=job.code)
        run = outputs / job.run_id
        # In object storage, the lease of a worker that has died takes this long to run out.
        deadline = time.monotonic() + (0 if run.is_local else LEASE_SECONDS + UPLOAD_SECONDS)
        while True:
            stored = read_or_rebuild(run)
            if stored.status == "finished":
                return Outcome("finished")
            try:
                manifest = drive(run, changes_to_resume(stored, params), gate, named=params)
                return Outcome(manifest.status, manifest.detail)
            except RunBusy:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)
    except Exception as error:
        return Outcome.of_error(error)
