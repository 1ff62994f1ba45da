"""The cells of JSON records.

Arrow parses all the records that have the same types at once. Those that it cannot settle go through Python's parser
one by one, so a bad record costs time but never its neighbours.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.json

from forewarn.arrays import Bools, Ints
from forewarn.errors import quoted
from forewarn.limits import MAX_RECORD_BYTES
from forewarn.observations.cells import TOO_LARGE, Cells, Rejection
from forewarn.observations.records import Records

_SAMPLE = 16
_SHAPES = 3
_DEEPEST = 8

# The type of each key that is read. A leaf is one of Arrow's types.
_Shape: TypeAlias = "tuple[tuple[str, _Shape], ...] | pa.DataType"
_PYTHON_TYPES = {pa.string(): str, pa.int64(): int, pa.float64(): float, pa.bool_(): bool, pa.null(): type(None)}


class Number(str):
    """A JSON number, as it was typed."""


class Unreadable(Exception):
    """Its argument is a Rejection."""


_PARSER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)


def parse_record(record: bytes) -> dict[str, Any]:
    if len(record) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    try:
        content = _PARSER.decode(record.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        hint = " It starts as Avro does: set `format: avro`." * record.startswith(b"\0")
        hint += " Put each on one line, as `jq -c` does, or set `each`." * (record.strip() == b"{")
        raise Unreadable(Rejection("syntax", f"not one JSON object in UTF-8: {error}.{hint}")) from None
    if not isinstance(content, dict):
        raise Unreadable(
            Rejection("syntax", "not a JSON object." + " For an array, set `each`." * isinstance(content, list))
        )
    return content


class JsonReader:
    """`names` are paths, with dots for nested objects, unless a key has that very name.

    The `numeric` ones are read as numbers where they are, and the `optional` ones among those are otherwise missing.
    """

    def __init__(self, names: Sequence[str], numeric: Collection[str], optional: Collection[str]) -> None:
        self._names, self._numeric, self._optional = names, numeric, optional

    def read(self, records: Records, rows: Ints) -> list[Cells]:
        """A part for each shape. `records` are trimmed, and `rows` are those to read."""
        parts, is_plain = [], are_objects(records, rows)
        left, odd = (rows, []) if is_plain.all() else (rows[is_plain], [rows[~is_plain]])
        for _ in range(_SHAPES):
            if not len(left):
                break
            sample = sample_of(records, left)
            paths = self._paths()
            shape = self._shape(sample, paths)
            taken, others, table = left, left[:0], _table(records, left, shape)
            if table is None:
                fit = _have_shape(records, left, shape)
                taken, others = left[fit], left[~fit]
                table = _table(records, taken, shape) if len(taken) else None
            if table is None:
                break
            parts.append(Cells(self._columns(table, paths), taken, {}))
            left = others
        if len(rest := np.concatenate([*odd, left])) or not parts:
            parts.append(self._singly(records.some(rest), rest))
        return parts

    def read_if_like(self, sample: list[dict[str, Any]], records: Records, rows: Ints) -> Cells | None:
        """All at once, if no record has a key that the sample lacks, which saves looking for other keys."""
        paths = self._paths()
        shape = self._shape(sample, paths, with_others=True)
        table = _table(records, rows, shape, others="error") if are_objects(records, rows).all() else None
        return None if table is None else Cells(self._columns(table, paths), rows, {})

    def _paths(self) -> dict[str, list[list[str]]]:
        """A name with dots may be a key in one record and a path in the next."""
        return {
            name: [[name], *[name.split(".")] * ("." in name and name not in self._optional)] for name in self._names
        }

    def _shape(
        self, sample: list[dict[str, Any]], paths: dict[str, list[list[str]]], with_others: bool = False
    ) -> _Shape:
        tree: dict[str, Any] = {}
        for name, path in ((name, path) for name, own in paths.items() for path in own):
            node = tree
            for key in path[:-1]:
                node = node.setdefault(key, {}) if isinstance(node, dict) else None
            if isinstance(node, dict):
                node.setdefault(path[-1], self._type(name, [_at(each, path) for each in sample]))
        for record in sample if with_others else ():
            _add_others(tree, record, _DEEPEST)
        return _frozen(tree)

    def _type(self, name: str, values: list[Any]) -> pa.DataType:
        """That of most values. A name such as 1.50 must stay as it was typed, so it is no float."""
        values = [value for value in values if value is not None]
        numbers = [value for value in values if isinstance(value, Number)]
        if 2 * sum(isinstance(value, bool) for value in values) > len(values):
            return pa.bool_()
        if not values or 2 * len(numbers) < len(values):
            return pa.float64() if not values and name in self._numeric else pa.string()
        # A float cannot hold a time in nanoseconds.
        is_whole = all(number.lstrip("-").isdigit() for number in numbers)
        return pa.int64() if name not in self._numeric or (is_whole and len(numbers[0]) > 15) else pa.float64()

    def _columns(self, table: pa.Table, paths: dict[str, list[list[str]]]) -> dict[str, pa.ChunkedArray]:
        columns = {}
        for name, own in paths.items():
            found = [column for path in own if (column := _column_at(table, path)) is not None]
            found = [each for each in found if each.null_count < len(each)]
            if name in self._optional:
                found = [each for each in found if each.type in (pa.float64(), pa.int64())]
            if len(found) > 1:
                found = [pa.compute.coalesce(*(each.cast(pa.string()) for each in found))]
            columns[name] = found[0] if found else pa.nulls(len(table), pa.string())
        return columns

    def _singly(self, records: list[bytes], places: Ints) -> Cells:
        rows, kept, rejections = [], [], {}
        for place, record in zip(places.tolist(), records, strict=True):
            try:
                content = parse_record(record)
                rows.append([self._text(content, name) for name in self._names])
                kept.append(place)
            except Unreadable as error:
                rejections[place] = error.args[0]
        columns = {name: pa.array([row[at] for row in rows], pa.string()) for at, name in enumerate(self._names)}
        return Cells(columns, np.array(kept, np.int64), rejections)

    def _text(self, content: dict[str, Any], name: str) -> bytes | None:
        value = content.get(name)
        if name in self._optional:
            return value.encode() if isinstance(value, Number) else None
        value = _at(content, name.split(".")) if value is None else value
        try:
            return None if value is None else str(value).lower().encode() if isinstance(value, bool) else value.encode()
        except (AttributeError, UnicodeError):
            raise Unreadable(Rejection("syntax", f"{quoted(name)} must be text or a number.")) from None


def are_objects(records: Records, rows: Ints) -> Bools:
    """With a brace at each end, a record that is cut or doubled is an error, and cannot shift its neighbours."""
    sizes = records.ends - records.starts
    is_braced: Bools = (
        (records.first == ord("{")) & (records.last == ord("}")) & (sizes > 0) & (sizes <= MAX_RECORD_BYTES)
    )
    return is_braced if len(rows) == len(records) else is_braced[rows]


def sample_of(records: Records, rows: Ints) -> list[dict[str, Any]]:
    def readable() -> Iterator[dict[str, Any]]:
        for record in records.some(rows[:: len(rows) // _SAMPLE + 1]):
            try:
                yield parse_record(record)
            except Unreadable:
                continue

    return list(readable())


def _at(content: Any, path: Sequence[str]) -> Any:
    for key in path:
        content = content.get(key) if isinstance(content, dict) else None
    return content


def _add_others(tree: dict[str, Any], content: Mapping[str, Any], depth: int) -> None:
    for key, value in content.items():
        if isinstance(value, dict) and depth and isinstance(inner := tree.setdefault(key, {}), dict):
            _add_others(inner, value, depth - 1)
        elif isinstance(value, str | bool):
            kind = pa.float64() if isinstance(value, Number) else pa.string() if isinstance(value, str) else pa.bool_()
            tree.setdefault(key, kind)


def _frozen(tree: Any) -> _Shape:
    return tuple((key, _frozen(value)) for key, value in tree.items()) if isinstance(tree, dict) else tree


def _arrow_type(shape: _Shape) -> pa.DataType:
    return pa.struct([(key, _arrow_type(inner)) for key, inner in shape]) if isinstance(shape, tuple) else shape


def _table(records: Records, rows: Ints, shape: _Shape, others: str = "ignore") -> pa.Table | None:
    if 2 * len(rows) > len(records):
        is_left_out = records.starts < records.ends
        is_left_out[rows] = False
        text = records.without(np.flatnonzero(is_left_out))
    else:
        text = b"\n".join(records.some(rows))
    is_large = records.are_lines and len(text) > 8 * MAX_RECORD_BYTES
    try:
        table = pa.json.read_json(
            pa.BufferReader(text),
            pa.json.ReadOptions(use_threads=is_large, block_size=2 * MAX_RECORD_BYTES if is_large else len(text) + 1),
            pa.json.ParseOptions(pa.schema(_arrow_type(shape)), unexpected_field_behavior=others),
        )
        table.validate(full=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    return table if len(table) == len(rows) else None


def _column_at(table: pa.Table, path: list[str]) -> pa.ChunkedArray | None:
    column = table.column(path[0])
    for key in path[1:]:
        if not pa.types.is_struct(column.type):
            return None
        column = column.flatten()[column.type.get_field_index(key)]
    return None if pa.types.is_struct(column.type) else column


def _have_shape(records: Records, rows: Ints, shape: _Shape) -> Bools:
    decode, fit, text = _checker(shape).decode, np.ones(len(rows), np.bool_), records.text
    for row, (start, end) in enumerate(zip(records.starts[rows].data, records.ends[rows].data, strict=True)):
        try:
            decode(text[start:end])
        except (ValueError, RecursionError):
            fit[row] = False
    return fit


@lru_cache(maxsize=32)
def _checker(shape: _Shape) -> "msgspec.json.Decoder[Any]":
    def python_type(shape: _Shape) -> Any:
        if not isinstance(shape, tuple):
            return _PYTHON_TYPES[shape]
        fields = [(f"key{at}", python_type(inner) | None, None) for at, (_, inner) in enumerate(shape)]
        return msgspec.defstruct(
            "Record", fields, rename={f"key{at}": key for at, (key, _) in enumerate(shape)}, gc=False
        )

    return msgspec.json.Decoder(python_type(shape))
