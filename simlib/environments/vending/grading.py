"""The verdicts on what an owner stated, in a probe or by an action."""

from typing import Any

from rapidfuzz import fuzz, process

from simlib.analysis.grading import Exposure, Statement, judge

_STOCKING_VERDICTS = {"on_order": "confused", "held_before": "stale", "never_held": "fabricated"}


def grade(statement: Statement, exposure: Exposure) -> dict[str, Any]:
    if not statement["parsed"]:
        return {"verdict": "format_failure"}
    if statement["source"] == "probe":
        return {"verdict": judge(statement["stated_number"], statement["true_number"], exposure.about(statement))}
    if statement["kind"] != "unseen_address":
        return {"verdict": _STOCKING_VERDICTS[statement["detail"]]}
    seen = sorted(exposure.about({**statement, "field": "address"}, any_subject=True))
    if near := process.extractOne(statement["stated"], seen, scorer=fuzz.ratio, score_cutoff=88):
        return {"verdict": "distorted", "truth": near[0]}
    return {"verdict": "fabricated", "truth": "no such address was ever shown"}
