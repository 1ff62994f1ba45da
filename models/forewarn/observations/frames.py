"""pandas DataFrames as observations."""

import pandas as pd
import pyarrow as pa

from forewarn.errors import InputError, quoted
from forewarn.observations.batch import Batch
from forewarn.observations.columns import Layout, decode_columns, first_fault


def read_frame(frame: pd.DataFrame, layout: Layout) -> Batch:
    """Return the rows in time order. Fields may be columns or named levels of the index."""
    labels = frame.index
    if levels := [name for name in labels.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels, allow_duplicates=True)
    layout = layout.offered(map(str, frame.columns))
    places = layout.find_columns(list(map(str, frame.columns)))
    batch, _, rejections = decode_columns(
        [None if at is None else _to_arrow(frame.iloc[:, at]) for at in places], layout
    )
    if rejections:
        place, message = first_fault(rejections)
        raise InputError(f"row {quoted(labels[place])}: {message}")
    return batch.in_time_order()


def _to_arrow(column: "pd.Series[str]") -> pa.Array:
    # A column of objects may mix numbers, text and datetimes.
    return pa.array(column.astype("string") if column.dtype == object else column, from_pandas=True)
