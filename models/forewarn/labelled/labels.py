"""The label of each entity, from a CSV file or a workbook, a DataFrame or a mapping. Names stay text."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from forewarn.errors import InputError, listed, quoted
from forewarn.observations.decoded import first_fault
from forewarn.observations.files import read_columns

Labels: TypeAlias = pd.DataFrame | Mapping[Any, Any] | str | PathLike[str]

_COLUMNS = "entity", "label"


def read_labels(given: Labels) -> dict[str, str]:
    """An entity whose label is blank is left out."""
    labels: dict[str, str] = {}
    for place, entity, label in _records(given):
        if label and not entity:
            raise InputError(f"{place}: the label {quoted(label)} has no entity.")
        if label and labels.setdefault(entity, label) != label:
            raise InputError(
                f"{place}: {quoted(entity)} is labelled both {quoted(labels[entity])} and {quoted(label)}. Keep one."
            )
    return labels


def _records(given: Labels) -> Iterator[tuple[str, str, str]]:
    if isinstance(given, str | PathLike):
        yield from _lines(Path(given))
    elif isinstance(given, pd.DataFrame):
        frame = given.reset_index() if "entity" in given.index.names and "entity" not in given else given
        columns = (frame.iloc[:, place] for place in _find_columns(list(map(str, frame.columns))))
        for row, entity, label in zip(given.index, *columns, strict=True):
            yield f"labels, row {quoted(row)}", _text(entity), _text(label)
    elif hasattr(given, "items"):
        yield from (("labels", _text(entity), _text(label)) for entity, label in given.items())
    else:
        raise InputError("Labels are a file, a DataFrame, or a mapping from each entity to its label.")


def _lines(path: Path) -> Iterator[tuple[str, str, str]]:
    columns, places, rejections = read_columns(path, _COLUMNS)
    if rejections:
        place, message = first_fault(rejections)
        raise InputError(f"{path}, line {place + 1}: {message}")
    for place, entity, label in zip(places, *(columns[name].to_pylist() for name in _COLUMNS), strict=True):
        yield f"{path}, line {place + 1}", _text(entity), _text(label)


def _find_columns(header: list[str]) -> list[int]:
    names = [name.strip().lower() for name in header]
    for name in _COLUMNS:
        if name not in names:
            found = f", and has {listed(header)}" if header else ""
            raise InputError(f"labels: no column {name!r}. It needs 'entity' and 'label'{found}.")
    return [names.index(name) for name in _COLUMNS]


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    # One missing value turns a column of whole numbers into floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
