"""Results on standard output: JSON Lines for programs, text for people."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from forewarn.patterns.model import Model


def printable(text: str) -> str:
    """Escape what a terminal would obey, such as colour codes and line ends."""
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def rows_of(frame: "pd.DataFrame") -> list[dict[Any, Any]]:
    return [
        {key: None if isinstance(value, float) and math.isnan(value) else value for key, value in row.items()}
        for row in frame.to_dict("records")
    ]


def print_json(rows: list[dict[Any, Any]]) -> None:
    for row in rows:
        print(json.dumps(row))


def print_table(rows: list[dict[str, Any]]) -> None:
    """Numbers line up on the right. Nothing is cut or wrapped."""
    from rich.cells import cell_len

    columns = []
    for heading in rows[0] if rows else ():
        cells = [heading, *(_cell(row[heading]) for row in rows)]
        width, is_number = max(map(cell_len, cells)), type(rows[0][heading]) in (int, float)
        gaps = (" " * (width - cell_len(cell)) for cell in cells)
        columns.append([gap + cell if is_number else cell + gap for gap, cell in zip(gaps, cells, strict=True)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """On standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda doing, done, total: bar.update(task, description=printable(doing), completed=done, total=total)


def describe_seconds(*bounds: float | None) -> str:
    from forewarn.durations import SECOND, describe_duration

    return " to ".join("-" if seconds is None else describe_duration(seconds * SECOND) for seconds in bounds)


def describe_model(model: "Model") -> str:
    """A learned model: each pattern as a sentence, then its record."""
    from forewarn.patterns.wording import describe_pattern

    sentences = [f"  - {describe_pattern(pattern, model.titles)}" for pattern in model.patterns]
    return "\n".join(map(printable, [*sentences, *model.description.split("\n")]))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else printable(str(value))
