"""Arguments and options that several commands take."""

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from forewarn.errors import InputError, quoted
from forewarnd.store import BUCKET_SCHEME, open_storage

_Command = TypeVar("_Command", bound=Callable[..., None])

_INPUT = "Reading the input"


def _file_or_bucket(given: str) -> object:
    return open_storage(given) if given.startswith(BUCKET_SCHEME) else Path(given)


Files = Annotated[
    list[Any],
    typer.Argument(
        metavar="FILE",
        parser=_file_or_bucket,
        help="CSV, JSON Lines or Parquet, plain or gzipped, or a daemon's history.",
    ),
]
ModelFile = Annotated[Path, typer.Option("--model", metavar="MODEL", help="The model file.")]
Target = Annotated[str, typer.Option("--target", metavar="EVENT", help="The event to warn of.")]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="Stop the clock here, and not at the last observation.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, not a table.")]
Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="NAME=GLOB", help="Make the target a family of events. Repeat it for each member."),
]
Labels = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The examples: a CSV with the columns `entity` and `label`.")
]
Ends = Annotated[
    list[str] | None,
    typer.Option(
        "--end",
        metavar="EVENT=LABEL",
        help="In place of --labels: an event that ends a run, and that run's label. Repeat it for each.",
    ),
]
Readings = Annotated[
    list[str] | None,
    typer.Option(
        "--reading",
        metavar="COLUMN",
        help="Use only this reading. Repeatable; `none` uses none. Default: every column of numbers.",
        rich_help_panel=_INPUT,
    ),
]

_COLUMNS = {
    "time": ("COLUMN", "The column of times, if not `time`."),
    "entity": ("COLUMN", "The column of machines, if not `entity`."),
    "event": ("COLUMN", "The column of events, if not `event`."),
    "timezone": ("ZONE", "The zone of times that have none. Default: the model's, or UTC."),
}


def with_columns(command: _Command) -> _Command:
    """Give a command that reads files the options that name columns, which arrive in its `**columns`."""
    *own, _ = signature(command).parameters.values()
    for name, (metavar, text) in _COLUMNS.items():
        option = typer.Option(f"--{name}", metavar=metavar, help=text, rich_help_panel=_INPUT)
        own.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]))
    command.__signature__ = Signature(own)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in own}
    return command


def chosen_readings(given: list[str] | None) -> list[str] | None:
    return [] if given == ["none"] else given


def check_is_not_input(out: Path, inputs: Iterable[object]) -> None:
    if out.resolve() in (path.resolve() for path in inputs if isinstance(path, Path)):
        raise InputError(f"{out} is an input file. Give --out another name.")


def parse_ends(given: list[str] | None) -> dict[str, str]:
    ends: dict[str, str] = {}
    for each in given or ():
        event, _, label = each.rpartition("=")
        if not (event and label):
            raise InputError(f"--end {quoted(each)} needs an event and a label. Write it as batch.scrap=bad.")
        if ends.setdefault(event, label) != label:
            raise InputError(f"--end gives {quoted(event)} two labels. Keep one.")
    return ends


def parse_groups(given: list[str] | None) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, _, member in (each.partition("=") for each in given or ()):
        if not member:
            raise InputError(f"--group {quoted(name)} has no member. Write it as pump.trip='trip.*'.")
        groups.setdefault(name, []).append(member)
    return groups
