"""The sweep command."""

from typing import Annotated

import typer

from simlib.cli.options import Assignments, Outputs

app = typer.Typer()


@app.command()
def sweep(
    file: Annotated[str, typer.Argument(metavar="SWEEP.yaml", help="See params/sweeps/ for examples.")],
    assignments: Assignments = None,
    workers: Annotated[
        int | None, typer.Option(help="Runs at once. Default: one a core if scripted, else what the endpoints take.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Forecast the spend, and run nothing.")] = False,
    notebook: Annotated[bool, typer.Option(help="Execute sweep.ipynb, and keep it as the sweep's report.")] = True,
    run_notebooks: Annotated[
        bool, typer.Option("--run-notebooks", help="Also execute the study's notebook for every run.")
    ] = False,
    moved: Annotated[
        bool, typer.Option("--moved", help="A model at a new address is the one that answered before.")
    ] = False,
    leave_behind: Annotated[
        bool, typer.Option("--leave-behind", help="Pay for new runs, though a change has left paid ones behind.")
    ] = False,
    outputs: Outputs = None,
) -> None:
    """Run models x settings x seeds x repeats. Run it again to go on, or to add to it."""
    from simlib import sweeps
    from simlib.runs.params import parse_assignments
    from simlib.sweeps.settings import read_sweep

    settings = read_sweep(file, parse_assignments(assignments or [])).model_dump()
    if estimate:
        print(sweeps.estimate_sweep(settings, outputs=outputs))
        return
    result = sweeps.sweep(
        settings,
        outputs=outputs,
        workers=workers,
        scheduler=scheduler,
        run_notebooks=run_notebooks,
        moved=moved,
        leave_behind=leave_behind,
    )
    print(repr(result), flush=True)
    if notebook:
        print(f"Report: {result.write_report()}")
    raise typer.Exit(result.exit_status)
