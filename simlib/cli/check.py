"""The check command."""

from typing import Annotated

import typer

from simlib.cli.options import Assignments, Outputs

app = typer.Typer()


@app.command()
def check(
    file: Annotated[
        str | None, typer.Argument(metavar="[PARAMS.yaml]", help="Or a sweep file. Default: the vending study.")
    ] = None,
    assignments: Assignments = None,
    outputs: Outputs = None,
) -> None:
    """Try each model with a few small calls, before you pay for a run."""
    from simlib.runs.params import parse_assignments
    from simlib.sweeps.check import check

    result = check(file, outputs=outputs, **parse_assignments(assignments or []))
    print(repr(result))
    raise typer.Exit(0 if result.passed else 1)
