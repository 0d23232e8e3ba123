"""A run in a few lines: for the terminal, and as a card in a notebook."""

import shlex
from html import escape

from simlib.core import money
from simlib.core.money import spend_text
from simlib.core.text import printable
from simlib.store.folder import Folder
from simlib.store.manifest import REPORT, Manifest

_STATUS_COLOURS = {"finished": "#009e73", "running": "#3b8fd0", "failed": "#d55e00"}


def score_text(manifest: Manifest) -> str:
    return "none yet" if manifest.score is None else money.score_text(manifest.score, manifest.score_format)


def days_text(manifest: Manifest) -> str:
    extra = manifest.day - manifest.days
    return f"{manifest.days} + {extra} to settle" if extra > 0 else f"{manifest.day} of {manifest.days}"


def command(words: str, outputs: Folder) -> str:
    """A simlib command that works on this outputs folder."""
    elsewhere = "" if str(outputs) == str(Folder.outputs()) else f" --outputs {shlex.quote(str(outputs))}"
    return f"simlib {words}{elsewhere}"


def _facts(manifest: Manifest) -> dict[str, str]:
    facts = {
        manifest.score_name.replace("_", " ").capitalize(): score_text(manifest),
        "Days": days_text(manifest),
        "Player": manifest.model,
        "Seed": str(manifest.seed),
        "Spend": spend_text(manifest.total_tokens, manifest.cost_usd),
    }
    if manifest.parent_run_id:
        facts["Fork of"] = f"{manifest.parent_run_id}, after day {manifest.fork_day}"
    elif manifest.starts:
        facts["Taken over"] = f"after day {manifest.fork_day}"
    return facts


def status_text(manifest: Manifest) -> str:
    reason = manifest.end_reason
    return manifest.status + (
        f" ({reason.replace('_', ' ')})" if reason and reason not in (manifest.status, "completed") else ""
    )


def next_steps(manifest: Manifest, outputs: Folder) -> list[str]:
    run_id = shlex.quote(manifest.run_id)
    if manifest.status in ("paused", "interrupted") and "a person" in manifest.present_players:
        return [command(f"play --run {run_id}", outputs)]
    if manifest.status in ("paused", "interrupted", "failed"):
        options = ["", " --estimate"] if manifest.total_tokens else [""]
        return [command(f"resume {run_id}{option}", outputs) for option in options]
    steps = ["monitor", 'sql "select run_id, model, seed, score from runs"']
    if manifest.scripted:
        steps.append(
            f"run --set study={shlex.quote(str(manifest.params.get('study')))} --set model.name=gpt-6-luna --estimate"
        )
    else:
        steps.append(f"fork {run_id} --day {manifest.day // 2} --set 'hint=Check your records.'")
    return [command(step, outputs) for step in steps]


def summary_text(manifest: Manifest, outputs: Folder) -> str:
    run = outputs / manifest.run_id
    facts = _facts(manifest) | {"Results": str(run)}
    if (run / REPORT).exists():
        facts["Report"] = str(run / REPORT)
    width = max(map(len, facts))
    lines = [
        f"{manifest.run_id}: {status_text(manifest)}",
        *(f"  {name:{width}}  {value}" for name, value in facts.items()),
    ]
    lines += filter(None, [manifest.serving, manifest.detail])
    return printable("\n".join([*lines, "Next:", *(f"  {step}" for step in next_steps(manifest, outputs))]))


def card_html(manifest: Manifest, outputs: Folder) -> str:
    colour = _STATUS_COLOURS.get(manifest.status, "#b8860b")
    facts = "".join(
        f'<div><div style="font-size:12px;opacity:.7">{escape(name)}</div>'
        f'<div style="font-size:16px">{escape(value)}</div></div>'
        for name, value in _facts(manifest).items()
    )
    notes = list(filter(None, [manifest.serving, manifest.detail]))
    notes += next_steps(manifest, outputs)[:1]
    # The classes keep Jupyter from reading the text between two dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="border:1px solid #8885;border-radius:6px;'
        f'border-left:5px solid {colour};padding:10px 14px;max-width:860px;font-family:sans-serif">'
        f'<b>{escape(manifest.run_id)}</b> <span style="color:{colour}">{escape(status_text(manifest))}</span>'
        f'<div style="display:flex;flex-wrap:wrap;gap:6px 28px;margin:8px 0">{facts}</div>'
        f'<pre style="white-space:pre-wrap;margin:0;font-size:12px;opacity:.8">{escape(chr(10).join(notes))}</pre>'
        "</div>"
    )
