"""Commands that serve the marimo apps."""

import typer

app = typer.Typer()
