"""Cells with a row for each reading or event.

Columns of text are dictionaries, so that a long text is held once however many rows share it.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import Any, TypeAlias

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
# A plain tuple, since one is made for every record and a named one is slower to make.
Rows: TypeAlias = tuple[Time, str | None, str | None, tuple[str | None, ...], Iterable[float], Sequence[str | None]]


def extra_columns(wanted: Collection[str]) -> list[str]:
    return [name for name in dict.fromkeys(wanted) if name not in COLUMNS]


def checked_name(name: str) -> str:
    if len(name.encode()) > MAX_NAME_BYTES:
        raise BadRecord(f"the name {quoted(name)} is longer than the limit of 1 KiB.", "limit")
    return name


def are_numbers(values: Iterable[Any]) -> bool:
    try:
        # Several times quicker than asking each for its type.
        sum(values, 0.0)
    except (TypeError, OverflowError):
        return False
    return True


def as_text(value: object) -> str | None:
    """A single value as a person would write it in a filter.

    >>> as_text(3.0), as_text(True), as_text([1])
    ('3', 'true', None)
    """
    if value is None or isinstance(value, str):
        return value
    return str(value).lower().removesuffix(".0") if isinstance(value, int | float) else None


def read_long_rows(records: Sequence[bytes], rows_of: Callable[[bytes], list[Rows]], extras: Sequence[str]) -> Cells:
    rejections: dict[int, Rejection] = {}
    # Few lists of readings are distinct, so each name is handled once for its list and not once for each row.
    shapes: dict[tuple[str | None, ...], int] = {}
    # Flat lists, because a container kept for each record would keep the garbage collector busy.
    shared, values = list[Any](), list[float]()
    for place, content in read_each(records, rows_of, rejections):
        for time, entity, event, readings, own_values, own_texts in content:
            shared += place, shapes.setdefault(readings, len(shapes)), time, entity, event, *own_texts
            values += own_values
    stride = 5 + len(extras)
    places, shape_codes, times, entities, events, *texts = (shared[start::stride] for start in range(stride))
    shape, widths = np.array(shape_codes, np.int64), np.array([len(names) for names in shapes], np.int64)
    origin, numbers = np.repeat(np.arange(len(shape)), widths[shape]), np.fromiter(values, np.float64, len(values))
    columns = {
        "time": _time_column(times, origin),
        "entity": _text_column(entities, origin),
        "event": _text_column(events, origin),
        "reading": _text_column(list(chain.from_iterable(shapes)), ranges(offsets(widths)[shape], widths[shape])),
        "value": pa.array(numbers, mask=~np.isfinite(numbers)),
    }
    columns |= {name: _text_column(column, origin) for name, column in zip(extras, texts, strict=True)}
    return Cells(columns, np.array(places, np.int64)[origin], rejections)


def _text_column(texts: Sequence[str | None], origin: Ints) -> pa.Array:
    # Arrow would first copy every repeat, and a header's text may be repeated by thousands of messages.
    distinct = [text for text in dict.fromkeys(texts) if text is not None]
    code_of = {None: -1} | {text: code for code, text in enumerate(distinct)}
    codes = np.fromiter(map(code_of.__getitem__, texts), np.int32, len(texts))[origin]
    return pa.DictionaryArray.from_arrays(codes, pa.array(distinct, pa.string()), mask=codes < 0)


def _time_column(times: Sequence[Time], origin: Ints) -> pa.Array:
    if all(time is None or (type(time) is int and abs(time) < 2**63) for time in times):
        return pa.array(times, pa.int64()).take(origin)
    return _text_column([None if time is None else str(time) for time in times], origin)
