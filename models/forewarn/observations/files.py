"""Whole files: CSV, JSON Lines, Parquet and SPMF's sequences, plain or gzipped."""

import gzip
import logging
import re
import zlib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa

from forewarn.errors import InputError
from forewarn.folder import Folder, LocalFolder
from forewarn.observations.batch import Batch
from forewarn.observations.bounded_lines import read_bounded_lines
from forewarn.observations.cells import TOO_LARGE
from forewarn.observations.columns import SOLE_ENTITY, Decoded, Layout, decode_table, first_fault
from forewarn.observations.csv_text import decode_csv, find_header
from forewarn.observations.history import read_history
from forewarn.observations.json_records import decode_json
from forewarn.observations.spmf import decode_spmf

_log = logging.getLogger(__name__)

GZIP_MAGIC = b"\x1f\x8b"
PARQUET_MAGIC = b"PAR1"

_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*(?:#|//).*\n)*\s*([{\[])\s*[\"{}]")
_UNREADABLE_STARTS = {
    b"\xff\xfe": "this is UTF-16 text. Save it as UTF-8.",
    b"\xfe\xff": "this is UTF-16 text. Save it as UTF-8.",
    b"PK\x03\x04": "this is a workbook or a zip archive. Save it as CSV in UTF-8.",
}


def read_files(paths: Iterable[str | PathLike[str] | Folder], layout: Layout | None = None) -> Batch:
    """Read files, and folders of history, as one log, in time order. A row that cannot be read is an error."""
    batches: dict[Path | Folder, Batch] = {}
    layout = layout or Layout()
    for path in (each if isinstance(each, Folder) else Path(each) for each in paths):
        if isinstance(path, Folder) or path.is_dir():
            folder = path if isinstance(path, Folder) else LocalFolder(path)
            batches[path] = read_history(folder, None if layout.finds_readings else layout.readings)
            continue
        (batch, _, rejections), unit = decode_file(path, layout)
        if rejections:
            place, message = first_fault(rejections)
            raise InputError(f"{path}, {unit} {place}: {message}")
        batches[path] = batch
    for part, lacks in (
        ("entity", lambda batch: batch.entities == [SOLE_ENTITY]),
        ("event", lambda batch: not (batch.events or batch.readings)),
    ):
        lacking = [path for path, batch in batches.items() if len(batch) and lacks(batch)]
        if 0 < len(lacking) < len(batches):
            _log.warning(f"{lacking[0]} has no {part} column, unlike the other files.")
    return Batch.concatenate(list(batches.values())).in_time_order()


def decode_file(path: Path, layout: Layout) -> tuple[Decoded, str]:
    """Also say whether places, which count from 1, are of a "line" or a "row"."""
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_MAGIC) else raw
            start = file.peek(len(PARQUET_MAGIC))
            if start.startswith(PARQUET_MAGIC):
                return _shifted(_decode_parquet(file.read(), layout), 1), "row"
            if ".spmf" in path.suffixes:
                return decode_spmf(file.read()), "line"
            check_is_utf8(start)
            content, overlong = read_bounded_lines(file)
        if 1 in overlong and not (_is_json_lines(start) and content.strip()):
            raise InputError(f"line 1: {TOO_LARGE.message}")
        decoded = _decode_text(content, layout)
        return decoded._replace(rejections=decoded.rejections | dict.fromkeys(overlong, TOO_LARGE)), "line"
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not text in UTF-8. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or f'the file is damaged: {error}'}.") from None


def check_is_utf8(start: bytes) -> None:
    for magic, message in _UNREADABLE_STARTS.items():
        if start.startswith(magic):
            raise InputError(message)


def _is_json_lines(content: bytes) -> bool:
    start = _JSON_START.match(content)
    if start and start[1] == b"[":
        raise InputError("this is one JSON array. Save it as JSON Lines, with one object on each line.")
    return bool(start)


def _decode_text(content: bytes, layout: Layout) -> Decoded:
    if not content or content.isspace():
        raise InputError("the file is empty.")
    if _is_json_lines(content):
        lines = content.splitlines()
        filled = [number for number, line in enumerate(lines, 1) if line.strip()]
        return decode_json([lines[number - 1] for number in filled], layout).placed_at(np.array(filled))
    layout = layout.offered(find_header(content, layout).names) if layout.finds_readings else layout
    header = find_header(content, layout)
    return _shifted(decode_csv(content[header.size :], header, layout), header.lines + 1)


def _decode_parquet(content: bytes, layout: Layout) -> Decoded:
    from pyarrow.parquet import ParquetFile  # Slow to import, and most runs do not need it.

    return decode_table(ParquetFile(pa.BufferReader(content)).read(), layout)


def _shifted(decoded: Decoded, by: int) -> Decoded:
    return Decoded(decoded.batch, decoded.places + by, {place + by: why for place, why in decoded.rejections.items()})
