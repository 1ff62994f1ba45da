"""A hash table that kernels can use: an int64 matrix whose first column is the key.

Open addressing, a power of two rows, never more than half full. Rows are removed only by building a new table.
"""

from typing import Final

import numpy as np

from forewarn.arrays import Ints, aligned_zeros
from forewarn.jit import AHEAD, kernel, prefetch

KEY: Final = 0
EMPTY: Final = -1


def build_table(rows: Ints, spare: int) -> Ints:
    """Make a table of rows with distinct keys, with room for at least `spare` more."""
    table = aligned_zeros(1 << (2 * (len(rows) + spare) - 1).bit_length(), rows.shape[1])
    table[:, KEY] = EMPTY
    _insert_all(table, np.ascontiguousarray(rows))
    return table


def rows_of(table: Ints) -> Ints:
    return table.compress(table[:, KEY] != EMPTY, axis=0)


@kernel
def scatter(key: int) -> int:
    """Fibonacci hashing, from the high half of the product, where every bit of the key counts."""
    return ((key ^ (key >> 29)) * -7046029254386353131) >> 32


@kernel
def home(table: Ints, key: int) -> int:
    """The first row that `locate` looks at, which is usually the last."""
    return scatter(key) & (len(table) - 1)


@kernel
def locate(table: Ints, key: int) -> int:
    """The row that holds the key, or else the empty row where it belongs."""
    row = home(table, key)
    while table[row, KEY] != key and table[row, KEY] != EMPTY:
        row = (row + 1) & (len(table) - 1)
    return row


@kernel
def _insert_all(table: Ints, rows: Ints) -> None:
    for source in range(len(rows)):
        prefetch(table, home(table, rows[min(source + AHEAD, len(rows) - 1), KEY]))
        row = locate(table, rows[source, KEY])
        for column in range(rows.shape[1]):
            table[row, column] = rows[source, column]
