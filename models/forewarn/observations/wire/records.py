"""One record at a time, so that a bad one costs only itself."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import msgspec

from forewarn.limits import MAX_RECORD_BYTES
from forewarn.observations.cells import TOO_LARGE, Rejection

_Content = TypeVar("_Content")


class BadRecord(Exception):
    def __init__(self, message: str, reason: str = "syntax") -> None:
        self.rejection = Rejection(reason, message)


def read_each(
    records: Sequence[bytes], read: Callable[[bytes], _Content], rejections: dict[int, Rejection]
) -> Iterator[tuple[int, _Content]]:
    """The place and content of each good record. An empty one, such as a tombstone, is passed over."""
    for place, record in enumerate(records):
        if len(record) > MAX_RECORD_BYTES:
            rejections[place] = TOO_LARGE
        elif record and not record.isspace():
            try:
                yield place, read(record)
            except BadRecord as error:
                rejections[place] = error.rejection


def parse_json(record: bytes, decoder: msgspec.json.Decoder[_Content], expected: str) -> _Content:
    try:
        return decoder.decode(record.removeprefix(BOM_UTF8))
    except (ValueError, RecursionError) as error:
        raise not_readable(record, expected, str(error).rstrip(".")) from None


def not_readable(record: bytes, expected: str, cause: str) -> BadRecord:
    hint = " It starts with a zero byte, as Avro from a schema registry does." if record[0] == 0 else ""
    return BadRecord(f"not {expected}: {cause}.{hint}")
