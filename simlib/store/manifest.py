"""run.json: what a run is and how far it has got. It is the run's row in the `runs` table."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from simlib.core.errors import DamagedRun, UnreadableManifest
from simlib.core.money import ScoreFormat
from simlib.store.folder import Folder
from simlib.store.tables import NAME

FORMAT_VERSION = 2
MANIFEST, REPORT = "run.json", "report.ipynb"
THEN = ", then "

Status = Literal["running", "finished", "paused", "interrupted", "failed"]


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


Name = Annotated[str, Field(pattern=f"^{NAME}$")]
ColumnType = Literal["str", "int", "float", "bool", "datetime"]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Moment = Annotated[datetime, AfterValidator(lambda at: at.astimezone(UTC).replace(tzinfo=None) if at.tzinfo else at)]


class Manifest(BaseModel):
    format_version: Count = FORMAT_VERSION
    run_id: str
    study: str
    model: str
    """The model's name, or a label for a scripted player or a person. If the player changed, each in turn."""
    scripted: bool
    seed: Count
    status: Status = "paused"
    end_reason: str | None = "not_started"
    detail: str | None = None
    day: Count = 0
    """The last complete day."""
    days: Count
    score: float | None = None
    start_score: float | None = None
    score_name: str
    score_format: ScoreFormat
    total_tokens: Count = 0
    cost_usd: float | None = 0.0
    parent_run_id: str | None = None
    fork_day: Count | None = None
    starts: list[tuple[Count, str]] = Field(default_factory=list)
    """For each time that a sweep's player took over: the last day before, and a digest of the days up to it."""
    rules_version: Count
    rules_digest: str
    simlib_version: str
    params: dict[str, Any]
    created_at: Moment = Field(default_factory=now)
    updated_at: Moment = Field(default_factory=now)
    heartbeat_at: Moment = Field(default_factory=now)
    wording_digest: str | None = None
    files_digest: str | None = None
    plugins: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By slot: the import path, and the digest of its source."""
    tables: dict[Name, dict[Name, ColumnType]] = Field(default_factory=dict)
    """The columns of a plug-in study's tables, so that they can be read without it."""
    serving: str | None = None
    """What a reader of the score should know about the endpoints."""
    last_segment: str | None = None
    """The journal's newest file, so that its loss is noticed."""
    row_counts: dict[str, int] = Field(default_factory=dict)
    """The tables that were written as Parquet when the run finished."""

    @property
    def present_players(self) -> list[str]:
        return self.model.rpartition(THEN)[2].split(" + ")

    @classmethod
    def read(cls, run: Folder) -> "Manifest":
        try:
            values = orjson.loads((run / MANIFEST).read())
            if values["format_version"] > FORMAT_VERSION:
                raise DamagedRun(f"{run.name} was stored by a newer simlib, in format {values['format_version']}.")
            # The folder names the run, so a copy or a renamed folder stays apart from the original.
            orjson.dumps(values["params"])  # too deep a nest is refused here, and not when all runs are listed
            if values["format_version"] == 1:
                values["score_format"] = "percent" if values["score_name"].endswith("rate") else "dollars"
            return cls.model_validate(values | {"run_id": run.name})
        except (
            FileNotFoundError,
            orjson.JSONDecodeError,
            ValidationError,
            KeyError,
            TypeError,
            AttributeError,
            OverflowError,
        ) as error:
            problem = f"{run.name}: {MANIFEST} cannot be read ({type(error).__name__})."
            raise UnreadableManifest(run.name, problem) from None
        except OSError as error:
            raise DamagedRun(f"{run.name}: {MANIFEST} cannot be read ({error.strerror or error}).") from None

    def write(self, run: Folder) -> None:
        (run / MANIFEST).write(self.model_dump_json(indent=1).encode())
