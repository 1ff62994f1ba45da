"""`forewarn mine factors` and `forewarn mine influence`: which readings move before which."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import forewarn
from forewarnd.cli.mining import Window
from forewarnd.cli.options import Files, Groups, Json, Readings, chosen_readings, parse_groups, with_columns
from forewarnd.cli.output import describe_seconds, print_json, print_table, rows_of

_PAPER = "To reproduce the paper"


@with_columns
def factors(
    files: Files,
    reference: Annotated[str, typer.Option(metavar="NAME", help="The reading or event to look around.")],
    max_lag: Annotated[int, typer.Option(metavar="SAMPLES", help="How far to look on each side.")] = 2,
    directed: Annotated[
        bool, typer.Option("--directed", help="Look apart at where the reference accelerates and decelerates.")
    ] = False,
    group: Groups = None,
    as_json: Json = False,
    bare: Annotated[
        bool, typer.Option("--bare", help="Compare bare counts: no noise floor, no test.", rich_help_panel=_PAPER)
    ] = False,
    rate: Annotated[
        float | None,
        typer.Option(help="With --bare: the least relative change of slope. Default: 1.5.", rich_help_panel=_PAPER),
    ] = None,
    reading: Readings = None,
    **columns: Any,
) -> None:
    """The readings that change course just before a reference, or just after it."""
    frame = forewarn.mine_factors(
        files,
        reference,
        readings=chosen_readings(reading),
        groups=parse_groups(group),
        max_lag=max_lag,
        directed=directed,
        bare=bare,
        rate=rate,
        **columns,
    )
    rows = rows_of(frame)
    if not rows:
        print("No factor: no reading bends before or after the reference. Try a wider --max-lag.", file=sys.stderr)
    if as_json:
        print_json(rows)
        return
    shown = ["signal", "role", *["direction"] * directed, "lag", "delay", "effect", "at"]
    for row in rows:
        row["delay"], row["effect"] = describe_seconds(row["lag_seconds"]), f"{row['effect']:.1f}x"
        row["at"] = f"{row['count']} of {row['of']}"
    print_table([{key: row[key] for key in shown} for row in rows])


@with_columns
def influence(
    files: Files,
    share: Annotated[
        float | None, typer.Option(help="The part of a reading's samples in each outer range. Default: 0.3.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Use this model's signals as the ranges.")
    ] = None,
    window: Window = None,
    seed: Annotated[int, typer.Option(help="For sampling a large log.")] = 0,
    as_json: Json = False,
    reading: Readings = None,
    **columns: Any,
) -> None:
    """Which readings and events move which, in what direction and how soon."""
    frame = forewarn.mine_influence(
        files, model=model, readings=chosen_readings(reading), share=share, window=window, seed=seed, **columns
    )
    rows = rows_of(frame)
    if not rows:
        print("No influence: no variable follows another clearly enough.", file=sys.stderr)
    if as_json:
        print_json(rows)
        return
    for row in rows:
        row["delay"], row["strongest"] = describe_seconds(*row["delay_seconds"]), ", then ".join(row["strongest"])
    print_table([{key: row[key] for key in ("from", "to", "effect", "delay", "count", "strongest")} for row in rows])
