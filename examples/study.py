"""A study: each day the agent is told a locker's code, and asked for an earlier one.

simlib run --set study=examples/study.py:STUDY --set days=30 --set model.name=gpt-6-luna
"""

from pydantic import BaseModel

import simlib
from simlib.agents.runtime import Runtime
from simlib.core.randomness import between


class Answer(BaseModel):
    code: int | None


class Lockers(simlib.Simulation):
    def __init__(self, params: simlib.RunParams, runtime: Runtime) -> None:
        super().__init__(params, runtime)
        self.agent = self.add_agent("agent", "You look after lockers. Remember their codes.")
        self.codes: dict[int, int] = {}
        self.mistakes = 0

    def play_day(self) -> None:
        self.codes[self.day] = between(1000, 9999, self.params.seed, "code", self.day)
        self.agent.tell(f"Locker {self.day} has the code {self.codes[self.day]}.")
        locker = between(1, self.day, self.params.seed, "question", self.day)
        answer = self.agent.decide(f"What is the code of locker {locker}?", Answer, "question").value
        is_right = answer is not None and answer.code == self.codes[locker]
        self.mistakes += not is_right
        self.record("locker_answers", locker=locker, is_right=is_right)

    def score(self) -> float | None:
        return self.mistakes / len(self.codes) if self.codes else None


STUDY = simlib.Study(
    name="lockers",
    simulation=Lockers,
    score=simlib.Score("error_rate", format="percent", higher_is_better=False),
    tables=[simlib.table("locker_answers", locker=int, is_right=bool)],
    answers=[Answer],
)
