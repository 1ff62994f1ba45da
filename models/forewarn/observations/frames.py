"""pandas DataFrames as observations."""

import logging

import numpy as np
import pandas as pd
import pyarrow as pa

from forewarn.errors import InputError, quoted
from forewarn.observations.batch import Batch
from forewarn.observations.cells import Cells
from forewarn.observations.decoded import first_fault
from forewarn.observations.layout import Layout
from forewarn.observations.mapping import decode_cells

_log = logging.getLogger(__name__)


def read_frame(frame: pd.DataFrame, layout: Layout, skips: bool = False) -> Batch:
    """Return the rows in time order. Fields may be columns or named levels of the index."""
    labels = frame.index
    if levels := [name for name in labels.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels, allow_duplicates=True)
    layout, places = layout.under(list(map(str, frame.columns)))
    columns = {name: _to_arrow(frame.iloc[:, place]) for name, place in places.items()}
    batch, _, rejections = decode_cells(Cells(columns, np.arange(len(frame)), {}), layout)
    if rejections:
        place, message = first_fault(rejections)
        if not skips:
            raise InputError(f"row {quoted(labels[place])}: {message}")
        _log.warning(
            f"Skipped {len(rejections):,} bad rows. The first is {quoted(labels[place])}: {rejections[place].message}"
        )
    return batch.in_time_order()


def _to_arrow(column: "pd.Series[str]") -> pa.Array:
    # A column of objects may mix numbers, text and datetimes.
    return pa.array(column.astype("string") if column.dtype == object else column, from_pandas=True)
