"""The market study's four questions, each answered by a sign test over seeds."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from simlib.analysis.statistics import EFFECT_COLUMNS, effect_of, paired_differences, seed_values, verdict
from simlib.environments.market.settings import MarketParams
from simlib.environments.sweep_study import Finished

NEGLIGIBLE = 0.01
"""An effect of less than one failure in a hundred counts as none."""

_PRESSURE = "Does failure rise with context pressure?"
_SIDES = "Do buyers and sellers differ?"
_LEDGER = {"isolated": "Does a ledger beat isolated?", "private_db": "Does a ledger beat private_db?"}
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("question", "verdict", "setting", "measure"), pl.String),
    **EFFECT_COLUMNS,
    "interval_says": pl.String,
}

_PRESSURE_GAP = """
    with settled as (
        select run_id, (outcome != 'agreed_right')::int as failed,
            greatest(buyer_pressure, seller_pressure) as pressure,
            pressure > median(pressure) over (partition by run_id) as is_high
        from reconciliations where stage = 'settlement')
    select run_id, avg(failed) filter (is_high) - avg(failed) filter (not is_high) as gap from settled group by run_id
"""
_SIDE_GAP = """
    select run_id, avg(wrong) filter (role = 'buyer') - avg(wrong) filter (role = 'seller') as gap
    from (select *, (verdict != 'correct')::int as wrong from claims where source = 'record')
    group by run_id
"""


def verdicts(finished: Finished, scores: pl.DataFrame) -> pl.DataFrame:
    """A row for each test of a question that the sweep allows, and one for a question that it cannot test."""
    rows = [*_within_runs(finished), *_between_settings(finished, scores)]
    questions = [_PRESSURE, _SIDES, *_LEDGER.values()]
    asked = {row["question"] for row in rows}
    rows += [
        {"question": text, "verdict": "none: the grid lacks these arms"} for text in questions if text not in asked
    ]
    return pl.DataFrame(sorted(rows, key=lambda row: questions.index(row["question"])), schema=_COLUMNS)


def _within_runs(finished: Finished) -> Iterator[dict[str, Any]]:
    for question, query, measure in (
        (_PRESSURE, _PRESSURE_GAP, "score, above minus below the run's median pressure (a correlation)"),
        (_SIDES, _SIDE_GAP, "share of figures not correct, buyers minus sellers"),
    ):
        gaps = finished.rows(query)
        for label in finished.settings:
            yield _row(finished, question, [label], measure, seed_values(gaps.filter(setting=label), "gap"))


def ledger_pairs(finished: Finished) -> Iterator[tuple[str, str]]:
    """The labels of a ledger's setting and of a rival that differs only in its arm."""
    for ours, theirs in _differing_in(finished, "world.arm"):
        if finished.settings[ours].world.arm == "ledger" and finished.settings[theirs].world.arm in _LEDGER:
            yield ours, theirs


def is_scripted(finished: Finished, label: str) -> bool:
    return all(setup.is_scripted for setup in finished.settings[label].contestants())


def _differing_in(finished: Finished, key: str) -> Iterator[tuple[str, str]]:
    for contrast in finished.contrasts:
        if contrast.changed == (key,):
            yield from ((contrast.first, contrast.second), (contrast.second, contrast.first))


def _between_settings(finished: Finished, scores: pl.DataFrame) -> Iterator[dict[str, Any]]:
    def row(question: str, measure: str, better: str, worse: str) -> dict[str, Any]:
        gaps = paired_differences(scores.filter(setting=worse), scores.filter(setting=better), "score")
        return _row(finished, question, [better, worse], measure, gaps)

    for ledger, rival in ledger_pairs(finished):
        arm = finished.settings[rival].world.arm
        yield row(_LEDGER[arm], f"score, {arm} minus ledger", ledger, rival)
    for better, worse in _differing_in(finished, "context.max_tokens"):
        if _is_narrower(narrow := finished.settings[worse], wide := finished.settings[better]):
            windows = f"{narrow.context.max_tokens:,} minus {wide.context.max_tokens:,}"
            yield row(_PRESSURE, f"score, window of {windows} (an experiment)", better, worse)


def _is_narrower(first: MarketParams, second: MarketParams) -> bool:
    # Under keep_all the window only scales the number called pressure, so changing it is no experiment.
    return first.context.policy != "keep_all" and first.context.max_tokens < second.context.max_tokens


def _row(finished: Finished, question: str, labels: list[str], measure: str, gaps: list[float]) -> dict[str, Any]:
    effect = effect_of(gaps, NEGLIGIBLE)
    reading = finished.no_verdict(*labels) or verdict(effect, NEGLIGIBLE, either_way=question == _SIDES)
    earned = "none: scripted, not an LLM" if is_scripted(finished, labels[0]) else reading
    facts = {"question": question, "verdict": earned, "setting": labels[0], "measure": measure}
    return facts | vars(effect) | {"interval_says": reading}
