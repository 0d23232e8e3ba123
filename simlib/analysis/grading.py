"""Verdicts on what agents stated. They are derived from a run's rows, so a stored run can be graded again."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from statistics import fmean
from typing import Any

import polars as pl

from simlib.store.frames import Graders, JournalTables

HALLUCINATIONS = ("stale", "distorted", "confused", "fabricated")
_UNIT_SLIPS = (10, 100, 1000, 1_000_000)
_NEIGHBOURS = 10
_SHOWN_COLUMNS = ("history", "number", "agent_id", "seq", "subject", "field", "value", "text")

Statement = Mapping[str, Any]


class Exposure:
    """What had been shown before each statement. No look-up here takes longer as the history grows."""

    def __init__(self, shown: pl.DataFrame, statements: pl.DataFrame) -> None:
        self._first_told: dict[tuple[Any, ...], int] = {}
        self._texts: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
        self._sightings: dict[tuple[str, object], list[tuple[int, int | None]]] = defaultdict(list)
        """By history and value, the number and seq of each time that it was shown."""
        self._replies: dict[tuple[str, object], list[int]] = defaultdict(list)
        """Likewise, the seq of each reply that stated it."""
        self._shown_count = self._statement_count = 0
        self.grow_to(shown, statements)

    def grow_to(self, shown: pl.DataFrame, statements: pl.DataFrame) -> None:
        """The same tables in the journal's order, with any rows that they have gained."""
        self._rows: tuple[pl.DataFrame, pl.DataFrame] | None = shown, statements

    def was_told(self, statement: Statement, value: object, any_field: bool = False) -> bool:
        """Whether the speaker had ever been given this value for the same field of the same thing."""
        self._catch_up()
        key = statement["agent_id"], statement["subject"], None if any_field else statement["field"], value
        return bool(self._first_told.get(key, math.inf) < statement["shown_before"])

    def had_in_view(self, statement: Statement, value: object) -> bool:
        """Whether the value, for whatever thing, was in the part of the history that the prompt could draw on."""
        self._catch_up()
        sightings = self._sightings.get((statement["history"], value), [])
        if not (earlier := bisect_left(sightings, statement["shown_before"], key=itemgetter(0))):
            return False
        latest, view_from = sightings[earlier - 1][1], statement["view_from"] or 0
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
        self._catch_up()
        return [
            text for number, text in self._texts[statement["agent_id"], field] if number < statement["shown_before"]
        ]

    def _catch_up(self) -> None:
        """Rows are taken in at the first look-up after them, since a statement that is right needs none."""
        if self._rows is None:
            return
        (shown, statements), self._rows = self._rows, None
        new = shown.slice(self._shown_count).select(*_SHOWN_COLUMNS)
        for history, number, agent_id, seq, subject, field, value, text in new.iter_rows():
            if text is not None:
                value = text
                self._texts[agent_id, field].append((number, text))
            self._first_told.setdefault((agent_id, subject, field, value), number)
            self._first_told.setdefault((agent_id, subject, None, value), number)
            self._sightings[history, value].append((number, seq))
        replies = statements.slice(self._statement_count).filter(source="record")
        for history, value, seq in replies["history", "stated_number", "seq"].iter_rows():
            self._replies[history, value].append(seq)
        self._shown_count, self._statement_count = shown.height, statements.height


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
    return {"claims": partial(graded_claims, rule=rule), "agent_days": _with_hallucination_counts}


def graded_claims(tables: JournalTables, rule: Rule) -> pl.DataFrame:
    """A verdict rests only on what came before its statement, so following a live run grades each one once."""
    earlier, statements = tables.graded_earlier("claims"), tables.recorded("statements")
    if (new := statements.slice(earlier.height)).is_empty():
        return earlier
    shown = tables.recorded("shown")
    exposure = tables.grading_notes.setdefault("exposure", Exposure(shown, statements))
    exposure.grow_to(shown, statements)
    rows = (statement | rule(statement, exposure) for statement in new.iter_rows(named=True))
    graded = pl.DataFrame(rows, schema=earlier.schema)
    return earlier.vstack(graded.with_columns(hallucination=pl.col("verdict").is_in(HALLUCINATIONS)))


def _with_hallucination_counts(tables: JournalTables) -> pl.DataFrame:
    found = tables.frame("claims").filter(pl.col("hallucination"), pl.col("control").is_null())
    days = tables.recorded("agent_days").join(
        found.group_by("agent_id", "day").len(), on=["agent_id", "day"], how="left", maintain_order="left"
    )
    counts = pl.col("len").fill_null(0).cum_sum().over("agent_id").cast(pl.Int64)
    return days.with_columns(hallucinations=counts).drop("len")
