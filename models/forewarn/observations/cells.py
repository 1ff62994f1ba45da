"""What a reader of any format gives the field mapping: named columns, and where each row came from."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from forewarn.arrays import Ints


class Rejection(NamedTuple):
    """Why a row was not taken: `reason` is one of a few words, for counting; `message` is for a person."""

    reason: str
    message: str


class Cells(NamedTuple):
    """`places` has the record of each row; a record may have many rows, or none. `rejections` are by record."""

    columns: Mapping[str, pa.Array | pa.ChunkedArray]
    places: Ints
    rejections: dict[int, Rejection]


TOO_LARGE = Rejection("limit", "the record is larger than the limit of 1 MiB.")
