"""Arguments that several commands take."""

from typing import Annotated, Literal

import typer

Outputs = Annotated[
    str | None, typer.Option(metavar="FOLDER|URL", help="Where runs are kept. Default: $SIMLIB_OUTPUTS, else outputs/.")
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting by its dotted key. May be repeated.")
]
ParamsFile = Annotated[str | None, typer.Argument(metavar="[PARAMS.yaml]", help="Default: the vending study.")]
RunId = Annotated[str, typer.Argument(metavar="RUN_ID", help="As `simlib ls` shows it.")]
Notebook = Annotated[bool, typer.Option(help="Execute the study's notebook, and keep it as the run's report.")]
Format = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="json is one array of objects.")]
StudyPath = Annotated[
    str | None, typer.Option(metavar="IMPORT_PATH", help="For a plug-in study that you have not run on this machine.")
]
