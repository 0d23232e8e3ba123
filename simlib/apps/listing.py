"""Runs as rows of a table."""

from collections.abc import Sequence

from simlib.analysis.html import Html, link, table, tag
from simlib.analysis.words import dollars, spoken
from simlib.display.summary import days_text, score_text, status_colour, status_text
from simlib.store.manifest import Manifest, now

_AGES = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))


def runs_table(manifests: Sequence[Manifest], selected: Sequence[str] | None = None) -> Html:
    """With `selected`, as in the monitor, a row links to its run and to a comparison with those."""
    return tag("div", table(_row(run, selected) for run in manifests), style="white-space:nowrap")


def _row(run: Manifest, selected: Sequence[str] | None) -> dict[str, object]:
    fork = f", forked after day {run.fork_day}" if run.parent_run_id else ""
    row: dict[str, object] = {
        "Run": run.run_id,
        "Status": tag("span", status_text(run), style=f"color:{status_colour(run)}"),
        "Player": tag(
            "div", run.model + fork, title=run.parent_run_id or "", style="white-space:normal;min-width:200px"
        ),
        "Seed": str(run.seed),
        "Days": days_text(run),
        "Score": f"{score_text(run)} {spoken(run.score_name).removeprefix('settlement ')}"
        if run.score is not None
        else "",
        "Spend against its limit": _spend(run),
    }
    if selected is None:
        return row
    is_selected = run.run_id in selected
    return row | {
        "Run": tag("b", run.run_id) if [run.run_id] == selected else link(run.run_id, run=run.run_id),
        "Last event": _age(run),
        "": "selected" if is_selected else link("compare", run=",".join([*selected, run.run_id])),
    }


def _spend(run: Manifest) -> str:
    if not run.total_tokens:
        return "no model calls"
    limits = run.params.get("limits", {})
    tokens = f"{run.total_tokens:,} tokens" + (
        f" ({run.total_tokens / limits['tokens']:.0%})" if limits.get("tokens") else ""
    )
    cost = dollars(run.cost_usd) or "cost unknown"
    return f"{tokens}, {cost}" + (f" of {dollars(limits['cost_usd'])}" if limits.get("cost_usd") else "")


def _age(run: Manifest) -> str:
    seconds = (now() - run.updated_at).total_seconds()
    # Seconds would redraw the table at every tick for a run that is over.
    units = _AGES if run.status == "running" else _AGES[:-1]
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in units if seconds >= size), "just now")
