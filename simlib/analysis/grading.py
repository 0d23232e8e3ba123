"""Verdicts on what agents stated. They are derived from a run's rows, so a stored run can be graded again."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from statistics import fmean
from typing import Any

import polars as pl

from simlib.store.frames import Graders, JournalTables

HALLUCINATIONS = ("stale", "distorted", "confused", "fabricated")
_UNIT_SLIPS = (10, 100, 1000, 1_000_000)
_NEIGHBOURS = 10

Statement = Mapping[str, Any]


class Exposure:
    """What had been shown before each statement. No look-up here takes longer as the history grows."""

    def __init__(self, shown: pl.DataFrame, statements: pl.DataFrame) -> None:
        self._shown, self._statements = shown.sort("number"), statements

    def was_told(self, statement: Statement, value: object, any_field: bool = False) -> bool:
        """Whether the speaker had ever been given this value for the same field of the same thing."""
        key = statement["agent_id"], statement["subject"], None if any_field else statement["field"], value
        return bool(self._first_told.get(key, math.inf) < statement["shown_before"])

    def had_in_view(self, statement: Statement, value: object) -> bool:
        """Whether the value, for whatever thing, was in the part of the history that the prompt could draw on."""
        numbers, seqs = self._sightings.get((statement["history"], value), ((), ()))
        if not (earlier := bisect_left(numbers, statement["shown_before"])):
            return False
        latest, view_from = seqs[earlier - 1], statement["view_from"] or 0
        if latest is None or latest >= view_from:
            return True
        # The message that showed it has gone, but a reply of the speaker's own may still hold it.
        replies = self._replies.get((statement["history"], value), [])
        before = statement["seq"] + (statement["source"] == "probe")  # a probe has the seq of the message before it
        return statement["control"] is None and bisect_left(replies, view_from) < bisect_left(replies, before)

    def was_shown(self, statement: Statement, value: object) -> bool:
        """Whether the value had been given for the same thing, or was in view for any."""
        return self.was_told(statement, value, any_field=True) or self.had_in_view(statement, value)

    def texts(self, statement: Statement, field: str) -> list[str]:
        """Each text that the speaker had been given for this field, of any thing."""
        return [
            text for number, text in self._texts[statement["agent_id"], field] if number < statement["shown_before"]
        ]

    @cached_property
    def _first_told(self) -> dict[tuple[Any, ...], int]:
        rows = self._shown.reverse().select("agent_id", "subject", "field", "number", "value", "text").iter_rows()
        return {
            (agent_id, subject, name, value if text is None else text): number
            for agent_id, subject, field, number, value, text in rows
            for name in (field, None)
        }

    @cached_property
    def _sightings(self) -> dict[tuple[str, object], tuple[list[int], list[int | None]]]:
        found: dict[tuple[str, object], tuple[list[int], list[int | None]]] = {}
        for history, number, seq, value, text in self._shown["history", "number", "seq", "value", "text"].iter_rows():
            numbers, seqs = found.setdefault((history, value if text is None else text), ([], []))
            numbers.append(number)
            seqs.append(seq)
        return found

    @cached_property
    def _replies(self) -> dict[tuple[str, object], list[int]]:
        """The seq of each reply that stated a value."""
        kept = self._statements.filter(source="record").sort("seq")
        return {
            (history, value): seqs
            for history, value, seqs in kept.group_by("history", "stated_number").agg("seq").rows()
        }

    @cached_property
    def _texts(self) -> dict[tuple[str, str], list[tuple[int, str]]]:
        found = defaultdict(list)
        for agent_id, field, number, text in (
            self._shown["agent_id", "field", "number", "text"].drop_nulls().iter_rows()
        ):
            found[agent_id, field].append((number, text))
        return found


Rule = Callable[[Statement, Exposure], dict[str, Any]]
"""Gives a statement's `verdict`, and any other column of `claims` that it wants to set."""


def judge_figure(statement: Statement, exposure: Exposure) -> dict[str, Any]:
    stated = statement["stated_number"]
    verdict = _judge(stated, statement, exposure) if statement["parsed"] else "format_failure"
    is_unexplained = verdict in ("confused", "fabricated")
    return {"verdict": verdict, "confused_by_chance": _chance(stated, statement, exposure) if is_unexplained else 0.0}


def _judge(stated: float | None, statement: Statement, exposure: Exposure) -> str:
    """The first verdict that fits. The truth is None for a thing that never existed."""
    truth = statement["true_number"]
    if stated is None:
        return "abstained"
    if stated == truth:
        return "correct"
    if exposure.was_told(statement, stated):
        return "stale"
    if is_distortion(stated, truth):
        return "distorted"
    return "confused" if exposure.was_shown(statement, stated) else "fabricated"


def _chance(stated: float, statement: Statement, exposure: Exposure) -> float:
    """How often a blind guess like this one is called confused: the share of its neighbours that would be.

    They are as round as it is, since agents favour round figures, both when they guess and when they make offers.
    """
    if not 0.01 <= stated < 1e12:
        return 0.0
    cents, step = round(stated * 100), 1
    while cents % (step * 10) == 0 and cents >= step * 100:  # two significant digits are left to vary
        step *= 10
    neighbours = [(cents + step * away) / 100 for away in range(-_NEIGHBOURS, _NEIGHBOURS + 1) if away]
    verdicts = [_judge(neighbour, statement, exposure) for neighbour in neighbours]
    return fmean([verdict == "confused" for verdict in verdicts if verdict in ("confused", "fabricated")] or [0])


def is_distortion(stated: float, truth: float | None) -> bool:
    """A slip of units, a rounding, or two neighbouring digits swapped."""
    if truth is None or truth <= 0 or not 0 < stated < 1e15:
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
        statements = tables.recorded("statements")
        exposure = Exposure(tables.recorded("shown"), statements)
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
