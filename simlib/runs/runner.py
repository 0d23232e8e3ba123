"""Owning a run and driving it until it ends or has to pause."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from simlib.agents.players import AwaitingMove
from simlib.core.errors import InputError, Paused, failure_text
from simlib.environments.params import RunParams
from simlib.models.meter import Gate
from simlib.runs.checks import check_ready, check_stored_keys, diverged
from simlib.runs.engine import Engine, replay_journal
from simlib.runs.identity import description
from simlib.runs.plugins import described, load_code, remember_code
from simlib.runs.repair import read_or_rebuild, spend_in_journal
from simlib.runs.scaffold import ScaffoldGame
from simlib.runs.stored import require_known_study, resume_params
from simlib.store.folder import Folder
from simlib.store.frames import write_parquet
from simlib.store.journal import Recording, encode
from simlib.store.manifest import REPORT, Manifest, Status
from simlib.store.ownership import refuse_if_owned
from simlib.store.segments import last_attempt
from simlib.store.tables import CORE_TABLES
from simlib.store.writer import Writer

OnProgress = Callable[[Manifest], None]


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
        self.folder, self.manifest, recording = run, Manifest.read(run), Recording.read(run)
        from_day = max(recording.settings)
        params = resume_params(self.manifest, recording, changes or {}, named)
        recording.settings[from_day] = params.model_dump(mode="json")
        if recording.rows and (found := replay_journal(recording, params)[1]):
            raise diverged(run, found)
        check_stored_keys(params, changes or {}, named)
        check_ready(params)
        self.code = load_code(params)
        remember_code(params)

        self._on_progress = on_progress
        self._writer = Writer(run, self.manifest, attempt, recording.offsets)
        self._record_changes(recording, params, bool(changes))
        self._count_lost_replies(recording)
        with suppress(OSError):  # a report, if there is one, is about to be out of date
            run.fs.mv((run / REPORT).path, (run / f"report-to-day-{self.manifest.day}.ipynb").path)
        self.engine = Engine(recording, params, self.code, self._writer, gate)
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
            how = f"simlib.play(run_id='{self.manifest.run_id}')"
            self._set("paused", "awaiting_move", f"It waits for a move. From Python: {how}")
        elif isinstance(cause, InputError):  # something that this machine lacks, such as the embedding model
            self._set("paused", "not_ready", str(cause))
        elif isinstance(cause, Exception):
            self._set("failed", "error", failure_text(cause))
            cause.add_note(f"Once this is mended, go on with: simlib resume {self.manifest.run_id}")
        else:
            self._set("interrupted", "interrupted", "The run was stopped.")
        with suppress(Paused):  # with no room to say so, the run shows as interrupted
            self._writer.close()
        self.engine.gateway.close()

    def _record_changes(self, recording: Recording, params: RunParams, has_new_settings: bool) -> None:
        plugins = described(params, recording.plugins)
        for slot, now in plugins.items():
            if (old := recording.plugins.get(slot, {}).get("digest")) != now["digest"]:
                change = {"slot": slot, "path": now["path"], "old_digest": old, "new_digest": now["digest"]}
                self._writer.append(encode({"failure": "plugin_changes", "day": recording.last_day, **change}))
        if has_new_settings or plugins != recording.plugins:
            recording.plugins, from_day = plugins, max(recording.settings)
            # A mended study has reproduced the stored days, so the whole run is under its rules.
            vars(self.manifest).update(description(params, recording))
            self._writer.append(encode({"settings": self.manifest.params, "from_day": from_day, "plugins": plugins}))

    def _count_lost_replies(self, recording: Recording) -> None:
        """A power cut can take the journal's end and leave run.json. What was paid for it still counts."""
        manifest, kept = self.manifest, spend_in_journal(self.folder, recording)
        if (tokens := manifest.total_tokens - kept.tokens) > 0:
            message = f"The end of the journal was lost, so the calls from day {recording.last_day} on are made again."
            warnings.warn(f"{manifest.run_id}: {message}", stacklevel=2)
            cost = None if manifest.cost_usd is None else max(manifest.cost_usd - kept.known_cost, 0)
            row = {"failure": "failed_attempts", "day": recording.last_day, "model": manifest.model, "message": message}
            recording.failures.append(row | {"cause": "lost", "presumed_tokens": tokens, "presumed_cost_usd": cost})
            self._writer.append(encode(recording.failures[-1]))

    def _finish(self) -> None:
        self._refresh()
        self._writer.sync()
        study = self.engine.params.definition
        try:
            self.manifest.row_counts = write_parquet(self.folder, (*CORE_TABLES, *study.tables), study.graders)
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
                vars(manifest).update(engine.figures, serving=engine.gateway.serving_note())
            manifest.detail = engine.gateway.trouble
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
    require_known_study(manifest)
    if manifest.status == "finished":
        if changes:
            raise InputError(f"{run.name} has finished. To go on with other settings: simlib fork {run.name} --day N")
        return manifest
    opened = OpenRun(run, changes, gate, on_progress, named)
    with suppress(Paused):
        waiting = None
        try:
            opened.advance()
        except AwaitingMove as awaited:
            waiting = awaited
        if waiting and (scaffold := opened.engine.params.scaffold):
            ScaffoldGame(opened).play(opened.code[scaffold])
        elif waiting:
            opened.close(waiting)
    return opened.manifest
