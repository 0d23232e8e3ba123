"""What a study gets from the core."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from simlib.agents.players import AwaitingMove, ModelPlayer, OutsidePlayer, Player
from simlib.agents.settings import AgentSetup
from simlib.core.errors import DamagedRun, Paused
from simlib.core.wording import Wording
from simlib.models.gateway import ContextOverflow, Gateway
from simlib.store.journal import InputMissing, Recording

Result = TypeVar("Result")


class Runtime:
    def __init__(self, gateway: Gateway, recording: Recording, code: Mapping[str, Any], embedding_model: str) -> None:
        self.journal, self.gateway, self.wording = gateway.journal, gateway, Wording(recording.wording)
        self.files = recording.files
        """The parsed data files that are stored with the run."""
        self.plugins, self._code = recording.plugins, code
        self.embedding_model = embedding_model
        self.concurrency = 1

    def player(self, setup: AgentSetup, scripted: Callable[[], Player]) -> Player:
        if setup.model:
            return ModelPlayer(self.gateway, setup.model, self.wording)
        return OutsidePlayer(self.gateway) if setup.is_outside else scripted()

    def code(self, import_path: str) -> Any:
        """Only what the user has named is at hand, and in a replay nothing is."""
        if import_path not in self._code:
            raise DamagedRun(f"The journal lacks what {import_path[:200]} returned on day {self.journal.day}.")
        return self._code[import_path]

    def concurrently(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """Run tasks that share no state, and give their results in order.

        One task's stop does not cut another short: calls in flight are paid for, and a replay has to reach the
        point that each had reached.
        """
        if self.concurrency > 1 and len(tasks) > 1 and self.journal.writer:
            return self._in_threads(tasks)
        results, stops = [], []
        for task in tasks:
            try:
                results.append(task())
            except (InputMissing, ContextOverflow) as stop:
                stops.append(stop)
        if stops:
            raise min(stops, key=_how_telling)
        return results

    def _in_threads(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        def stop_the_others_on_a_pause(task: Callable[[], Result]) -> Result:
            try:
                return task()
            except Paused:
                self.gateway.stopping.set()
                raise

        pool = ThreadPoolExecutor(min(self.concurrency, len(tasks)))
        futures = []
        try:
            for task in tasks:
                futures.append(pool.submit(stop_the_others_on_a_pause, task))
            wait(futures)
        except KeyboardInterrupt:
            self.gateway.stopping.set()
            wait(futures, timeout=10)
            raise
        finally:
            pool.shutdown(wait=False)
        if errors := [error for future in futures if (error := future.exception())]:
            raise min(errors, key=_how_telling)
        return [future.result() for future in futures]


def _how_telling(error: BaseException) -> int:
    """A bug first, then the pause that stopped the others, and last what the study itself can handle."""
    if isinstance(error, Paused):
        return 2 if error.reason == "interrupted" else 1
    return 3 if isinstance(error, AwaitingMove | ContextOverflow) else 0
