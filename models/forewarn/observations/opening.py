"""From a path to what is in it: unpacked, and as UTF-8 with line feeds if it is text."""

import bz2
import csv
import datetime
import gzip
import io
import logging
import lzma
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from forewarn.errors import InputError, listed, quoted, suggestion
from forewarn.observations.bounded_lines import read_bounded_lines
from forewarn.observations.large_text import Text, has_lone_returns, is_utf8, load_clean_text

STANDARD_INPUT = Path("-")

_UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    b"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
}
_ZIP, _OLD_WORKBOOK, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_UTF16_MARKS = b"\xff\xfe", b"\xfe\xff"
_JSON_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*[{\]]")
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_LATIN = ["cp1252", "cp1250", "cp1254", "mac-roman"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp932", "gb18030", "cp949", "big5"]
_SIGNS_OF_UNITS = "°µ²³±".encode("cp1252")
_BYTES_TO_JUDGE = 200_000

_log = logging.getLogger(__name__)


class Content(NamedTuple):
    """`overlong` are the numbers of lines that were over the limit, and are left empty. `form` says what was undone.

    `data` that is not bytes is known to be UTF-8 with line feeds.
    """

    kind: Literal["text", "array", "parquet", "sheets"]
    data: Text
    overlong: list[int] = []
    form: tuple[str, ...] = ()


def read_content(path: Path) -> Content:
    with _unpacked(path) as (file, form):
        start = file.peek(4096)
        if start.startswith((_ZIP, _OLD_WORKBOOK, _PARQUET)):
            return Content("parquet" if start.startswith(_PARQUET) else "sheets", file.read(), form=form)
        if _JSON_ARRAY.match(start):
            return Content("array", file.read().removeprefix(b"\xef\xbb\xbf"), form=form)
        if start.startswith(_UTF16_MARKS) and _JSON_ARRAY.match(start.decode("utf-16", "ignore").encode()):
            return Content("array", as_utf8(file.read(), "utf-16")[0], form=form)
        if not form and path != STANDARD_INPUT and (text := load_clean_text(file, start)):
            return Content("text", text)
        return Content("text", *read_bounded_lines(file), form)


def is_plain_text(start: bytes) -> bool:
    """Whether a file that starts so can be cut at its line feeds as it is."""
    is_packed = start.startswith((*_UNPACKERS, _ZIP, _OLD_WORKBOOK, _PARQUET, *_UTF16_MARKS))
    is_wide = re.match(rb"(?:[^\0]\0){4}|(?:\0[^\0]){4}", start)
    return not (is_packed or is_wide or (b"\n" not in start and has_lone_returns(start)))


def as_utf8(text: bytes, encoding: str | None) -> tuple[bytes, str]:
    """With line feeds, and the name of the encoding that it had."""
    if encoding is None and (b"\0" in text[:4] or not is_utf8(text)):
        encoding = _encoding_of(text)
        if not encoding.startswith("utf"):
            _log.warning(f"Read as {encoding}. If names look wrong, give the --encoding.")
    try:
        text = text if encoding is None else text.decode(encoding).encode()
    except UnicodeError as error:
        line = text.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"line {line}: this is not text in {encoding}. Give the --encoding, or save it as UTF-8."
        ) from None
    text = text.removeprefix(b"\xef\xbb\xbf")
    if has_lone_returns(text[:_BYTES_TO_JUDGE]):
        text = re.sub(rb"\r++\n|\r", b"\n", text)
    return text, encoding or "utf-8"


def sheets_of(workbook: bytes, wanted: str | None) -> dict[str, bytes]:
    """Each sheet that has anything, as CSV with a line for each row."""
    from python_calamine import CalamineError, CalamineWorkbook  # Few runs need it.

    try:
        book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(workbook)), {}
        if wanted and wanted not in book.sheet_names:
            raise InputError(f"there is no sheet {quoted(wanted)}. {suggestion(wanted, book.sheet_names)}")
        for name in [wanted] if wanted else book.sheet_names:
            if rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False):
                csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(_text_of, row) for row in rows)
                sheets[name] = text.getvalue().encode()
    except CalamineError as error:
        raise InputError(f"the workbook is damaged, or has a password: {error}.") from None
    return sheets


@contextmanager
def _unpacked(path: Path) -> Iterator[tuple[io.BufferedReader, tuple[str, ...]]]:
    with ExitStack() as stack:
        file: Any = io.BufferedReader(io.BytesIO(_standard_input())) if path == STANDARD_INPUT else path.open("rb")
        start, form = stack.enter_context(file).peek(8), tuple[str, ...]()
        if start.startswith(_ZIP):
            archive = stack.enter_context(zipfile.ZipFile(file if file.seekable() else io.BytesIO(file.read())))
            names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
            if {"[Content_Types].xml", "mimetype"}.isdisjoint(names):
                if len(names) != 1:
                    raise InputError(f"the archive holds {listed(names) or 'nothing'}. Unpack it, and name the files.")
                file, form = io.BufferedReader(archive.open(names[0])), ("zipped",)
            else:
                file.seek(0)
        for magic, unpack in _UNPACKERS.items():
            if start.startswith(magic) or (magic == b"BZh9" and re.match(rb"BZh\d1AY", start)):
                file, form = io.BufferedReader(unpack(file)), ("compressed",)
        yield file, form


@cache
def _standard_input() -> bytes:
    """It can be read only once, and a command may look at its input twice."""
    return sys.stdin.buffer.read()


def _encoding_of(text: bytes) -> str:
    import chardet  # Slow to import, and most files are UTF-8.

    candidates = [*_UNICODE, *_LATIN, *_OTHER_SCRIPTS]
    if b"\0" not in text[:_BYTES_TO_JUDGE]:
        text = b"\n".join(dict.fromkeys(line for line in text.split(b"\n") if not line.isascii()))[:_BYTES_TO_JUDGE]
        # One damaged byte must not turn all the other letters of a UTF-8 file into those of a code page.
        read = text.decode(errors="replace")
        if 2 * read.count("\ufffd") <= sum(not letter.isascii() for letter in read):
            return "utf-8"
        runs = re.findall(rb"[\x80-\xff]+", text)
        if not b"".join(runs).translate(None, _SIGNS_OF_UNITS):
            return "cp1252"
        # In a log that is mostly ASCII, chardet takes an umlaut and the next letter for one Chinese character.
        is_latin = 2 * sum(len(run) for run in runs if len(run) <= 2) > sum(map(len, runs))
        longest = max(map(len, runs))
        candidates = _LATIN if longest <= 2 else candidates if is_latin else _OTHER_SCRIPTS
        # Times and numbers say nothing about the language.
        cells = (cell for cell in re.split(rb'[,;\t"\r\n]', text) if not cell.isascii())
        text = b" ".join(dict.fromkeys(cells))
    found = chardet.detect(text, include_encodings=candidates, no_match_encoding=None)["encoding"]
    return (found or "utf-8").lower()


def _text_of(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(cell).lower() if isinstance(cell, bool) else re.sub(r"\r\n?|\n", " ", str(cell))
