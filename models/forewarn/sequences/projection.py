"""Where a pattern ends in each sequence, and how that changes when the pattern grows by one event.

A *projection* is a run of `ends`, in order of position, with the latest time at which an occurrence that ends there
starts. It holds every end that could matter: only the first of each sequence, unless events may join the last itemset
or there are bounds on time.

An *extension* is 2 × item, for the item in a later itemset, or 2 × item + 1, for the item joining the last one.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Ints
from forewarn.durations import FOREVER
from forewarn.jit import kernel, trailing_zeros
from forewarn.sequences.database import Database
from forewarn.sequences.settings import Mining

# In place of a start time, for the empty pattern.
_NOT_STARTED: Final = FOREVER


class Timing(NamedTuple):
    min_gap: int
    max_gap: int
    max_duration: int

    @classmethod
    def of(cls, settings: Mining) -> "Timing":
        longest = (FOREVER if bound is None else bound for bound in (settings.max_gap, settings.max_duration))
        return cls(max(settings.min_gap or 0, 1), *longest)


UNTIMED = Timing(1, FOREVER, FOREVER)


class Projections(NamedTuple):
    """A stack of projections, with the empty pattern's at the bottom, and scratch space."""

    ends: Ints
    starts: Ints
    gathered: Ints
    tally: Ints
    seen_in: Ints
    timing: Timing

    @classmethod
    def over(cls, database: Database, items: int, timing: Timing, room: int) -> tuple["Projections", int]:
        """Also return where the empty pattern's projection ends. `room` is for that many of the largest kind."""
        first = np.flatnonzero(database.item < 0)
        ends, starts = np.empty((2, len(first) + room * len(database.item) + 1), np.int64)
        ends[: len(first)], starts[: len(first)] = first, _NOT_STARTED
        return cls(
            ends, starts, np.empty_like(database.item), np.zeros(items, np.int64), np.full(items, -1), timing
        ), len(first)


@kernel
def extend(database: Database, space: Projections, low: int, high: int, extension: int, is_leaf: bool) -> int:
    """Write a longer pattern's projection just above its parent's, which is from `low` to `high`. Return its top.

    Of a leaf's, only the sequences need be right.
    """
    wanted, joins, top, entry = extension >> 1, extension & 1, high, low
    if len(database.later) and not database.has_ties:
        return high if joins else _extend_first_ends(database, space.ends, low, high, wanted, is_leaf)
    ends, starts = space.ends, space.starts
    is_timed = space.timing.max_gap < FOREVER or space.timing.max_duration < FOREVER
    while entry < high:
        position, last, following = _reach(database, space, entry, high, joins)
        while position < last:
            if len(database.later) and not joins:
                position = _next_place(database.places[wanted], position, last)
            if position < last and database.item[position] == wanted:
                is_first = top == high or database.sequence[ends[top - 1]] != database.sequence[position]
                ends[top], starts[top] = position, min(starts[entry], database.time[position])
                top += is_first | is_timed | (database.instant_end[position] > position + 1)
                if is_leaf or not (is_timed or database.has_ties):
                    break
            position += 1
        entry = following
    return top


@kernel
def count_by_scanning(database: Database, space: Projections, low: int, high: int, joins: int, found: Ints) -> int:
    """List each extension of one kind that occurs, with its support, in the rows of `found`. Return how many."""
    count, entry, item, tally, seen_in = 0, low, database.item, space.tally, space.seen_in
    while entry < high:
        sequence = database.sequence[space.ends[entry]]
        first, last, entry = _reach(database, space, entry, high, joins)
        for each in item[first:last]:
            found[np.uint64(count), 0] = each
            count += tally[np.uint64(each)] == 0
            tally[np.uint64(each)] += seen_in[np.uint64(each)] != sequence
            seen_in[np.uint64(each)] = sequence
    for row in range(count):
        each = found[row, 0]
        found[row, 0], found[row, 1] = 2 * each + joins, tally[each]
        tally[each], seen_in[each] = 0, -1
    return count


@kernel
def count_by_index(database: Database, space: Projections, low: int, high: int, found: Ints) -> None:
    """Fill in the supports of the extensions in `found`, which are in order, and none of which joins."""
    gathered, ends, word = space.gathered[: high - low], space.ends[low:high], -1
    for row in range(len(found)):
        item = found[row, 0] >> 1
        if item >> 6 != word:
            word = item >> 6
            later = database.later[word]
            for entry in range(len(ends)):
                gathered[entry] = later[np.uint64(ends[entry])]
            for entry in range(1, len(ends) if database.has_ties else 0):
                gathered[entry] *= database.sequence[ends[entry]] != database.sequence[ends[entry - 1]]
        support = 0
        for entry in range(len(gathered)):
            support += gathered[entry] >> (item & 63) & 1
        found[row, 1] = support


@kernel
def _reach(database: Database, space: Projections, entry: int, high: int, joins: int) -> tuple[int, int, int]:
    """The positions that extend this end and no later one, and the next end that can add any."""
    position, time, timing = space.ends[entry], database.time, space.timing
    first, last = database.instant_end[position], database.sequence_end[position]
    if joins:
        return position + 1, first, entry + 1
    following = entry + 1
    if space.starts[entry] == _NOT_STARTED:
        return first, last, following
    first = _first_after(time, first, last, time[position] + timing.min_gap - 1)
    if timing.max_gap == FOREVER and timing.max_duration == FOREVER:
        while following < high and space.ends[following] < last:
            following += 1
        return first, last, following
    latest = min(time[position] + timing.max_gap, space.starts[entry] + timing.max_duration)
    if following < high and space.ends[following] < last:
        # From here on the next end serves, and its occurrence starts no earlier.
        latest = min(latest, time[space.ends[following]] + timing.min_gap - 1)
    return first, _first_after(time, first, last, latest), following


@kernel
def _first_after(times: Ints, low: int, high: int, time: int) -> int:
    if low < high and times[low] > time:
        return low
    while low < high:
        middle = (low + high) >> 1
        if times[middle] > time:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def _extend_first_ends(database: Database, ends: Ints, low: int, high: int, item: int, is_leaf: bool) -> int:
    """With one end a sequence there is nothing to decide, so these loops have no branch to mispredict."""
    # Unsigned indices spare the check for negative ones.
    later, places, kept, top = database.later[item >> 6], database.places[item], ends[high:], 0
    for position in ends[low:high]:
        kept[np.uint64(top)] = position
        top += later[np.uint64(position)] >> (item & 63) & 1
    for entry in range(0 if is_leaf else top):
        kept[entry] = _next_place(places, kept[entry] + 1, FOREVER)
    return high + top


@kernel
def _next_place(places: Ints, position: int, last: int) -> int:
    """The first set bit from `position` on, or some place from `last` on."""
    while True:
        word, shift = np.uint64(position >> 6), position & 63
        # The 64 positions from here on, without the sign bits that the first shift drags in.
        ahead = (places[word] >> shift & ~(-2 << (63 - shift))) | places[word + np.uint64(1)] << 1 << (63 - shift)
        position += trailing_zeros(ahead)
        if ahead or position >= last:
            return position
