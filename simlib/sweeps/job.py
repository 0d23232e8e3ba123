"""Taking one run of a sweep as far as it will go, in whichever thread, process or machine."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from simlib.core.errors import InputError, Paused, RunBusy, failure_text
from simlib.core.loading import Source
from simlib.environments.params import RunParams
from simlib.models.meter import Gate
from simlib.runs.identity import changes_to_resume
from simlib.runs.params import load_params
from simlib.runs.repair import read_or_rebuild
from simlib.runs.runner import drive
from simlib.store.folder import Folder
from simlib.store.ownership import LEASE_SECONDS, UPLOAD_SECONDS
from simlib.sweeps.plan import PlannedRun


@dataclass(frozen=True)
class Job:
    """All that travels to a worker. It holds the names of variables, never a key."""

    outputs: str
    run_id: str
    values: dict[str, Any]
    calls_models: bool
    code: Mapping[str, Source]
    """The plug-ins' source, since a worker may lack their files."""

    @classmethod
    def of(cls, run: PlannedRun, outputs: Folder) -> "Job":
        values = run.params.model_dump(mode="json")
        return cls(str(outputs), run.run_id, values, run.setting.is_paid, run.params.sources)

    def params(self) -> RunParams:
        return load_params(self.values, code=self.code)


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
    """Start or resume the stored run. A failure comes back as text, since an exception may not survive the journey."""
    try:
        run, params = Folder.outputs(job.outputs) / job.run_id, job.params()
        # In object storage, the lease of a worker that has died takes this long to run out.
        deadline = time.monotonic() + (0 if run.is_local else LEASE_SECONDS + UPLOAD_SECONDS)
        while (manifest := read_or_rebuild(run)).status != "finished":
            try:
                manifest = drive(run, changes_to_resume(manifest, params), gate, named=params)
                break
            except RunBusy:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)
        return Outcome(manifest.status, manifest.detail)
    except Exception as error:
        return Outcome.of_error(error)
