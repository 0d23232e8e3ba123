"""Several runs side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from simlib.analysis.html import Html, Section, notice
from simlib.analysis.theme import PALETTE
from simlib.apps.listing import runs_table
from simlib.core.errors import InputError
from simlib.environments.registry import STUDIES, presentation_of
from simlib.runs.layers import flattened
from simlib.runs.params import load_params
from simlib.runs.results import Run, warehouse
from simlib.store.manifest import Manifest
from simlib.store.warehouse import Parameters, Warehouse

MOST_RUNS = len(PALETTE)


@dataclass(frozen=True)
class Selection:
    """Some runs of one outputs folder, as one source of tables."""

    source: Warehouse
    run_ids: Sequence[str]

    def sql(self, query: str, parameters: Parameters = None) -> pl.DataFrame:
        return self.source.sql(query, parameters, self.run_ids)


def compare(*runs: Run) -> Section:
    """Scores and measures of runs in one outputs folder. It warns if they were played under different rules."""
    if len({str(run.outputs) for run in runs}) != 1:
        raise InputError("Give one or more runs, all from the same outputs folder.")
    selection = Selection(warehouse(runs[0].outputs), [run.run_id for run in runs])
    return Section([runs_table([run.manifest for run in runs]), *comparison(selection)])


def comparison(selection: Selection) -> Section:
    manifests = selection.source.manifests(selection.run_ids)
    if len(manifests) > MOST_RUNS:
        raise InputError(f"Compare {MOST_RUNS} runs at most. A sweep's report summarizes more.")
    section = Section([_rules_warning(manifests)] if len({run.rules_digest for run in manifests}) > 1 else [])
    for study in dict.fromkeys(run.study for run in manifests):
        section += presentation_of(study).comparison(selection)
    return section


def _rules_warning(manifests: list[Manifest]) -> Html:
    if len({run.study for run in manifests}) > 1:
        return notice("These runs are of different studies, so their scores are not comparable.")
    # A plug-in study is not imported, so its settings are not told apart.
    rules = [
        dict(flattened(load_params(run.params).rules())) for run in manifests if run.params.get("study") in STUDIES
    ]
    keys = sorted({key for own in rules for key in own if any(other.get(key) != own[key] for other in rules)})
    where = ", ".join(keys) or "their rules version or data files"
    return notice(f"These runs had different rules, so their scores are not comparable. They differ in {where}.")
