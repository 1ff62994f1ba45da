"""JSON records, one observation each: a poll of Kafka, or lines of a file.

Arrow parses all the records at once. Those that it cannot settle go through Python's parser one by one, so a bad
record costs time but never its neighbours.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from forewarn.errors import listed, quoted
from forewarn.limits import MAX_RECORD_BYTES
from forewarn.observations.batch import NO_EVENT
from forewarn.observations.cells import TOO_LARGE, Rejection
from forewarn.observations.columns import SOLE_ENTITY, Decoded, Layout, decode_columns

_RECORDS_AT_ONCE = 65_536
_SPARSE_KEYS = 64
_SPARSENESS = 4
_KEY_OF_A_NUMBER = re.compile(rb'[{,]\s*+("(?:[^"\\\0-\x1f]++|\\["\\/]|\\u[0-9a-fA-F]{4})*+")\s*+:\s*+-?[0-9]')


class _Number(str):
    """A JSON number, as it was typed."""


class _Unreadable(Exception):
    pass


_PARSER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number)


def decode_json(records: Sequence[bytes], layout: Layout) -> Decoded:
    """Field names with dots are paths into nested objects, unless a key has that very name."""
    if layout.finds_readings:
        counts = Counter(_KEY_OF_A_NUMBER.findall(b"\n".join(records)))
        # Each key costs a whole column, so rare ones must not outweigh the values that there are.
        keys = [
            key for key, _ in counts.most_common(_SPARSE_KEYS + _SPARSENESS * counts.total() // max(len(records), 1))
        ]
        if len(keys) < len(counts):
            _warn_of_sparse_keys()
        layout = layout.offered(json.loads(key.decode(errors="replace")) for key in keys)
    parts = []
    for start in range(0, len(records), _RECORDS_AT_ONCE):
        some = records[start : start + _RECORDS_AT_ONCE]
        whole, settled = _decode_together(some, layout), np.zeros(len(some), np.bool_)
        if whole is not None:
            settled[whole.places] = True
            parts.append(whole.placed_at(start + np.arange(len(some))))
        if len(rest := np.flatnonzero(~settled)):
            parts.append(_decode_singly([some[row] for row in rest.tolist()], layout).placed_at(start + rest))
    return Decoded.concatenate(parts)


@cache
def _warn_of_sparse_keys() -> None:
    logging.getLogger(__name__).warning(
        "The records have very many numeric fields that few of them share, so only the commonest are readings. "
        "Name those that matter (--reading, or `fields.readings`)."
    )


def _decode_together(records: Sequence[bytes], layout: Layout) -> Decoded | None:
    """The records that are plainly good, when all have the types of the first."""
    if max(map(len, records)) > MAX_RECORD_BYTES:
        return None
    try:
        first = _parse(records[0])
        paths = [[field] if field in first or field in layout.optional else field.split(".") for field in layout.fields]
        time, *names = (_look_up(first, field) for field in layout.fields[:3])
        types = [_arrow_type(time, pa.float64()), *(_arrow_type(name, pa.string()) for name in names)]
        types += [pa.float64()] * len(layout.readings)
        # Each record is wrapped, so that an empty, cut or doubled one is an error and cannot shift its neighbours.
        text = b"".join((b'{"r":', b'}\n{"r":'.join(records), b"}"))
        table = pa.json.read_json(
            pa.BufferReader(text),
            pa.json.ReadOptions(use_threads=False, block_size=len(text)),
            pa.json.ParseOptions(
                pa.schema([("r", _nested_type(list(zip(paths, types, strict=True))))]),
                unexpected_field_behavior="ignore",
            ),
        )
        table.validate(full=True)
    except (_Unreadable, pa.ArrowException, OverflowError):
        return None
    if len(table) != len(records):
        return None
    columns = [_column_at(table.column(0).combine_chunks(), path) for path in paths]
    if layout.entity is None and columns[1].null_count == len(records):
        columns[1] = None
    batch, places, _ = decode_columns(columns, layout)
    complete = batch.event != NO_EVENT
    for values in batch.readings.values():
        complete |= ~np.isnan(values)
    return Decoded(batch, places, {}) if complete.all() else Decoded(batch[complete], places[complete], {})


def _arrow_type(value: object, if_fractional: pa.DataType) -> pa.DataType:
    if not isinstance(value, _Number):
        return pa.string()
    return pa.int64() if value.isdigit() else if_fractional


def _nested_type(leaves: list[tuple[list[str], pa.DataType]]) -> pa.DataType:
    if not all(path for path, _ in leaves):
        return leaves[0][1]
    keys = dict.fromkeys(path[0] for path, _ in leaves)
    return pa.struct(
        [(key, _nested_type([(path[1:], kind) for path, kind in leaves if path[0] == key])) for key in keys]
    )


def _column_at(column: pa.Array, path: list[str]) -> pa.Array:
    for key in path:
        column = column.flatten()[column.type.get_field_index(key)]
    return column


def _decode_singly(records: Sequence[bytes], layout: Layout) -> Decoded:
    rows, places, rejections = [], [], {}
    for place, record in enumerate(records):
        try:
            rows.append(_texts_of(_parse(record), layout))
            places.append(place)
        except _Unreadable as error:
            rejections[place] = error.args[0]
    columns = [pa.array([row[field] for row in rows], pa.string()) for field in range(len(layout.fields))]
    decoded = decode_columns(columns, layout).placed_at(np.array(places, np.int64))
    return decoded._replace(rejections=decoded.rejections | rejections)


def _parse(record: bytes) -> dict[str, Any]:
    if len(record) > MAX_RECORD_BYTES:
        raise _Unreadable(TOO_LARGE)
    try:
        content = _PARSER.decode(record.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise _Unreadable(Rejection("syntax", f"not one JSON object in UTF-8: {error}.")) from None
    if not isinstance(content, dict):
        raise _Unreadable(Rejection("syntax", "not a JSON object."))
    return content


def _look_up(content: Any, field: str) -> Any:
    if field in content:
        return content[field]
    for key in field.split("."):
        content = content.get(key) if isinstance(content, dict) else None
    return content


def _texts_of(content: dict[str, Any], layout: Layout) -> list[bytes | None]:
    time, entity, event, *values = (_look_up(content, field) for field in layout.fields)
    if time is None:
        raise _Unreadable(Rejection("time", f"no time in {quoted(layout.time)}. The fields are {listed(content)}."))
    numbers = (value for key, value in content.items() if key not in layout.fields[:2])
    if event in (None, "") and not any(isinstance(value, _Number) for value in (*values, *numbers)):
        message = f"no event in {quoted(layout.fields[2])} and no reading. The fields are {listed(content)}."
        raise _Unreadable(Rejection("event", message))
    values = [
        None if name in layout.optional and not isinstance(value, _Number) else value
        for name, value in zip(layout.readings, values, strict=True)
    ]
    if entity is None and layout.entity is None:
        entity = SOLE_ENTITY
    try:
        return [None if value is None else value.encode() for value in (time, entity, event, *values)]
    except (AttributeError, UnicodeError):
        raise _Unreadable(Rejection("syntax", f"{listed(layout.fields)} must each be text or a number.")) from None
