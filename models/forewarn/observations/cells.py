"""What a reader of any format gives the field mapping: named columns, and where each row came from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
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


def merged(parts: Sequence[Cells]) -> Cells:
    """In the order of their places. A column that has several types becomes text."""
    rejections = {place: why for part in parts for place, why in part.rejections.items()}
    parts = [part for part in parts if len(part.places)] or parts[:1]
    if len(parts) == 1 and (parts[0].places[:-1] <= parts[0].places[1:]).all():
        return parts[0]._replace(rejections=rejections)
    places, columns = np.concatenate([part.places for part in parts]), {}
    order = np.argsort(places, kind="stable")
    for name in parts[0].columns:
        own = [part.columns[name] for part in parts]
        kinds = {each.type for each in own if each.null_count < len(each)}
        kind = kinds.pop() if len(kinds) == 1 else pa.string()
        own = [each.cast(kind) if each.null_count < len(each) else pa.nulls(len(each), kind) for each in own]
        columns[name] = pa.chunked_array(
            [chunk for each in own for chunk in getattr(each, "chunks", [each])], kind
        ).take(order)
    return Cells(columns, places[order], rejections)
