"""The MCP command."""

import sys
from importlib.util import find_spec
from typing import Annotated

import typer

from simlib.cli.options import Assignments, Outputs, ParamsFile
from simlib.core.errors import InputError

app = typer.Typer()


@app.command()
def mcp(
    params: ParamsFile = None,
    assignments: Assignments = None,
    run_id: Annotated[str | None, typer.Option("--run", metavar="RUN_ID", help="Take up this run.")] = None,
    new: Annotated[bool, typer.Option("--new", help="Start afresh, even if a run is waiting.")] = False,
    outputs: Outputs = None,
) -> None:
    """Let an MCP client play the vending study over stdio.

    A client reconnects by starting the same command again: it gets the unfinished run that has these params.
    """
    if find_spec("mcp") is None:
        raise InputError("simlib mcp needs an extra: pip install '.[mcp]'")
    from simlib.apps.mcp_server import serve
    from simlib.runs.game import play, seat_params
    from simlib.runs.params import parse_assignments
    from simlib.runs.results import warehouse

    checked = seat_params(params, parse_assignments(assignments or []), "mcp")
    if run_id is None and not new:
        stored, wanted = warehouse(outputs).manifests(), checked.model_dump(mode="json")
        run_id = next((run.run_id for run in stored[::-1] if run.params == wanted and run.status != "finished"), None)
    with play(run_id=run_id, outputs=outputs) if run_id else play(checked, outputs=outputs) as game:
        print(f"Serving {game.run_id}, day {game.day}.", file=sys.stderr)
        serve(game)
