"""Whole files of any kind, and folders of history, as one log."""

import logging
import lzma
import re
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa

from forewarn.errors import InputError, listed, quoted
from forewarn.folder import Folder, LocalFolder
from forewarn.observations.batch import Batch
from forewarn.observations.cells import TOO_LARGE, Cells
from forewarn.observations.csv_text import Header, decode_csv, find_header, read_cells, read_whole_rows
from forewarn.observations.decoded import Decoded, first_fault
from forewarn.observations.fields import METRIC_FORMATS, Fields
from forewarn.observations.history import read_history
from forewarn.observations.json_records import items_of
from forewarn.observations.large_text import Text
from forewarn.observations.layout import FILE, SOLE_ENTITY, Layout, MissingColumn
from forewarn.observations.mapping import Beside, Undated, decode_table
from forewarn.observations.opening import STANDARD_INPUT, Content, as_utf8, read_content, sheets_of
from forewarn.observations.records import Records
from forewarn.observations.spmf import decode_spmf
from forewarn.observations.streams import decode_records
from forewarn.observations.times import order_shown_by

_FILLED = re.compile(rb"\S")
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+(?:#|//).*\n)*+\s*+\{\s*[\"}]")
# 1995 to 2060 as Excel's day numbers, read as seconds.
_EXCEL_DAYS = 34_700 * 10**6, 58_500 * 10**6

_log = logging.getLogger(__name__)


def read_files(
    paths: Iterable[str | PathLike[str] | Folder], layout: Layout | None = None, skips: bool = False
) -> Batch:
    """In time order. A row that cannot be read is an error, unless it `skips` them."""
    batches: dict[Path | Folder, Batch] = {}
    layout = layout or Layout()
    for path in (each if isinstance(each, Folder) else Path(each) for each in paths):
        if isinstance(path, Folder) or path.is_dir():
            found = read_history(
                path if isinstance(path, Folder) else LocalFolder(path),
                None if layout.finds_readings else (*layout.readings, *layout.fields.flags),
            )
            batches[path] = replace(
                found, readings={name: each for name, each in found.readings.items() if layout.takes(name)}
            )
            continue
        (batches[path], _, rejections), unit = decode_file(path, layout)
        if rejections:
            place, message = first_fault(rejections)
            if not skips:
                way_past = " To leave such rows out, add --skip-bad-rows." * (len(rejections) < len(batches[path]))
                raise InputError(f"{_name_of(path)}, {unit} {place}: {message}{way_past}")
            count = f"{len(rejections):,} bad {unit}{'s' * (len(rejections) > 1)}"
            first = f"{unit} {place}: {rejections[place].message}"
            _log.warning(f"{_name_of(path)}: skipped {count}. The first is {first}")
        times = batches[path].time
        is_in_doubt = len(times) and not layout.of(path.name, str(path)).fields.time_unit
        if is_in_doubt and _EXCEL_DAYS[0] < times[0] < _EXCEL_DAYS[1] and np.ptp(times) < 4000 * 10**6:
            _log.warning(f"{_name_of(path)}: its times fall in 1970. For Excel's day numbers, set `time_unit: excel`.")
    for part, lacks in (
        ("entity", lambda batch: batch.entities == [SOLE_ENTITY]),
        ("event", lambda batch: not (batch.events or batch.readings)),
    ):
        lacking = [path for path, batch in batches.items() if len(batch) and lacks(batch)]
        if 0 < len(lacking) < len(batches):
            _log.warning(f"{lacking[0]} has no {part} column, unlike the other files.")
    return Batch.concatenate(list(batches.values())).in_time_order()


def decode_file(path: Path, layout: Layout) -> tuple[Decoded, str]:
    """Also say whether places, which count from 1, are of a "line", a "row" or a "record"."""
    with naming_the_file(path):
        content, own = read_content(path), layout.fields.of(path.name, str(path))
        if ".spmf" in path.suffixes and not content.overlong:
            return decode_spmf(content.data[:]), "line"
        # A file that no name under `for` fits is read as the first mapping says that has all its columns.
        first, *others = [own] if own else [*[*layout.fields.variants()][1:], layout.fields]
        for fields in (first, *others)[:-1]:
            try:
                return _decode(path, content, replace(layout, fields=fields))
            except MissingColumn:
                continue
        return _decode(path, content, replace(layout, fields=(first, *others)[-1]))


@contextmanager
def naming_the_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"{_name_of(path)}{', ' if re.match(r'(line|row) [0-9]', str(error)) else ': '}{error}"
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{_name_of(path)}: this is not text in UTF-8. Save it as UTF-8.") from None
    except (
        OSError,
        EOFError,
        NotImplementedError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pa.ArrowException,
    ) as error:
        raise InputError(
            f"{_name_of(path)}: {getattr(error, 'strerror', None) or f'the file is damaged: {error}'}."
        ) from None


def is_json_lines(text: Text) -> bool:
    return bool(_JSON_START.match(text))


def is_spread(text: Text) -> bool:
    """Whether its first record goes on past the first line."""
    return not text[: text.find(b"\n") + 1 or None].rstrip().endswith((b"}", b"]"))


def read_parquet(content: bytes) -> pa.Table:
    from pyarrow.parquet import ParquetFile  # Slow to import, and most runs do not need it.

    return ParquetFile(pa.BufferReader(content)).read()


def array_items(content: bytes) -> list[bytes]:
    try:
        return list(map(bytes, items_of(content, ".")))
    except (ValueError, RecursionError) as error:
        raise InputError(f"this starts as a JSON array, and is not one: {error}.") from None


def _name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def _decode(path: Path, content: Content, layout: Layout) -> tuple[Decoded, str]:
    beside = {FILE: path.name.removesuffix(".gz").rpartition(".")[0] or path.name}
    unit = {"text": "line", "array": "record"}.get(content.kind, "row")
    try:
        if content.kind == "parquet":
            return decode_table(read_parquet(content.data[:]), layout, beside).shifted(1), unit
        if content.kind == "sheets":
            sheet, header = _sheet_for(layout, sheets_of(content.data[:], layout.fields.sheet))
            return _decode_csv(sheet, header, layout, beside), unit
        if content.kind == "array" and layout.fields.each != ".":
            return decode_records(array_items(content.data[:]), layout, beside).shifted(1), unit
        decoded = _decode_text(content, layout, beside)
    except Undated as error:
        raise InputError(f"{unit} {error.place + 1}: {error}") from None
    return decoded._replace(rejections=decoded.rejections | dict.fromkeys(content.overlong, TOO_LARGE)), unit


def _decode_text(content: Content, layout: Layout, beside: Beside) -> Decoded:
    text, own = content.data, layout.fields
    is_records = is_json_lines(text) or own.format in METRIC_FORMATS or content.kind == "array"
    if 1 in content.overlong and not (is_records and _FILLED.search(text)):
        raise InputError(f"line 1: {TOO_LARGE.message}")
    if own.encoding or (isinstance(text, bytes) and not (is_records and b"\n" in text)):
        text = as_utf8(text[:], own.encoding)[0]
    elif isinstance(text, bytes):
        # In records, bytes that are not UTF-8 spoil only their own.
        text = text.removeprefix(BOM_UTF8)
    if not _FILLED.search(text):
        raise InputError("the file is empty.")
    if not (is_records or is_json_lines(text)):
        return _decode_csv(text, find_header(text, layout), layout, beside)
    is_one_record = own.each and is_spread(text)
    return decode_records([text[:]] if is_one_record else Records.lines_of(text), layout, beside).shifted(1)


def read_columns(path: Path, names: Sequence[str]) -> Cells:
    """The text of some columns of a CSV file or a workbook that holds no observations. A place is a line, from 0."""
    # A layout always asks for a time, so the first column stands in for one.
    layout = Layout(Fields(time=(names[0],), where=dict.fromkeys(names[1:], ())))
    with naming_the_file(path):
        content = read_content(path)
        if content.overlong:
            raise InputError(f"line {content.overlong[0]}: {TOO_LARGE.message}")
        try:
            if content.kind == "sheets":
                text, header = _sheet_for(layout, sheets_of(content.data[:], None))
            else:
                header = find_header(text := as_utf8(content.data[:], None)[0], layout)
        except MissingColumn as error:
            raise InputError(f"no column {quoted(error.column)}. It needs {listed(names)}.") from None
        places = layout.under(header.names)[1]
        return read_whole_rows(text, header, {name: places[name] for name in names})


def _sheet_for(layout: Layout, sheets: dict[str, bytes]) -> tuple[bytes, Header]:
    headers, refusal = {}, InputError("the workbook is empty.")
    for name, text in reversed(sheets.items()):
        try:
            headers[name] = find_header(text, layout)
        except MissingColumn as error:
            refusal = error
    if not headers:
        raise refusal
    if len(headers) > 1:
        raise InputError(f"the sheets {listed([*headers][::-1])} all have these columns. Name one with --sheet.")
    [(name, header)] = headers.items()
    return sheets[name], header


def _decode_csv(text: Text, header: Header, layout: Layout, beside: Beside) -> Decoded:
    try:
        return decode_csv(text, header, layout, beside)
    except Undated as error:
        cells = read_cells(text, header, {str(place): place for place in range(len(header.names))})
        rows = np.searchsorted(cells.places, error.places)
        if not (
            order := order_shown_by(
                error.times, (each.take(rows) for each in cells.columns.values()), layout.time_rules
            )
        ):
            raise
    _log.info(f"Dates are {order}, as another column shows.")
    return decode_csv(text, header, replace(layout, fields=layout.fields.changed(Fields(dates=order))), beside)
