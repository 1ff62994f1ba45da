"""Observations as the engine's parts take them: one int64 matrix, in time order, an entity's instant in adjacent rows.

Columns: time, entity code, event code, then the bits of each reading that the model uses. Matches and timers begin
with the same two columns.
"""

from typing import Final

import numpy as np

from forewarn.arrays import Ints
from forewarn.jit import kernel

TIME: Final = 0
ENTITY: Final = 1
EVENT: Final = 2
READINGS: Final = 3

MISSING_READING: Final = int(np.array(np.nan).view(np.int64))


def order_ties(rows: Ints, event_rank: Ints) -> Ints:
    """Put simultaneous rows in an order that does not depend on their order of arrival.

    `rows` are in time order. `event_rank` gives each event code its place by name, counted from 1, and ends with 0.
    """
    later = rows[1:, TIME] != rows[:-1, TIME]
    if later.all():
        return rows
    instant = np.concatenate(([0], np.cumsum(later)))
    key = instant << 36 | rows[:, ENTITY] << 16 | event_rank[rows[:, EVENT]]
    order = np.lexsort((*rows[:, READINGS:].T, key)) if rows.shape[1] > READINGS else np.argsort(key)
    return rows.take(order, axis=0)


def select_readings(rows: Ints, first: int, held: list[str], wanted: list[str]) -> Ints:
    """Change which readings follow the first columns. One that was not held is missing."""
    selected = np.full((len(rows), first + len(wanted)), MISSING_READING)
    selected[:, :first] = rows[:, :first]
    for column, name in enumerate(wanted, first):
        if name in held:
            selected[:, column] = rows[:, first + held.index(name)]
    return selected


@kernel
def end_of_instant(rows: Ints, start: int) -> int:
    """The first row after `start` with another time or entity."""
    end = start + 1
    while end < len(rows) and rows[end, TIME] == rows[start, TIME] and rows[end, ENTITY] == rows[start, ENTITY]:
        end += 1
    return end
