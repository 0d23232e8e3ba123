"""Commands that serve the marimo apps."""

import os
import shlex
from typing import Annotated

import typer

from simlib.cli.options import Assignments, Outputs, ParamsFile
from simlib.core.errors import InputError

app = typer.Typer()

Port = Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes any free port.")]
Browser = Annotated[bool, typer.Option(help="Open the page in a browser.")]


@app.command()
def monitor(port: Port = 2718, browser: Browser = True, outputs: Outputs = None) -> None:
    """Watch runs in a browser, live or finished."""
    from simlib.apps.server import listen, serve
    from simlib.runs.results import warehouse

    warehouse(outputs).manifests()  # a folder that cannot be read is refused here, not on the page
    with listen(port) as listener:
        serve("monitor.py", listener, outputs, browser, "The monitor has stopped, so this page is out of date.")


@app.command()
def play(
    params: ParamsFile = None,
    assignments: Assignments = None,
    run_id: Annotated[str | None, typer.Option("--run", metavar="RUN_ID", help="Take up an earlier game.")] = None,
    port: Port = 2719,
    browser: Browser = True,
    outputs: Outputs = None,
) -> None:
    """Run the vending machine yourself, in a browser."""
    from simlib.analysis.summary import command
    from simlib.apps.play import RUN_VARIABLE, open_session
    from simlib.apps.server import listen, serve
    from simlib.runs import game
    from simlib.runs.params import parse_assignments

    if run_id and (params or assignments):
        raise InputError("--run takes up a game under its own settings, so it goes without PARAMS.yaml and --set.")
    with listen(port) as listener:
        if not run_id:
            with game.play(params, outputs=outputs, played_by="person", **parse_assignments(assignments or [])) as new:
                run_id = new.run_id
        session = open_session(outputs or None, run_id)
        with session.game as played:
            os.environ[RUN_VARIABLE] = run_id
            print(f"Playing {run_id}. Every move is saved.")
            again = command(f"play --run {shlex.quote(run_id)}", played.run.outputs)
            farewell = f"The server has stopped. Your moves are saved. If the game is not over: {again}"
            serve("play.py", listener, outputs, browser, farewell)
    print(repr(played.run))
    if played.done:
        print(session.own_score())
