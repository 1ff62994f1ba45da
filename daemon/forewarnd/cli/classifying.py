"""`forewarn classify`: label entities or runs from examples."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import forewarn
from forewarn.errors import InputError, quoted
from forewarnd.cli.options import EntityColumn, EventColumn, Files, Json, TimeColumn, Timezone
from forewarnd.cli.output import print_json, print_table, printable, rows_of

_RUNS = "Runs"
_MINING = "Which sequences to use"
_PAPER = "To reproduce the CBS_CLASS* paper"


def classify(
    files: Files,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The examples: a CSV with the columns `entity` and `label`.")
    ] = None,
    method: Annotated[Literal["sequences"], typer.Option(help="What tells the labels apart.")] = "sequences",
    as_json: Json = False,
    end: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EVENT=LABEL",
            help="In place of --labels: an event that ends a run, and that run's label. Repeat it for each.",
            rich_help_panel=_RUNS,
        ),
    ] = None,
    watch: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Learn a model that warns of runs with this label.", rich_help_panel=_RUNS),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="With --watch: the model file to write.", rich_help_panel=_RUNS)
    ] = None,
    support: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Of one label's examples. Default: 10%.", rich_help_panel=_MINING),
    ] = None,
    min_length: Annotated[
        int | None, typer.Option(metavar="N", help="The fewest events. Default: 1.", rich_help_panel=_MINING)
    ] = None,
    max_length: Annotated[
        int | None, typer.Option(metavar="N", help="The most events. Default: 3.", rich_help_panel=_MINING)
    ] = None,
    contains: Annotated[
        list[str] | None,
        typer.Option(metavar="EVENT", help="Only those with this event. Repeatable.", rich_help_panel=_MINING),
    ] = None,
    excludes: Annotated[
        list[str] | None,
        typer.Option(metavar="EVENT", help="Only those without this event. Repeatable.", rich_help_panel=_MINING),
    ] = None,
    score: Annotated[
        Literal["weighted", "paper"],
        typer.Option(help="Weigh a sequence by how well it tells labels apart, or by length.", rich_help_panel=_PAPER),
    ] = "weighted",
    time: TimeColumn = None,
    entity: EntityColumn = None,
    event: EventColumn = None,
    timezone: Timezone = None,
) -> None:
    """Learn from labelled entities or runs, and label the others."""
    ends = _parse_ends(end or [])
    options = {"time": time, "entity": entity, "event": event, "timezone": timezone, "support": support}
    mining = {"min_length": min_length, "max_length": max_length, "contains": contains, "excludes": excludes}
    if watch is None and out is None:
        rows = rows_of(forewarn.classify(files, labels, ends=ends, method=method, score=score, **options, **mining))
        if not rows:
            print(
                f"Nothing to label: {'every run has ended' if ends else 'every entity has a label'}.", file=sys.stderr
            )
        if as_json:
            print_json(rows)
        else:
            print_table([row | {"sequences": "; ".join(row["sequences"]) or None} for row in rows])
        return
    if watch is None or out is None or not ends or labels or score == "paper":
        raise InputError("--watch, --out and --end go together, without --labels or --score paper.")
    if out.resolve() in map(Path.resolve, files):
        raise InputError(f"{out} is an input file. Give --out another name.")
    model = forewarn.watch_runs(files, ends, watch, **options, **mining)
    model.save(out)
    if as_json:
        print_json([each.to_plain() for each in model.scores])
    count = sum(len(each.weights) for each in model.scores)
    summary = f"Wrote {out}, with {count} sequence{'s' * (count != 1)}."
    print(printable(summary), printable(model.description), sep="\n", file=sys.stderr)


def _parse_ends(given: list[str]) -> dict[str, str]:
    ends: dict[str, str] = {}
    for each in given:
        event, _, label = each.rpartition("=")
        if not (event and label):
            raise InputError(f"--end {quoted(each)} needs an event and a label. Write it as batch.scrap=bad.")
        if ends.setdefault(event, label) != label:
            raise InputError(f"--end gives {quoted(event)} two labels. Keep one.")
    return ends
