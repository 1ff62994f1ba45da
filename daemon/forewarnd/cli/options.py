"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

_INPUT = "Reading the input"

Files = Annotated[list[Path], typer.Argument(metavar="FILE", help="CSV, JSON Lines or Parquet, plain or gzipped.")]
ModelFile = Annotated[Path, typer.Option("--model", metavar="MODEL", help="The model file.")]
Target = Annotated[str, typer.Option("--target", metavar="EVENT", help="The event to warn of.")]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="Stop the clock here, and not at the last observation.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, not a table.")]

TimeColumn = Annotated[
    str | None,
    typer.Option("--time", metavar="COLUMN", help="The column of times, if not `time`.", rich_help_panel=_INPUT),
]
EntityColumn = Annotated[
    str | None,
    typer.Option("--entity", metavar="COLUMN", help="The column of machines, if not `entity`.", rich_help_panel=_INPUT),
]
EventColumn = Annotated[
    str | None,
    typer.Option("--event", metavar="COLUMN", help="The column of events, if not `event`.", rich_help_panel=_INPUT),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        metavar="ZONE",
        help="The zone of times that have none. Default: the model's, or UTC.",
        rich_help_panel=_INPUT,
    ),
]
