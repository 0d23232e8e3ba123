"""Runs as rows of a table."""

from collections.abc import Sequence

from simlib.analysis.html import Html, link, table, tag
from simlib.analysis.summary import days_text, score_text, status_colour, status_text
from simlib.analysis.words import spoken
from simlib.core.money import spend_text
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
        "Score": f"{score_text(run)} {spoken(run.score_name)}" if run.score is not None else "",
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
    limits, used = run.params.get("limits", {}), {"tokens": run.total_tokens, "cost_usd": run.cost_usd or 0}
    share = max((amount / limits[name] for name, amount in used.items() if limits.get(name)), default=0)
    return spend_text(run.total_tokens, run.cost_usd) + (f" ({share:.0%})" if share else "")


def _age(run: Manifest) -> str:
    seconds = (now() - run.updated_at).total_seconds()
    # Seconds would redraw the table at every tick for a run that is over.
    units = _AGES if run.status == "running" else _AGES[:-1]
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in units if seconds >= size), "just now")
