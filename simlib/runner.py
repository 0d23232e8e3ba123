"""Owning a run and driving it until it ends or has to pause."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from simlib.agents.players import AwaitingMove
from simlib.creation import changed_keys, check_ready, check_stored_keys, diverged, require_todays_rules
from simlib.engine import Engine, rehearse
from simlib.environments.study import RunParams
from simlib.errors import InputError, Paused
from simlib.layers import flattened
from simlib.models.meter import Gate, Spend
from simlib.models.settings import CONNECTION_FIELDS
from simlib.params import load_params
from simlib.repair import read_or_rebuild, spend_in_journal
from simlib.store.folder import Folder
from simlib.store.frames import write_parquet
from simlib.store.journal import Recording, encode
from simlib.store.manifest import Manifest, Status
from simlib.store.ownership import refuse_if_owned
from simlib.store.segments import last_attempt
from simlib.store.writer import Writer
from simlib.studies import TABLES, study_of

OnProgress = Callable[[Manifest], None]

_UNTYPED_PURPOSES = ("turn", "chat", "summary", "supplier_reply")


class OpenRun:
    """A run that this process owns. Opening it proves first that the journal replays."""

    def __init__(
        self,
        run: Folder,
        changes: Mapping[str, Any] | None = None,
        gate: Gate | None = None,
        on_progress: OnProgress | None = None,
        named: RunParams | None = None,
    ) -> None:
        """`named` are params that the user has just given, whose addresses and keys need no other proof."""
        # Counted before the journal is read: an owner that comes in between takes this number, and we are refused.
        attempt = last_attempt(run) + 1
        refuse_if_owned(run)
        self.manifest = Manifest.read(run)
        require_todays_rules(self.manifest)
        recording = Recording.read(run)
        from_day = max(recording.settings)
        params = _resume_params(run, recording, changes or {})
        recording.settings[from_day] = params.model_dump(mode="json")
        if recording.rows and (found := rehearse(recording)[1]):
            raise diverged(run, found)
        check_stored_keys(params, changes or {}, named)
        check_ready(params)

        self._on_progress = on_progress
        self._writer = Writer(run, self.manifest, attempt, recording.offsets)
        if changes:
            self.manifest.params = recording.settings[from_day]
            self._writer.append(encode({"settings": self.manifest.params, "from_day": from_day}))
        self._count_lost_replies(run, recording)
        self.engine = Engine(recording, self._writer, gate)
        self._set("running", None, None)
        try:
            self._writer.start(self._refresh)
        except Paused as pause:
            self.close(pause)
            raise

    def advance(self) -> None:
        """Play until the run ends, and close it. Only AwaitingMove leaves it open."""
        try:
            while self.engine.play_day():
                self._writer.flush()
                if self.engine.journal.caught_up and self.engine.days_done < self.engine.params.days:
                    self.engine.meter.check_time()
            self._finish()
        except AwaitingMove:
            raise
        except BaseException as error:
            self.close(error)
            raise

    def close(self, cause: BaseException) -> None:
        """Store why the run stopped, and give it up."""
        if self.manifest.status != "running":
            return
        self.engine.gateway.stopping.set()
        self._refresh()
        if isinstance(cause, Paused):
            self._set("interrupted" if cause.reason == "interrupted" else "paused", cause.reason, str(cause))
        elif isinstance(cause, AwaitingMove):
            self._set(
                "paused",
                "awaiting_move",
                f"It waits for a move. From Python: simlib.play(run_id='{self.manifest.run_id}')",
            )
        elif isinstance(cause, InputError):  # something that this machine lacks, such as the embedding model
            self._set("paused", "not_ready", str(cause))
        elif isinstance(cause, Exception):
            self._set("failed", "error", f"{type(cause).__name__}: {cause}"[:2000])
        else:
            self._set("interrupted", "interrupted", "The run was stopped.")
        with suppress(Paused):  # with no room to say so, the run shows as interrupted
            self._writer.close()
        self.engine.gateway.close()

    def _count_lost_replies(self, run: Folder, recording: Recording) -> None:
        """A power cut can take the journal's end and leave run.json. What was paid for it still counts."""
        manifest, kept = self.manifest, spend_in_journal(run) if self.manifest.total_tokens else Spend()
        if (tokens := manifest.total_tokens - kept.tokens) > 0:
            message = f"The end of the journal was lost, so the calls from day {recording.last_day} on are made again."
            warnings.warn(f"{run.name}: {message}", stacklevel=2)
            cost = None if manifest.cost_usd is None else max(manifest.cost_usd - kept.known_cost, 0)
            row = {"failure": "failed_attempts", "day": recording.last_day, "model": manifest.model, "message": message}
            recording.failures.append(row | {"cause": "lost", "presumed_tokens": tokens, "presumed_cost_usd": cost})
            self._writer.append(encode(recording.failures[-1]))

    def _finish(self) -> None:
        self._refresh()
        self._writer.sync()
        try:
            self.manifest.row_counts = write_parquet(self._writer.run, TABLES)
        except OSError as error:
            raise Paused("storage", f"Cannot write to {self._writer.run}: {error}.") from None
        self._set("finished", self.engine.end_reason, None)
        try:
            self._writer.close()
        except Paused as pause:
            self._set("paused", pause.reason, str(pause))
            raise
        finally:
            self.engine.gateway.close()

    def _set(self, status: Status, end_reason: str | None, detail: str | None) -> None:
        with self._writer.lock:
            self.manifest.status, self.manifest.end_reason, self.manifest.detail = status, end_reason, detail

    def _refresh(self) -> None:
        manifest, engine = self.manifest, self.engine
        with self._writer.lock:
            if manifest.status != "running":
                return
            if engine.journal.caught_up:  # until then the stored figures are the later ones
                manifest.day, manifest.score = engine.days_done, engine.score
                manifest.total_tokens, manifest.cost_usd = engine.meter.spend.tokens, engine.meter.spend.cost_usd
                manifest.serving = engine.gateway.serving_note()
            manifest.detail = engine.gateway.traffic.trouble
        if self._on_progress:
            self._on_progress(manifest)


def drive(
    run: Folder,
    changes: Mapping[str, Any] | None = None,
    gate: Gate | None = None,
    on_progress: OnProgress | None = None,
    named: RunParams | None = None,
) -> Manifest:
    """Start or continue a stored run. A pause is a result, not an error."""
    manifest = read_or_rebuild(run)
    study_of(manifest)
    if manifest.status == "finished":
        if changes:
            raise InputError(f"{run.name} has finished. To go on with other settings: simlib fork {run.name} --day N")
        return manifest
    opened = OpenRun(run, changes, gate, on_progress, named)
    try:
        opened.advance()
    except AwaitingMove as waiting:
        opened.close(waiting)
    except Paused:
        pass
    return opened.manifest


def _resume_params(run: Folder, recording: Recording, changes: Mapping[str, Any]) -> RunParams:
    stored = recording.settings[max(recording.settings)]
    before, after = load_params(stored), load_params(stored, changes)
    bills = [(key[1], entry["value"]["bill"]) for key, entry in recording.inputs.items() if "bill" in entry["value"]]
    has_replied = {bill["model"] for _, bill in bills}
    has_answered = {bill["model"] for purpose, bill in bills if purpose not in _UNTYPED_PURPOSES}
    values, manifest = dict(flattened(stored)), Manifest.read(run)
    for key in changed_keys(before, after):
        section, _, field = key.partition("model.")
        is_connection = field.partition(".")[0] in CONNECTION_FIELDS
        # An endpoint that refuses a setting does so before it has answered anything that the setting bears on.
        depends_on_it = has_answered if field == "structured_mode" else has_replied
        is_unused = field not in ("", "name") and values.get(f"{section}model.name") not in {None, *depends_on_it}
        is_the_obstacle = manifest.end_reason == "output_cap" and field in ("max_tokens", "max_completion_tokens")
        if not (key.startswith("limits.") or key == "concurrency" or is_connection or is_unused or is_the_obstacle):
            raise InputError(
                f"A resume may change only limits and connection settings, not {key}. To go on with other settings: "
                f"simlib fork {run.name} --day {manifest.day} --set {key}=..."
            )
    return after
