"""The occurrences of a multiset of events in every case, or as many of the closest ones as can be afforded.

Steps of one name take their events in time order. A *channel* is time (0) or a reading (1 and on).
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Floats, Ints, offsets
from forewarn.jit import kernel, kernel_apart
from forewarn.labelled.cases import Cases
from forewarn.observations.rows import ENTITY, EVENT, TIME

# Occurrences for each case that holds the multiset, on average. With many more, any interval would hold one of every
# case, and no first bound would stand out.
_ROWS: Final = 128
_LONG_CASE: Final = 16
_SHRINK: Final = 0.9

# Of two bounds that are as wide, the one on time should seem narrower.
_TIME_FIRST: Final = 1.1

# Dead ends must be bounded too.
_TRIES_FOR_A_ROW: Final = 16


class Index(NamedTuple):
    """Events by name, case and time. Those of name n in case c are from starts[n, c] to starts[n, c + 1]."""

    starts: Ints
    values: Floats  # By channel and event.
    spreads: Floats  # By channel: what makes widths comparable.
    longest: float

    @classmethod
    def of(cls, cases: Cases, names: Ints) -> "Index":
        """`names` are the codes of the events to keep, which are numbered in that order."""
        number = np.full(len(cases.events), -1)
        number[names] = np.arange(len(names))
        rows = cases.rows
        first_of_case = rows[np.searchsorted(rows[:, ENTITY], rows[:, ENTITY]), TIME]
        kept = number[rows[:, EVENT]] >= 0
        values = np.vstack((rows[:, TIME] - first_of_case, cases.values.T))[:, kept]
        cell = (number[rows[:, EVENT]] * (len(cases) + 1) + rows[:, ENTITY])[kept]
        starts = offsets(np.bincount(cell, minlength=len(names) * (len(cases) + 1)))[:-1]
        spreads = np.ma.masked_invalid(values).ptp(axis=1).filled(0) if kept.any() else np.ones(len(values))
        spreads[0] *= _TIME_FIRST
        return cls(
            starts.reshape(len(names), len(cases) + 1),
            np.ascontiguousarray(values[:, np.lexsort((*values[::-1], cell))]),
            np.where(spreads > 0, spreads, 1),
            float(values[0].max(initial=0)),
        )


class Occurrences(NamedTuple):
    """For each of `filled[0]` rows, its case's place in the order searched, and each step's event."""

    case: Ints
    events: Ints
    filled: Ints
    place: Ints
    extent: Floats  # The first and last time among the steps placed so far.

    @classmethod
    def room_for(cls, cases: int, steps: int) -> "Occurrences":
        rows = _ROWS * (cases + 2 * _LONG_CASE)
        case, events = np.empty(rows, np.int64), np.empty((steps, rows), np.int64)
        return cls(case, events, np.zeros(1, np.int64), np.zeros(steps, np.int64), np.zeros((steps, 2)))


@kernel_apart
def list_occurrences(index: Index, names: Ints, order: Ints, found: Occurrences) -> float:
    """`names` are sorted. Return the span that occurrences had to be limited to, or infinity."""
    within, holders = np.inf, 0
    for case in order:
        holders += _holds_all(index, names, case)
    while True:
        found.filled[0], allowance, done = 0, _ROWS * (holders + _LONG_CASE), 0
        for rank in range(len(order)):
            if allowance >= 0 and _holds_all(index, names, order[rank]):
                # Once only simultaneous events are left, there is nothing to do but cut the list short.
                most = _ROWS * _LONG_CASE if within else _ROWS
                allowance -= _list_in_case(index, names, order[rank], rank, within, most, found)
                done += 1
        if allowance >= 0:
            return within
        # Each step but one has candidates in proportion to the span.
        within = np.floor(_SHRINK * (done / holders) ** (1 / max(len(names) - 1, 1)) * min(within, index.longest))


@kernel
def _holds_all(index: Index, names: Ints, case: int) -> bool:
    repeats = 0
    for step in range(len(names)):
        repeats = repeats + 1 if step and names[step] == names[step - 1] else 1
        if index.starts[names[step], case + 1] - index.starts[names[step], case] < repeats:
            return False
    return True


@kernel
def _list_in_case(index: Index, names: Ints, case: int, rank: int, within: float, most: int, found: Occurrences) -> int:
    """Return how many it listed, or `most` if it gave up."""
    times, place, extent, count = index.values[0], found.place, found.extent, found.filled[0]
    step = tries = 0
    place[0], extent[0, 0], extent[0, 1] = index.starts[names[0], case], np.inf, -np.inf
    while step >= 0 and count - found.filled[0] < most and tries < _TRIES_FOR_A_ROW * most:
        if place[step] >= index.starts[names[step], case + 1] or times[place[step]] > extent[step, 0] + within:
            step -= 1
            place[step] += 1
            continue
        tries += 1
        if step == len(names) - 1:
            found.case[count] = rank
            for each in range(len(names)):
                found.events[each, count] = place[each]
            count += 1
            place[step] += 1
            continue
        time = times[place[step]]
        step += 1
        extent[step, 0], extent[step, 1] = min(extent[step - 1, 0], time), max(extent[step - 1, 1], time)
        low = place[step - 1] + 1 if names[step] == names[step - 1] else index.starts[names[step], case]
        high = index.starts[names[step], case + 1] if within < np.inf else low
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if times[middle] < extent[step, 1] - within else (low, middle)
        place[step] = low
    listed = most if step >= 0 else count - found.filled[0]
    found.filled[0] = count
    return int(listed)
