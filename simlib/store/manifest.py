"""run.json: what a run is and how far it has got. It is the run's row in the `runs` table."""

from datetime import UTC, datetime
from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field, ValidationError

from simlib.errors import DamagedRun
from simlib.store.folder import Folder

FORMAT_VERSION = 1
MANIFEST = "run.json"

Status = Literal["running", "finished", "paused", "interrupted", "failed"]


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    run_id: str
    study: str
    model: str
    """The model's name, or a label for a scripted player or a person."""
    scripted: bool
    seed: int
    status: Status = "paused"
    end_reason: str | None = "not_started"
    detail: str | None = None
    day: int = 0
    """The last complete day."""
    days: int
    score: float | None = None
    score_name: str
    total_tokens: int = 0
    cost_usd: float | None = 0.0
    parent_run_id: str | None = None
    fork_day: int | None = None
    rules_version: int
    rules_digest: str
    simlib_version: str
    params: dict[str, Any]
    created_at: datetime = Field(default_factory=now)
    updated_at: datetime = Field(default_factory=now)
    heartbeat_at: datetime = Field(default_factory=now)
    row_counts: dict[str, int] = Field(default_factory=dict)
    """The tables that were written as Parquet when the run finished."""

    @classmethod
    def read(cls, run: Folder) -> "Manifest":
        try:
            values = orjson.loads((run / MANIFEST).read())
            if values["format_version"] > FORMAT_VERSION:
                raise DamagedRun(f"{run.name} was stored by a newer simlib, in format {values['format_version']}.")
            # The folder names the run, so a copy or a renamed folder stays apart from the original.
            return cls.model_validate(values | {"run_id": run.name})
        except (OSError, orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
            raise DamagedRun(f"{run.name}: {MANIFEST} cannot be read ({type(error).__name__}).") from None

    def write(self, run: Folder) -> None:
        (run / MANIFEST).write(self.model_dump_json(indent=1).encode())
