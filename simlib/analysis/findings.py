"""What a report and the monitor open with: how a run went, when it went wrong, and what that cost."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from simlib.analysis.html import BOX, Address, Html, code, columns, heading, link, notice, tag
from simlib.analysis.source import OneRun, first_row
from simlib.analysis.words import claim_text, count, spoken
from simlib.core.money import spend_text

HOW, WHEN, COST = "How it went", "When it went wrong", "What it cost"


@dataclass(frozen=True)
class Finding:
    question: str
    text: str
    address: Address | None = None
    """Where the monitor shows what is behind it."""
    command: str | None = None


def turn_of(row: Mapping[str, Any]) -> Address:
    """The address of a row that has an agent, a day and a `seq`."""
    is_probe = row.get("source") == "probe"
    return {"agent": row["agent_id"], "day": row["day"], "turn": row["seq"], "probe": 1 if is_probe else None}


def laid_out(run: OneRun, study_findings: Iterable[Finding]) -> Html:
    manifest = run.manifest
    own = study_findings if manifest.day else [Finding(HOW, f"No day has ended yet: the run is {manifest.status}.")]
    found = [*own, *_hallucinations(run), *_labels(run), *_spend(run)]
    boxes = []
    for question in (HOW, WHEN, COST):
        items = [_item(finding) for finding in found if finding.question == question]
        boxes += (
            [tag("div", heading(question), *items, style=f"{BOX};height:100%;box-sizing:border-box")] if items else []
        )
    script = "A script played this run, not an LLM. It shows the study at work, and says nothing of any model."
    return tag("div", *map(notice, filter(None, [manifest.scripted and script, manifest.serving])), columns(*boxes))


def _item(finding: Finding) -> Html:
    place = [" (", link(finding.address), ")"] if finding.address else []
    end = [" ", code(finding.command)] if finding.command else [*place, "."]
    return tag("p", finding.text.removesuffix("."), *end, style="margin:6px 0;overflow-wrap:anywhere")


def _hallucinations(run: OneRun) -> Iterator[Finding]:
    query = """select *, count(*) over () as found from claims where hallucination and control is null
               order by day, agent_id, seq, field limit 1"""
    if first := first_row(run, query):
        text = f"{count(first['found'], 'hallucination')}, probes' answers included. The first: {claim_text(first)}"
        yield Finding(WHEN, text, turn_of(first))


def _labels(run: OneRun) -> Iterator[Finding]:
    firsts = run.sql("""
        select *, count(*) over same as found from labels window same as (partition by question, labelled_by)
        qualify row_number() over (same order by day, seq) = 1 order by day, seq""")
    for first in firsts.iter_rows(named=True):
        text = (
            f"Model-labelled by {first['labelled_by']}: {spoken(first['question'])}, in {count(first['found'], 'turn')}"
        )
        yield Finding(WHEN, text, turn_of(first))


def _spend(run: OneRun) -> Iterator[Finding]:
    calls = first_row(
        run,
        """select count(*) filter (not inherited) as own, count(*) filter (inherited) as inherited,
                  sum(cached_tokens) filter (not inherited) / nullif(sum(prompt_tokens) filter (not inherited), 0)
                      as cached
           from model_calls""",
    )
    if calls["own"]:
        spent = spend_text(run.manifest.total_tokens, run.manifest.cost_usd)
        cached = "" if calls["cached"] is None else f" The cache served {calls['cached']:.0%} of prompt tokens."
        yield Finding(COST, f"{count(calls['own'], 'model call')}: {spent}.{cached}")
    if calls["inherited"]:
        yield Finding(COST, f"{count(calls['inherited'], 'model call')} came with the fork, at no cost.")
