"""Steps a study day by day over a journal. A new run, a resume, an audit and a fork all go through here."""

from simlib.agents.runtime import Runtime
from simlib.errors import Diverged
from simlib.models.gateway import Gateway
from simlib.models.meter import Gate, Meter
from simlib.params import load_params
from simlib.store.journal import InputMissing, Journal, Recording
from simlib.store.writer import Writer
from simlib.studies import STUDIES


class Engine:
    def __init__(
        self,
        recording: Recording,
        writer: Writer | None = None,
        gate: Gate | None = None,
        runtime_type: type[Runtime] = Runtime,
    ) -> None:
        self._timeline = {day: load_params(values) for day, values in recording.settings.items()}
        self.params = self._timeline[max(self._timeline)]
        """The latest settings, which govern live calls."""
        self.journal, self.meter = Journal(recording, writer), Meter(self.params.limits)
        live_models = self.params.models().values()
        self.gateway = Gateway(self.journal, self.meter, gate or Gate(), self.params.concurrency, live_models)
        self.gateway.recall_failures(recording.failures)
        runtime = runtime_type(self.journal, self.gateway, recording.files)
        runtime.concurrency = self.params.concurrency if self.params.models() else 1
        self.days_done = 0
        self.end_reason: str | None = None
        self._day_is_open = False
        self.journal.day = 1
        self.simulation = STUDIES[self.params.study].simulation(self._timeline.pop(1), runtime)
        self.score = self.simulation.score()

    def play_day(self) -> bool:
        """Play to the end of the next day. False if the run is over instead."""
        if not self._day_is_open:
            self.journal.day = self.days_done + 1
            if params := self._timeline.pop(self.journal.day, None):
                self.simulation.configure(params)
            self.end_reason = self.simulation.end_reason(self.days_done)
            if self.end_reason:
                return False
            self._day_is_open = True
            self.simulation.begin_day()
        self.simulation.play_day()
        self.simulation.end_day()
        for agent in self.simulation.agents:
            agent.end_day()
        self._day_is_open, self.days_done, self.score = False, self.journal.day, self.simulation.score()
        return True


def rehearse(
    recording: Recording, *, to_the_end: bool = False, complete: bool = False
) -> tuple[Engine, dict[str, str]]:
    """Replay a recording with no model and no writes, and tell where today's code differs from it.

    It stops after the last recorded day, which may be partial unless `complete`, or else goes `to_the_end`.
    """
    engine = Engine(recording)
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
