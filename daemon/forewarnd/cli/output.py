"""Results on standard output: JSON Lines for programs, text for people."""

import json
import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from forewarn.patterns.model import Model


def printable(text: str) -> str:
    """Escape what a terminal would obey, such as colour codes and line ends."""
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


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


def describe_seconds(*bounds: float | None) -> str:
    from forewarn.durations import SECOND, describe_duration

    return " to ".join("-" if seconds is None else describe_duration(seconds * SECOND) for seconds in bounds)


def describe_model(model: "Model") -> str:
    """A learned model: each chain as a sentence, then its record."""
    from forewarn.durations import format_duration

    sentences = []
    for pattern in model.patterns:
        first, *later = pattern.steps.values()
        delays = (" to ".join(format_duration(bound or 0) for bound in each.delay) for each in pattern.constraints)
        steps = (f", then {event} {delay} later" for event, delay in zip(later, delays, strict=True))
        absences = (f", with no {each.event} in the last {format_duration(each.last or 0)}" for each in pattern.require)
        sentences.append(f"  - {first}{''.join(steps)}{''.join(absences)}")
    return "\n".join(map(printable, [*sentences, model.description]))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else printable(str(value))
