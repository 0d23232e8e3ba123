"""The sweep command."""

import typer

app = typer.Typer()
