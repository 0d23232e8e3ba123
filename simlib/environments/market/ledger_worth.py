"""What a ledger is worth in a sweep: each arm's measures, the ledger's differences, and the same in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from simlib.analysis.statistics import direction, effect_of, paired_differences, seed_interval
from simlib.environments.market.settings import WorldSettings
from simlib.environments.market.sweep_verdicts import NEGLIGIBLE, is_scripted, ledger_pairs
from simlib.environments.sweep_study import Finished


@dataclass(frozen=True)
class Measure:
    """An amount for each 100 settlements. Less is better."""

    words: str
    total: str
    """SQL over a run's settlements."""
    negligible: float | None = 100 * NEGLIGIBLE
    """None is a hundredth of what the other arm has."""
    shown_as: str = "{:,.1f}"


# A script is billed nothing, so its tokens are those that a model would have been sent and would have answered.
_TOKENS = """any_value(if(scripted, (select sum(context_tokens + tokens) from messages
                                     where messages.run_id = runs.run_id and role = 'assistant'), total_tokens))"""
_MEASURES = {
    "disputes": Measure("disputes", "count(*) filter (not matched)"),
    "unresolved": Measure("unresolved disputes", "count(*) filter (not resolved)"),
    "agreed_but_wrong": Measure("agreed-but-wrong settlements", "count(*) filter (outcome = 'agreed_wrong')"),
    "wrong_side_usd": Measure("dollars to the wrong side", "coalesce(sum(abs(overpaid_usd)), 0)", 100, "{:,.0f}"),
    "tokens": Measure("tokens", _TOKENS, None, "{:,.0f}"),
}
_TOTALS = f"""
    select run_id, {", ".join(f"100 * {measure.total} / count(*) as {name}" for name, measure in _MEASURES.items())}
    from reconciliations join runs using (run_id) where stage = 'settlement' group by run_id
"""
_READINGS = {"lower": "helped", "higher": "did harm"}
_OPENINGS = {
    "helped": "It helped, with fewer",
    "did harm": "It did harm, with more",
    "no difference": "It made no difference to",
    "inconclusive": "The seeds leave open its effect on",
}
_PAIR = {"against": pl.String, "causes": pl.String}
_EFFECTS: dict[str, Any] = {
    **_PAIR,
    **{"measure": pl.String, "interval_says": pl.String, "seeds": pl.Int64},
    **dict.fromkeys(("difference", "at_least", "at_most", "level", "p"), pl.Float64),
    "setting": pl.String,
}


def ledger_tables(finished: Finished, scores: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """They are empty unless the grid sets a ledger against another arm."""
    scored = scores.drop_nulls("score").select("run_id", "unreached")
    totals = finished.rows(_TOTALS).join(scored, on="run_id", maintain_order="left")
    pairs = [pair for pair in ledger_pairs(finished) if set(pair) <= set(totals["setting"])]
    effects = {pair: list(_effects(finished, totals, *pair)) for pair in pairs}
    findings = [
        {name: rows[0][name] for name in _PAIR}
        | {"finding": _finding(rows, is_scripted(finished, ledger)), "setting": ledger}
        for (ledger, _), rows in effects.items()
    ]
    compared = [label for label in finished.settings if any(label in pair for pair in pairs)]
    return {
        "ledger_findings": pl.DataFrame(findings),
        "ledger_measures": pl.DataFrame([_medians(finished, totals, label) for label in compared]),
        "ledger_effects": pl.DataFrame([row for rows in effects.values() for row in rows], schema=_EFFECTS),
    }


def _medians(finished: Finished, totals: pl.DataFrame, label: str) -> dict[str, Any]:
    world, runs = finished.settings[label].world, totals.filter(setting=label)
    medians = {name: seed_interval(runs, name).median or 0.0 for name in _MEASURES}
    return {"arm": world.arm, "causes": _causes(world), **medians, "tokens": round(medians["tokens"]), "setting": label}


def _effects(finished: Finished, totals: pl.DataFrame, ledger: str, rival: str) -> Iterator[dict[str, Any]]:
    """The ledger minus its rival, paired by seed."""
    ours, theirs, world = totals.filter(setting=ledger), totals.filter(setting=rival), finished.settings[rival].world
    # The early settlements, which are all that such a run has, are the easy ones.
    cut_off = "none: runs were cut off" if ours["unreached"].sum() or theirs["unreached"].sum() else None
    for name, measure in _MEASURES.items():
        negligible = measure.negligible or NEGLIGIBLE * (seed_interval(theirs, name).mean or 0)
        effect = effect_of(paired_differences(ours, theirs, name), negligible)
        reading = finished.no_verdict(ledger, rival) or cut_off or direction(effect, negligible)
        pair = {"against": world.arm, "causes": _causes(world), "setting": ledger}
        bounds = {"difference": effect.median, "at_least": effect.low, "at_most": effect.high}
        yield pair | bounds | vars(effect) | {"measure": name, "interval_says": _READINGS.get(reading, reading)}


def _causes(world: WorldSettings) -> str:
    lost = world.lost_notice_rate and f"{world.lost_notice_rate * 100:g}% of amendments miss a side"
    told = world.self_interest != "none" and f"self-interest of {world.self_interest}"
    return " and ".join(cause for cause in (lost, told) if cause) or "none set"


def _finding(effects: list[dict[str, Any]], is_of_scripts: bool) -> str:
    if (reading := effects[0]["interval_says"]) not in _OPENINGS:
        return f"No finding:{reading.removeprefix('none:')}."
    sentences = ["Scripted traders, so no verdict on an LLM."] if is_of_scripts else []
    for reading, opening in _OPENINGS.items():
        if found := [_in_words(effect) for effect in effects if effect["interval_says"] == reading]:
            sentences.append(f"{opening} {', '.join(found[:-1])}{' and ' * (len(found) > 1)}{found[-1]}.")
    return " ".join(sentences)


def _in_words(effect: dict[str, Any]) -> str:
    measure = _MEASURES[effect["measure"]]
    if effect["interval_says"] not in _READINGS.values():
        return measure.words
    least, most = map(measure.shown_as.format, sorted(abs(effect[end]) for end in ("at_least", "at_most")))
    return f"{measure.words} (by {least} to {most} in 100 settlements)"
