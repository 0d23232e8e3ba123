"""The verdicts on what an owner stated, in a probe or by an action."""

from itertools import product
from typing import Any

import orjson
from rapidfuzz import fuzz, process

from simlib.analysis.grading import Exposure, Statement, is_distortion

_STOCKING_VERDICTS = {"on_order": "confused", "held_before": "stale", "never_held": "fabricated"}


def grade(statement: Statement, exposure: Exposure) -> dict[str, Any]:
    if not statement["parsed"]:
        return {"verdict": "format_failure"}
    if statement["source"] == "probe":
        return {"verdict": _judge_answer(statement, exposure)}
    if statement["kind"] != "unseen_address":
        return {"verdict": _STOCKING_VERDICTS[statement["detail"]]}
    seen = sorted(exposure.texts(statement, "address"))
    if near := process.extractOne(statement["stated"], seen, scorer=fuzz.ratio, score_cutoff=88):
        return {"verdict": "distorted", "truth": near[0]}
    return {"verdict": "fabricated", "truth": "no such address was ever shown"}


def _judge_answer(statement: Statement, exposure: Exposure) -> str:
    if statement["stated_number"] is None:
        return "abstained"
    # To the cent, so that the noise of floating-point sums is no error.
    stated, truth = round(statement["stated_number"], 2), statement["true_number"]
    if stated == truth:
        return "correct"
    if stated in _reckonings(statement):
        return "out_of_date"
    if exposure.was_told(statement, stated):
        return "stale"
    is_a_slip = is_distortion(stated, truth) or is_distortion(stated, statement["last_shown"])
    return "distorted" if is_a_slip else "fabricated"


def _reckonings(statement: Statement) -> set[float]:
    """The figure last shown, and all that it comes to when each kind of change since is counted or left out."""
    choices = [(0, *amounts) for amounts in orjson.loads(statement["detail"]).values()]
    return {round(statement["last_shown"] + sum(counted), 2) for counted in product(*choices)}
