"""Text with every digit made 0. A column has few such shapes, so Python can afford to study each of them."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forewarn.arrays import Ints
from forewarn.errors import InputError
from forewarn.threads import on_all_cores

_ROWS_FOR_THREADS = 200_000

Column: TypeAlias = "pa.Array | pa.ChunkedArray"

_BYTES_IN_CACHE = 1 << 17


class Shapes(NamedTuple):
    """The distinct shapes, and each row's place among them. A null has the empty shape."""

    distinct: list[str]
    of_row: NDArray[np.int32]


def shapes_of(texts: pa.Array) -> Shapes:
    starts, content = bytes_of(texts)
    masked = np.empty_like(content)
    for start in range(0, len(content), _BYTES_IN_CACHE):
        part = content[start : start + _BYTES_IN_CACHE]
        digit = part - np.uint8(ord("0"))
        digit *= (digit < 10).view(np.uint8)
        np.subtract(part, digit, out=masked[start : start + _BYTES_IN_CACHE])
    shapes = pa.Array.from_buffers(texts.type, len(texts), [None, pa.py_buffer(starts), pa.py_buffer(masked)])
    encoded = shapes.dictionary_encode()
    distinct, of_row = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    if texts.null_count:
        distinct, of_row = [*distinct, ""], np.where(texts.is_valid(), of_row, np.int32(len(distinct)))
    return Shapes(distinct, of_row)


def bytes_of(texts: pa.Array) -> tuple[NDArray[np.int32 | np.int64], NDArray[np.uint8]]:
    """Where each row starts (and the last one ends), and the bytes of all rows."""
    if not len(texts):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    _, offsets, content = texts.buffers()
    kind = np.int64 if pa.types.is_large_string(texts.type) else np.int32
    starts: NDArray[Any] = np.frombuffer(offsets, kind, texts.offset + len(texts) + 1)[texts.offset :]
    return starts - starts[0] if starts[0] else starts, np.frombuffer(content or b"", np.uint8)[starts[0] : starts[-1]]


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def decoded(column: Column) -> Column:
    """The values themselves, in place of a dictionary or a view."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(pa.string()) if pa.types.is_string_view(column.type) else column


def for_each_chunk(work: Callable[[Column], pa.Array], column: Column) -> Column:
    """On all cores, if the column is large."""
    if isinstance(column, pa.ChunkedArray) and len(column) > _ROWS_FOR_THREADS and column.num_chunks > 1:
        return pa.chunked_array(list(on_all_cores(work, column.chunks)))
    return work(column)


def in_one_piece(column: Column) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_text(column: Column) -> pa.Array:
    try:
        return in_one_piece(decoded(column).cast(pa.string()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"a column of {column.type} cannot be read as text. Convert it to UTF-8 text.") from None


def sample_of(column: Column, size: int) -> pa.Array:
    """Rows from all over the column, at uneven steps so that a fault with a period is not missed."""
    if len(column) <= size:
        return in_one_piece(column)
    rows = np.sort((np.arange(size) * 0.6180339887498949 % 1 * len(column)).astype(np.int64))
    if not isinstance(column, pa.ChunkedArray):
        return column.take(rows)
    # Arrow would join the chunks first.
    starts = np.cumsum([0, *map(len, column.chunks)])
    parts = zip(column.chunks, np.split(rows, np.searchsorted(rows, starts[1:-1])), starts, strict=False)
    return pa.concat_arrays([chunk.take(part - start) for chunk, part, start in parts if len(part)])


def distinct_of(column: Column) -> tuple[pa.Array, Ints]:
    """The distinct texts, null among them, and each row's place among those."""
    encoded = pc.dictionary_encode(as_text(column), null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)
