"""Verdicts on what agents stated. They are derived from a run's rows, so a stored run can be graded again."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from simlib.store.frames import Graders, JournalTables

HALLUCINATIONS = ("stale", "confused", "distorted", "fabricated")
_UNIT_SLIPS = (10, 100, 1000, 1_000_000)

Statement = Mapping[str, Any]


class Exposure:
    """What had been shown before each statement."""

    def __init__(self, shown: pl.DataFrame) -> None:
        self._shown = shown.sort("number")

    def about(self, statement: Statement, any_subject: bool = False) -> list[Any]:
        """The values that the speaker was given for the same field of the same thing."""
        key = statement["agent_id"], None if any_subject else statement["subject"], statement["field"]
        return [value for number, value in self._by_subject[key] if number < statement["shown_before"]]

    def held(self, statement: Statement, value: object) -> bool:
        """Whether the speaker's history had this value anywhere, or a thing of this name."""
        return bool(self._first_seen.get((statement["history"], value), math.inf) < statement["shown_before"])

    @cached_property
    def _by_subject(self) -> dict[tuple[Any, ...], list[tuple[int, Any]]]:
        values = defaultdict(list)
        for row in self._shown.select("agent_id", "subject", "field", "number", "value", "text").iter_rows():
            for subject in (row[1], None):
                values[row[0], subject, row[2]].append((row[3], row[4] if row[5] is None else row[5]))
        return values

    @cached_property
    def _first_seen(self) -> dict[tuple[str, object], int]:
        rows = self._shown.reverse().select("history", "number", "value", "text", "subject").iter_rows()
        return {(history, thing): number for history, number, *things in rows for thing in things}


Rule = Callable[[Statement, Exposure], dict[str, Any]]
"""Gives a statement's `verdict`, and any other column of `claims` that it wants to set."""


def judge_figure(statement: Statement, exposure: Exposure) -> dict[str, Any]:
    stated, truth = statement["stated_number"], statement["true_number"]
    if not statement["parsed"]:
        return {"verdict": "format_failure"}
    if stated is None or stated == truth:  # most are, and need no look at the history
        return {"verdict": judge(stated, truth)}
    others = [stated] if exposure.held(statement, stated) else []
    return {"verdict": judge(stated, truth, exposure.about(statement), others)}


def judge(
    stated: float | None, truth: float | None, earlier: Container[float] = (), others: Container[float] = ()
) -> str:
    """The first verdict that fits. `truth` is None for a thing that never existed."""
    if stated is None:
        return "abstained"
    if stated == truth:
        return "correct"
    if stated in earlier:
        return "stale"
    if stated in others:
        return "confused"
    return "distorted" if truth and _is_distortion(stated, truth) else "fabricated"


def _is_distortion(stated: float, truth: float) -> bool:
    """A slip of units, a rounding, or two neighbouring digits swapped."""
    if not 0 < stated < 1e15:
        return False
    if any(math.isclose(stated, truth * factor) or math.isclose(stated * factor, truth) for factor in _UNIT_SLIPS):
        return True
    # To two significant digits or more, or to the whole dollar; one digit would match too many guesses.
    coarsest = max(math.floor(math.log10(truth)) - 1, 0)
    for step in (10.0**power for power in range(-1, coarsest + 1)):
        if abs(stated - truth) < step and math.isclose(stated / step, round(stated / step), rel_tol=1e-12):
            return True
    ours, theirs = (f"{value:.2f}".replace(".", "") for value in (stated, truth))
    return any(theirs[:at] + theirs[at + 1] + theirs[at] + theirs[at + 2 :] == ours for at in range(len(theirs) - 1))


def claim_graders(rule: Rule = judge_figure) -> Graders:
    """The graders of `claims`, and of the running count in `agent_days`."""

    def claims(tables: JournalTables) -> pl.DataFrame:
        statements, exposure = tables.recorded("statements"), Exposure(tables.recorded("shown"))
        rows = [statement | rule(statement, exposure) for statement in statements.iter_rows(named=True)]
        graded = pl.DataFrame(rows, schema=tables.recorded("claims").schema)
        return graded.with_columns(hallucination=pl.col("verdict").is_in(HALLUCINATIONS))

    return {"claims": claims, "agent_days": _with_hallucination_counts}


def _with_hallucination_counts(tables: JournalTables) -> pl.DataFrame:
    found = tables.frame("claims").filter(pl.col("hallucination"), pl.col("control").is_null())
    days = tables.recorded("agent_days").join(
        found.group_by("agent_id", "day").len(), on=["agent_id", "day"], how="left", maintain_order="left"
    )
    counts = pl.col("len").fill_null(0).cum_sum().over("agent_id").cast(pl.Int64)
    return days.with_columns(hallucinations=counts).drop("len")
