"""One judge's record of one run: what it has read and paid, and what is left."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import orjson

from simlib.models.meter import Charge
from simlib.runs.create import writing_to
from simlib.runs.judge.pieces import pieces
from simlib.runs.judge.questionnaire import Questionnaire
from simlib.runs.results import Run
from simlib.runs.transcripts import read_transcripts, require_agent
from simlib.store import segments
from simlib.store.journal import Journal, Recording, encode, table_of
from simlib.store.judged import JUDGES
from simlib.store.manifest import MANIFEST, Manifest
from simlib.store.ownership import refuse_if_owned
from simlib.store.writer import Writer


class Casebook:
    """It is stored and owned as a run is, so that a reply is on record before it is used, and two cannot write."""

    def __init__(self, run: Run, questionnaire: Questionnaire) -> None:
        self.run, self._settings = run, questionnaire.settings
        self._folder = run.folder / JUDGES / questionnaire.judge_id
        # Counted before the journal is read: a judge that comes in between takes this number, and we are refused.
        self._attempt = segments.last_attempt(self._folder) + 1
        self._recording = Recording.read(self._folder) if segments.segment(self._folder, 0, 1).exists() else Recording()
        transcripts, judged = read_transcripts(run), self._judged()
        for agent in self._settings.agents or ():
            require_agent(run, transcripts, agent)
        agents = dict.fromkeys(self._settings.agents or transcripts)
        self.left = [piece for agent in agents for piece in pieces(transcripts[agent], judged[agent], self._settings)]

    def charges(self) -> list[Charge]:
        bills = [entry["value"]["bill"] for entry in self._recording.inputs.values()]
        return [Charge.of(row) for row in (*bills, *self._recording.failures)]

    @contextmanager
    def opened(self) -> Iterator[Journal]:
        with writing_to(self.run.folder):
            manifest = self._manifest()
        writer = Writer(self._folder, manifest, self._attempt, self._recording.offsets)
        try:
            manifest.status = "running"
            writer.start(lambda: None)
            yield Journal(self._recording, writer)
        finally:
            manifest.status = "paused"  # which ends the lease in a bucket
            writer.close()

    def _judged(self) -> dict[str, set[int]]:
        """By agent, the messages of the pieces for which every question has its row."""
        rows = (orjson.loads(row) for row in self._recording.rows if table_of(row) == "judge_answers")
        answered = Counter((row["agent_id"], row["first_seq"], row["last_seq"]) for row in rows)
        judged: dict[str, set[int]] = defaultdict(set)
        for (agent, first, last), count in answered.items():
            if count >= len(self._settings.questions):
                judged[agent].update(range(first, last + 1))
        return judged

    def _manifest(self) -> Manifest:
        if (self._folder / MANIFEST).exists():
            refuse_if_owned(self._folder)
            return Manifest.read(self._folder)
        settings, release = self._settings.model_dump(mode="json"), version("simlib")
        if not self._recording.settings:
            start = encode({"settings": settings, "from_day": 1, "simlib_version": release})
            segments.segment(self._folder, 0, 1).write(start)
            self._recording = Recording.read(self._folder)
        of_the_run = {"study", "seed", "days", "score_name", "score_format", "rules_version", "rules_digest"}
        manifest = Manifest(
            **self.run.manifest.model_dump(include=of_the_run),
            run_id=self._folder.name,
            model=self._settings.model.shown_name,
            scripted=False,
            end_reason=None,
            simlib_version=release,
            params=settings,
        )
        manifest.write(self._folder)
        return manifest
