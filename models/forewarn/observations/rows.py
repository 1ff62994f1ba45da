"""Observations as the engine's parts take them: one int64 matrix, in time order, an entity's instant in adjacent rows.

Columns: time, entity code, event code, then the bits of each reading that the model uses. Matches and timers begin
with the same two columns.
"""

from collections.abc import Sequence
from typing import Final

import numpy as np

from forewarn.arrays import Ints
from forewarn.jit import kernel
from forewarn.observations.batch import Batch

TIME: Final = 0
ENTITY: Final = 1
EVENT: Final = 2
READINGS: Final = 3

MISSING_READING: Final = int(np.array(np.nan).view(np.int64))


def rows_of_batch(batch: Batch, entity: Ints, event: Ints, readings: list[str]) -> Ints:
    """Lay a batch out as rows, with the given codes in place of its own."""
    rows = np.empty((len(batch), READINGS + len(readings)), np.int64)
    rows[:, TIME], rows[:, ENTITY], rows[:, EVENT] = batch.time, entity, event
    for column, name in enumerate(readings, READINGS):
        rows.view(np.float64)[:, column] = batch.readings.get(name, np.nan)
    return rows


def rank_events(names: Sequence[str]) -> Ints:
    """Each event code's place by name, from 1, and then 0 for NO_EVENT to index."""
    rank = np.zeros(len(names) + 1, np.int64)
    rank[sorted(range(len(names)), key=names.__getitem__)] = np.arange(1, len(names) + 1)
    return rank


def order_ties(rows: Ints, event_rank: Ints) -> Ints:
    """Put simultaneous rows in an order that does not depend on their order of arrival. `rows` are in time order."""
    later = rows[1:, TIME] != rows[:-1, TIME]
    # A logger that scans its machines in turn has ties, but already in order.
    if later.all() or (later | (rows[1:, ENTITY] > rows[:-1, ENTITY])).all():
        return rows
    instant = np.concatenate(([0], np.cumsum(later)))
    key = instant << 36 | rows[:, ENTITY] << 16 | event_rank[rows[:, EVENT]]
    order = np.argsort(key)
    if rows.shape[1] > READINGS and not np.diff(key[order]).all():
        # One number stands for all of a row's readings, since sorting by hundreds of columns would be slow.
        bits, mixers = rows[:, READINGS:], np.random.default_rng(0).integers(1 << 62, size=rows.shape[1] - READINGS)
        order = np.lexsort(((bits ^ bits >> 32) @ (2 * mixers + 1), key))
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
