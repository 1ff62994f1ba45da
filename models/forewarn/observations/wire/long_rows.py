"""Cells with a row for each reading or event.

Columns of text are dictionaries, so that a long text is held once however many rows share it.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from forewarn.arrays import Ints, offsets, ranges
from forewarn.errors import quoted
from forewarn.limits import MAX_NAME_BYTES
from forewarn.observations.cells import Cells, Rejection
from forewarn.observations.wire.records import BadRecord, read_each

COLUMNS = ("time", "entity", "event", "reading", "value")
NO_READING, NO_VALUE = (None,), (math.nan,)

Time: TypeAlias = int | float | str | None
# Rows that differ only in reading and value: time, entity, event, readings, values, and the text of each extra column.
# A plain tuple, since naming its parts would add a tenth to the cost of reading.
Rows: TypeAlias = tuple[Time, str | None, str | None, tuple[str | None, ...], Iterable[float], Sequence[str | None]]


def extra_columns(wanted: Collection[str]) -> list[str]:
    return [name for name in dict.fromkeys(wanted) if name not in COLUMNS]


def checked_name(name: str) -> str:
    if len(name.encode()) > MAX_NAME_BYTES:
        raise BadRecord(f"the name {quoted(name)} is longer than the limit of 1 KiB.", "limit")
    return name


def as_text(value: object) -> str | None:
    """A single value as a person would write it in a filter.

    >>> as_text(3.0), as_text(True), as_text([1])
    ('3', 'true', None)
    """
    if isinstance(value, str):
        return value
    return str(value).lower().removesuffix(".0") if isinstance(value, int | float) else None


def read_long_rows(records: Sequence[bytes], rows_of: Callable[[bytes], list[Rows]], extras: Sequence[str]) -> Cells:
    rejections: dict[int, Rejection] = {}
    found = [(place, *rows) for place, content in read_each(records, rows_of, rejections) for rows in content]
    places, times, entities, events, readings, values, texts = zip(*found, strict=True) if found else [()] * 7
    # Few lists of readings are distinct, so each name is handled once for its list and not once for each row.
    shapes: dict[tuple[str | None, ...], int] = {}
    shape = np.array([shapes.setdefault(names, len(shapes)) for names in readings], np.int64)
    widths = np.array([len(names) for names in shapes], np.int64)
    origin = np.repeat(np.arange(len(found)), widths[shape])
    numbers = np.fromiter(chain.from_iterable(values), np.float64, len(origin))
    columns = {
        "time": _time_column(times, origin),
        "entity": _text_column(entities, origin),
        "event": _text_column(events, origin),
        "reading": _text_column(list(chain.from_iterable(shapes)), ranges(offsets(widths)[shape], widths[shape])),
        "value": pa.array(numbers, mask=~np.isfinite(numbers)),
    }
    columns |= {name: _text_column([row[column] for row in texts], origin) for column, name in enumerate(extras)}
    return Cells(columns, np.array(places, np.int64)[origin], rejections)


def _text_column(texts: Sequence[str | None], origin: Ints) -> pa.Array:
    return pa.array(texts, pa.string()).dictionary_encode().take(origin)


def _time_column(times: Sequence[Time], origin: Ints) -> pa.Array:
    if all(time is None or (type(time) is int and abs(time) < 2**63) for time in times):
        return pa.array(times, pa.int64()).take(origin)
    return _text_column([None if time is None else str(time) for time in times], origin)
