"""Steps a study day by day over a journal. A new run, a resume, an audit and a fork all go through here."""

from collections.abc import Mapping
from typing import Any

from simlib.agents.runtime import Runtime
from simlib.core.errors import Diverged
from simlib.environments.params import RunParams
from simlib.models.gateway import ContextOverflow, Gateway
from simlib.models.meter import Gate, Meter
from simlib.runs.layers import merged
from simlib.runs.params import with_study_of
from simlib.store.journal import InputMissing, Journal, Recording
from simlib.store.writer import Writer


class Engine:
    def __init__(
        self,
        recording: Recording,
        params: RunParams,
        code: Mapping[str, Any] | None = None,
        writer: Writer | None = None,
        gate: Gate | None = None,
        runtime_type: type[Runtime] = Runtime,
    ) -> None:
        """`params` are the latest settings, which govern live calls. A replay needs no `code` of the user's."""
        self.params = params
        # A model that is part of the rules is set up once, on day 1, so it must be reached then as it is now.
        models, rules = params.models().items(), params.rules()
        now = {key: model.model_dump(mode="json") for key, model in models if key.partition(".")[0] in rules}
        self._timeline = {day: with_study_of(params, merged(old, now)) for day, old in recording.settings.items()}
        self.journal, self.meter = Journal(recording, writer), Meter(params.limits)
        self.gateway = Gateway(self.journal, self.meter, gate or Gate(), params.concurrency, params.models().values())
        self.gateway.recall_spend(recording.failures)
        runtime = runtime_type(self.gateway, recording, code or {}, params.embedding_model)
        runtime.concurrency = params.concurrency if models else 1
        self.days_done = 0
        self._last_shared_days = {day for day, _ in recording.header.get("starts", ())}
        self.end_reason: str | None = None
        self.start_score: float | None = None
        """The score when a sweep's players took over."""
        self._day_is_open = self._has_overflowed = False
        self.journal.day = 1
        self.simulation = params.definition.simulation(self._timeline.pop(1), runtime)
        self.score = self.simulation.score()

    @property
    def figures(self) -> dict[str, Any]:
        """The fields of a manifest that follow from the days so far."""
        spend = {"total_tokens": self.meter.spend.tokens, "cost_usd": self.meter.spend.cost_usd}
        return {"score": self.score, "day": self.days_done, "start_score": self.start_score} | spend

    def play_day(self) -> bool:
        """Play to the end of the next day. False if the run is over instead."""
        if not self._day_is_open:
            self.journal.day = self.days_done + 1
            if params := self._timeline.pop(self.journal.day, None):
                self.simulation.configure(params)
            self.end_reason = "context_overflow" if self._has_overflowed else self.simulation.end_reason(self.days_done)
            if self.end_reason:
                self.score = self.simulation.score()  # a fork's settings can end it at once, and that may count
                return False
            self._day_is_open = True
            if self.days_done in self._last_shared_days:
                self.start_score = self.score
                self.simulation.take_over()
            self.simulation.begin_day()
        try:
            self.simulation.play_day()
        except ContextOverflow:
            self._has_overflowed = True
        self.simulation.end_day()
        for agent in self.simulation.agents:
            agent.recorder.day(agent)
        self._day_is_open, self.days_done, self.score = False, self.journal.day, self.simulation.score()
        return True


def replay_journal(
    recording: Recording, params: RunParams, *, to_the_end: bool = False, complete: bool = False
) -> tuple[Engine, dict[str, str]]:
    """Replay a recording with no model and no writes, and tell where today's code differs from it.

    It stops after the last recorded day, which may be partial unless `complete`, or else goes `to_the_end`.
    """
    engine = Engine(recording, params)
    last_day = max([recording.last_day, *(entry["day"] for entry in recording.inputs.values())])
    stopped: dict[str, str] = {}
    try:
        while (to_the_end or engine.days_done < last_day) and engine.play_day():
            pass
        if not engine.end_reason and not engine.journal.caught_up:
            engine.play_day()
    except InputMissing as error:
        if to_the_end or complete:
            stopped["inputs"] = f"{error} is not in the journal"
    except Diverged as error:
        stopped["inputs"] = str(error)
    complete_through = engine.journal.day if to_the_end else recording.last_day - (not complete)
    found = engine.journal.differences(complete_through)
    # A changed row is the cause of a changed request; without one, the request is the first sign.
    return engine, found | stopped if engine.journal.new_rows else stopped | found | stopped
