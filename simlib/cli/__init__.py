"""The `simlib` command. Imports wait inside the commands, so that --help is quick."""

import sys
import warnings

import typer

from simlib.cli import apps, check, mcp, runs, sweep
from simlib.core.errors import Interrupted, Paused, SimlibError
from simlib.core.startup import hurry_imports

_INTERRUPTED = 130  # how Typer exits after Ctrl-C

app = typer.Typer(
    help="Study how LLM agents lose coherence over long horizons.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for group in (runs, check, sweep, apps, mcp):
    app.add_typer(group.app)


def main() -> None:
    hurry_imports()
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except SystemExit as done:
        if done.code != _INTERRUPTED:
            raise
        cause: BaseException | None = done
        while cause and not isinstance(cause, Interrupted):
            cause = cause.__context__
        print(cause or "Stopped. `simlib ls` lists the runs.", file=sys.stderr)
        sys.exit(Paused.exit_status)
    except SimlibError as error:
        from simlib.core.text import printable

        print(f"Error: {printable(error)}", file=sys.stderr)
        sys.exit(error.exit_status)
