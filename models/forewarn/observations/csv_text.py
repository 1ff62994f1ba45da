"""Delimited text: its header, and its rows."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from forewarn.limits import MAX_RECORD_BYTES
from forewarn.observations.batch import NO_EVENT
from forewarn.observations.cells import TOO_LARGE, Rejection
from forewarn.observations.columns import Decoded, Layout, decode_columns

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_BLOCK_BYTES = 4 * MAX_RECORD_BYTES
_OPEN_QUOTE = Rejection("syntax", "a quote is not closed where a cell ends.")


@dataclass(frozen=True)
class Header:
    """`columns` holds the place of each field of the layout. `size` and `lines` include what is above the header."""

    names: list[str]
    separator: str
    columns: list[int | None]
    size: int
    lines: int


def find_header(text: bytes, layout: Layout) -> Header:
    """The header is the first line with the most of the layout's fields in it, and that also settles the separator."""
    wanted, size = {field.casefold() for field in layout.fields[:3]}, 0
    candidates = [Header([], ",", [], 0, 0)]
    for number, line in enumerate(text[: 2 * MAX_RECORD_BYTES].splitlines(keepends=True)[:_LINES_ABOVE_HEADER], 1):
        size += len(line)
        for separator in _SEPARATORS:
            names: list[str] = next(_reader(line.decode("utf-8-sig", "replace"), separator, strict=False), [])
            candidates.append(Header(names, separator, [], size, number))

    def fit(header: Header) -> tuple[int, int]:
        named = len(wanted & {name.strip().casefold() for name in header.names})
        # With none of them, the fullest line makes the most helpful message.
        return named, 0 if named else sum(map(bool, header.names))

    header = max(candidates, key=fit)
    return replace(header, columns=layout.find_columns(header.names))


def decode_csv(body: bytes, header: Header, layout: Layout) -> Decoded:
    """Read the text below a header. A rejection's place is its line in `body`, from 0."""
    ends = np.flatnonzero(np.frombuffer(body, np.uint8) == ord("\n"))
    if np.diff(ends, prepend=-1, append=len(body)).max() <= MAX_RECORD_BYTES + 1:
        decoded = _decode_together(body, len(ends) + (not body.endswith(b"\n")), header, layout)
        if decoded is not None:
            return decoded
    return _decode_rows(_rows_of(body.decode(), header.separator), header, layout)


def decode_csv_lines(lines: Sequence[bytes], header: Header, layout: Layout) -> Decoded:
    """Read lines that are one row each, as from a followed file, where an open quote must not swallow later lines."""
    if lines and max(map(len, lines)) <= MAX_RECORD_BYTES:
        decoded = _decode_together(b"\n".join(lines), len(lines), header, layout)
        if decoded is not None:
            return decoded
    rows = ((place, row) for place, line in enumerate(lines) for row in _rows_of_line(line, header.separator))
    return _decode_rows(rows, header, layout)


def _decode_together(body: bytes, lines: int, header: Header, layout: Layout) -> Decoded | None:
    """The fast way, for text in which every line is one whole row."""
    wanted = [str(place) for place in dict.fromkeys(header.columns) if place is not None]
    last_line = body[body.rfind(b"\n", 0, -1) + 1 :]
    if last_line.count(b'"') % 2 or _is_padded(header):
        return None
    try:
        table = pa.csv.read_csv(
            _source_of(body),
            pa.csv.ReadOptions(column_names=list(map(str, range(len(header.names)))), block_size=_BLOCK_BYTES),
            pa.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
            pa.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != lines:
        return None
    return _decode_cells(
        [None if place is None else table.column(str(place)) for place in header.columns], header, layout
    )


def _source_of(body: bytes) -> pa.BufferReader:
    # One of Arrow's threads may let go of its input late. If that is Python's memory and Python is already exiting, as
    # after a quick refusal, the process aborts. A large input leaves the thread time enough.
    if len(body) > _BLOCK_BYTES:
        return pa.BufferReader(body)
    copy = pa.BufferOutputStream()
    copy.write(body)
    return pa.BufferReader(copy.getvalue())


def _decode_rows(rows: Iterator[tuple[int, list[str] | Rejection]], header: Header, layout: Layout) -> Decoded:
    kept, places, rejections = [], [], {}
    for place, row in rows:
        if isinstance(row, Rejection):
            rejections[place] = row
        elif not any(cell.strip() for cell in row):
            continue
        elif any(header.names[len(row) :]) or any(row[len(header.names) :]):
            rejections[place] = Rejection("syntax", f"{len(row)} cells, where the header has {len(header.names)}.")
        else:
            kept.append([cell.strip() for cell in row] if _is_padded(header) else row)
            places.append(place)
    columns = [
        None if at is None else pa.array([row[at] or None for row in kept], pa.string()) for at in header.columns
    ]
    decoded = _decode_cells(columns, header, layout).placed_at(np.array(places, np.int64))
    return decoded._replace(rejections=decoded.rejections | rejections)


def _decode_cells(columns: list[pa.Array | pa.ChunkedArray | None], header: Header, layout: Layout) -> Decoded:
    batch, places, rejections = decode_columns(columns, layout)
    if rejections:
        # Spreadsheets leave rows of bare separators.
        empty = np.logical_and.reduce([np.asarray(pc.is_null(column)) for column in columns if column is not None])
        rejections = {place: why for place, why in rejections.items() if not empty[place]}
    has_only_events = len(header.names) == sum(place is not None for place in header.columns[:3])
    if has_only_events and (idle := batch.event == NO_EVENT).any():
        rejections |= dict.fromkeys(places[idle].tolist(), Rejection("event", "the event is missing."))
        batch, places = batch[~idle], places[~idle]
    return Decoded(batch, places, rejections)


def _is_padded(header: Header) -> bool:
    """A header typed as `time, entity, event` says that the spaces around cells are not part of the names."""
    return len(header.names) > 1 and all(name.startswith(" ") for name in header.names[1:])


def _rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str] | Rejection]]:
    reader, line = _reader(text, separator, strict=True), 0
    while True:
        try:
            row = next(reader)
            yield line, row if sum(map(len, row)) + len(row) - 1 <= MAX_RECORD_BYTES else TOO_LARGE
        except StopIteration:
            return
        except csv.Error as error:
            yield line, TOO_LARGE if "limit" in str(error) else _OPEN_QUOTE
        line = reader.line_num


def _rows_of_line(line: bytes, separator: str) -> list[list[str] | Rejection]:
    if len(line) > MAX_RECORD_BYTES:
        return [TOO_LARGE]
    try:
        return [row for _, row in islice(_rows_of(line.decode(), separator), 2)]
    except UnicodeDecodeError:
        return [Rejection("syntax", "not text in UTF-8.")]


def _reader(text: str, separator: str, strict: bool) -> "csv.Reader":  # type: ignore[name-defined]
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=strict)
