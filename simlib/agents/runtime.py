"""What a study gets from the core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from simlib.agents.players import OUTSIDE_PLAYERS, AwaitingMove, ModelPlayer, OutsidePlayer, Player
from simlib.agents.settings import Casting
from simlib.errors import Paused
from simlib.models.gateway import ContextOverflow, Gateway
from simlib.store.journal import InputMissing, Journal

Result = TypeVar("Result")


class Runtime:
    def __init__(self, journal: Journal, gateway: Gateway, files: dict[str, Any]) -> None:
        self.journal, self.gateway = journal, gateway
        self.files = files
        """The parsed data files that are stored with the run."""
        self.concurrency = 1

    def player(self, casting: Casting, scripted: Callable[[], Player]) -> Player:
        if casting.model:
            return ModelPlayer(self.gateway, casting.model)
        return OutsidePlayer(self.journal) if casting.player in OUTSIDE_PLAYERS else scripted()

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
