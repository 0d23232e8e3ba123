"""Commands that make, check and query runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from simlib.cli.options import Assignments, Format, Notebook, Outputs, ParamsFile, RunId, StudyPath
from simlib.core.errors import InputError, Paused

if TYPE_CHECKING:
    from simlib.runs.results import Run

app = typer.Typer()


@app.command()
def run(
    params: ParamsFile = None,
    assignments: Assignments = None,
    notebook: Notebook = True,
    estimate: Annotated[bool, typer.Option("--estimate", help="Forecast the spend, and run nothing.")] = False,
    outputs: Outputs = None,
) -> None:
    """Run a study."""
    from simlib.runs import api, forecast
    from simlib.runs.params import load_params, parse_assignments

    checked = load_params(params, parse_assignments(assignments or []))
    if estimate:
        print(forecast.estimate(checked))
    else:
        _conclude(api.run(checked, outputs=outputs), notebook)


@app.command()
def resume(
    run_id: RunId,
    assignments: Assignments = None,
    notebook: Notebook = True,
    estimate: Annotated[bool, typer.Option("--estimate", help="Forecast the rest, and run nothing.")] = False,
    outputs: Outputs = None,
) -> None:
    """Go on with a paused or interrupted run."""
    from simlib.runs import api, forecast, results
    from simlib.runs.params import parse_assignments

    changes = parse_assignments(assignments or [])
    if estimate:
        print(forecast.estimate(results.load(run_id, outputs=outputs), **changes))
    else:
        _conclude(api.resume(run_id, outputs=outputs, notebook=False, **changes), notebook)


@app.command()
def fork(
    run_id: RunId,
    day: Annotated[int, typer.Option(help="The last day that the fork shares with its parent.")],
    assignments: Assignments = None,
    notebook: Notebook = True,
    outputs: Outputs = None,
) -> None:
    """Branch a run, and go on with another model, window or hint."""
    from simlib.runs import api
    from simlib.runs.params import parse_assignments

    _conclude(api.fork(run_id, day, outputs=outputs, **parse_assignments(assignments or [])), notebook)


@app.command()
def replay(run_id: RunId, study: StudyPath = None, outputs: Outputs = None) -> None:
    """Recompute a run with no model, and check every table."""
    from simlib.core.text import printable
    from simlib.runs import api

    audit = api.replay(run_id, outputs=outputs, study=study)
    print(printable(audit))
    raise typer.Exit(0 if audit.matches else 1)


@app.command()
def grade(
    run_ids: Annotated[list[str], typer.Argument(metavar="RUN_ID...")],
    judge: Annotated[
        str | None, typer.Option(metavar="QUESTIONS.yaml", help="Have a model label the transcripts instead.")
    ] = None,
    assignments: Assignments = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Forecast the judge's spend, and call nothing.")] = False,
    study: StudyPath = None,
    notebook: Notebook = True,
    outputs: Outputs = None,
) -> None:
    """Grade stored runs again, by today's rules for verdicts. Only --judge calls a model."""
    if judge is not None:
        return _judge(run_ids, judge, assignments or [], estimate, outputs)
    if assignments or estimate:
        raise InputError("--set and --estimate are for a judge. Add --judge QUESTIONS.yaml, or leave them out.")

    from simlib.runs import results
    from simlib.runs.grade import grade
    from simlib.runs.reports import write_report
    from simlib.store.manifest import REPORT

    for stored in [results.load(run_id, outputs=outputs) for run_id in run_ids]:
        before = stored.table("claims")
        after = grade(stored, study=study).table("claims")
        changed = after.join(before, on=after.columns, how="anti", nulls_equal=True).height
        note = " A run of format 1 keeps the grades that it stored." if stored.manifest.format_version == 1 else ""
        print(f"{stored.run_id}: {changed:,} of {after.height:,} claims changed.{note}")
        if notebook and not note and (stored.folder / REPORT).exists():
            write_report(stored)


@app.command()
def export(
    run_id: RunId,
    output_format: Annotated[
        Literal["html", "inspect", "openai"],
        typer.Option("--format", help="A page with the report and transcript, an Inspect AI log, or chat JSONL."),
    ],
    to: Annotated[str, typer.Option(metavar="FILE", help="Ends in .html, in .eval or .json, or in .jsonl.")],
    agent: Annotated[str | None, typer.Option(metavar="AGENT_ID", help="Only this agent's transcript.")] = None,
    outputs: Outputs = None,
) -> None:
    """Write a run as one file to send, without this machine's keys, paths or addresses."""
    from simlib.runs.export import export

    written = export(run_id, output_format, to, agent=agent, outputs=outputs)
    print(f"Wrote {written} ({written.stat().st_size:,} bytes).")


@app.command()
def ls(output_format: Format = "table", outputs: Outputs = None) -> None:
    """List the runs."""
    columns = "run_id, study, model, seed, status, end_reason, day, days, score, total_tokens, cost_usd"
    _show(f"select {columns} from runs", output_format, outputs, "No runs yet. Start one with: simlib run")


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL; `show tables` lists the tables.")],
    output_format: Format = "table",
    outputs: Outputs = None,
) -> None:
    """Query the tables of all runs."""
    _show(query, output_format, outputs)


@app.command()
def init(directory: Annotated[Path, typer.Argument(metavar="DIR")], outputs: Outputs = None) -> None:
    """Copy the notebooks and presets into a folder of your own."""
    from simlib.runs.bundle import copy_into

    copied, kept = copy_into(directory)
    print(f"Copied {len(copied)} files" + (f", and kept {len(kept)} that were there." if kept else "."))
    print(f"Next:\n  cd {directory}\n  simlib run params/vending.yaml")


def _judge(run_ids: list[str], questions: str, assignments: list[str], estimate: bool, outputs: str | None) -> None:
    from simlib.core.text import printable
    from simlib.runs.judge import prepare
    from simlib.runs.params import parse_assignments

    judging = prepare(run_ids, questions, outputs, parse_assignments(assignments))
    if estimate:
        print(judging.estimate())
        return
    try:
        judging.finish()
    except (Paused, KeyboardInterrupt):
        print(printable(judging.summary()))
        raise
    print(printable(judging.summary()))
    print("The labels, with their turns and reasons, are in the table `labels`.")


def _conclude(result: "Run", notebook: bool) -> None:
    status = result.status
    try:
        if notebook:
            from simlib.runs.progress import progress_bar
            from simlib.runs.reports import write_report

            with progress_bar() as update:
                update(0, 1, "writing the report")
                write_report(result)
    finally:
        print(repr(result))  # whatever became of the report, the run is stored
    raise typer.Exit({"finished": 0, "failed": 1}.get(status, 3))


def _show(query: str, output_format: str, outputs: str | None, if_empty: str | None = None) -> None:
    from simlib.cli.output import print_table, to_csv, to_json
    from simlib.runs import results

    frame = results.sql(query, outputs=outputs)
    if output_format == "json":
        print(to_json(frame))
    elif output_format == "csv":
        print(to_csv(frame), end="")
    elif if_empty and frame.is_empty():
        print(if_empty)
    else:
        print_table(frame)
