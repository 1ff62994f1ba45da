"""Learn hyperrectangles on a multiset's occurrences: bounds on how pairs of steps differ, in time and in readings.

A box grows by the bound that adds most evidence, while that pays for having searched. If it is not yet discriminant,
it then gives up members for purity, as RIPPER does. The next box is learned on the members that are left.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Bools, Floats, Ints
from forewarn.chronicles.intervals import (
    Aim,
    Selection,
    busiest_bin,
    evidence,
    exact_edge,
    is_discriminant,
    log_precision,
    rough_interval,
)
from forewarn.chronicles.occurrences import Index, Occurrences, list_occurrences
from forewarn.jit import kernel, kernel_apart

MOST_BOUNDS: Final = 12
_MOST_BOXES: Final = 4

# Columns of a bound. Its dimension is a row of `dimensions_of`, and its price is the evidence that it must add.
DIMENSION: Final = 0
LOW: Final = 1
HIGH: Final = 2
PRICE: Final = 3

# For a difference that tells the classes apart by itself, and so is no lucky find.
_PRICE_IF_PROVEN: Final = 3.0
_PRICE_TO_NARROW: Final = 1.0

# A sum of delays has thin tails, which are cheap to cut, so it looks narrower than it is.
_WIDER_IF_A_SUM: Final = 1.7

# Where a reading only counts time, time itself is the better choice.
_PRICE_OF_A_READING: Final = 0.1

# With this many occurrences a case, every interval may hold one of each case. Then a first bound that does not pay is
# still tried, where the members' occurrences crowd.
_CROWDED: Final = 16


class Search(NamedTuple):
    """`order` has the cases, members first. Without `is_exact`, bounds are only as fine as their bins."""

    events: Index
    order: Ints
    aim: Aim
    price: float
    is_exact: bool


class Boxes(NamedTuple):
    """For each box: its multiset's row, the span of its occurrences, its bounds (then NaN), and who holds it."""

    multiset: Ints
    within: Floats
    bounds: Floats
    held: Bools


class _Work(NamedTuple):
    events: Index
    occurrences: Occurrences
    picked: Selection
    dimensions: Ints
    prices: Floats
    is_done: Bools  # By case: it is a member that an earlier box holds.
    first_other: int


def dimensions_of(steps: int, channels: int) -> Ints:
    """A row (step, later step, channel) for each difference."""
    pairs = [(i, j, channel) for channel in range(channels) for j in range(steps) for i in range(j)]
    return np.array(pairs, np.int64).reshape(-1, 3)


def learn_boxes(search: Search, multisets: Ints) -> Boxes:
    cases, steps, room = len(search.order), multisets.shape[1], _MOST_BOXES * len(multisets)
    occurrences, dimensions = Occurrences.room_for(cases, steps), dimensions_of(steps, len(search.events.values))
    picked, prices = Selection.room_for(len(occurrences.case), cases), np.empty(len(dimensions))
    work = _Work(search.events, occurrences, picked, dimensions, prices, np.empty(cases, np.bool_), search.aim.members)
    bounds, held = np.empty((room, MOST_BOUNDS, 4)), np.empty((room, cases), np.bool_)
    boxes = Boxes(np.empty(room, np.int64), np.empty(room), bounds, held)
    count = _learn_all(search, np.ascontiguousarray(multisets), work, boxes)
    return Boxes(boxes.multiset[:count], boxes.within[:count], bounds[:count].copy(), held[:count])


@kernel
def _learn_all(search: Search, multisets: Ints, work: _Work, boxes: Boxes) -> int:
    count, whole = 0, search.aim
    price = search.price + np.log(len(work.dimensions))
    for multiset in range(len(multisets)):
        within = list_occurrences(search.events, multisets[multiset], search.order, work.occurrences)
        work.is_done[:] = False
        left = whole.members
        for attempt in range(_MOST_BOXES):
            aim, box = Aim(left, whole.others, whole.least, whole.growth, whole.x_log_x), boxes.bounds[count]
            size = _grow(work, aim, box, price)
            if size and search.is_exact:
                size = _tidy(work, aim, box, size, price)
            inside, outside = _select(work, box, size, size)
            if not is_discriminant(aim, inside, outside) or not (size or (within < np.inf and not attempt)):
                break
            box[size:] = np.nan
            boxes.multiset[count], boxes.within[count], boxes.held[count] = multiset, within, False
            for row in range(work.occurrences.filled[0]):
                boxes.held[count, work.occurrences.case[row]] |= _is_inside(work, box, size, size, row)
            for case in range(whole.members):
                work.is_done[case] |= boxes.held[count, case]
            count += 1
            left -= inside
            if left < whole.least:
                break
    return count


@kernel_apart
def _grow(work: _Work, aim: Aim, box: Floats, price: float) -> int:
    """Return the number of bounds."""
    size, to_purify = int(np.int64(0)), 0.0  # A literal would compile its callees twice.
    for _ in range(2 * MOST_BOUNDS):
        inside, outside = _select(work, box, size, size)
        if inside < aim.least or not outside or (to_purify < 0 and is_discriminant(aim, inside, outside)):
            break
        to_purify = log_precision(aim, inside, outside) if to_purify < 0 else 0.0
        base = 0.0 if to_purify < 0 else evidence(aim, inside, outside)
        best, chosen, low, high = 1e-9, -1, 0.0, 0.0
        is_crowded = not size and work.picked.sizes[1] > _CROWDED * (inside + outside)
        for dimension in range(len(work.dimensions)):
            slot = _slot_of(box, size, dimension)
            # Purity bought with a difference that shows nothing by itself would be luck.
            if slot == MOST_BOUNDS or (to_purify < 0 and slot == size and size and work.prices[dimension] >= price):
                continue
            _measure(work, dimension)
            score, own_low, own_high = rough_interval(work.picked, aim, to_purify)
            if not size:
                work.prices[dimension] = min(price, _PRICE_IF_PROVEN) if score - base >= price else price
            cost = price if not size else _PRICE_TO_NARROW if slot < size else work.prices[dimension]
            cost += _PRICE_OF_A_READING * (work.dimensions[dimension, 2] > 0)
            if (gain := score if to_purify < 0 else score - base - cost) > best:
                best, chosen, low, high = gain, dimension, own_low, own_high
            if is_crowded and not to_purify:
                excess, own_low, own_high = busiest_bin(work.picked)
                if excess > 3 and 1e-6 * excess > best:
                    best, chosen, low, high = 1e-6 * excess, dimension, own_low, own_high
        if chosen >= 0:
            slot = _slot_of(box, size, chosen)
            if slot < size:
                low, high = max(low, box[slot, LOW]), min(high, box[slot, HIGH])
            _set(work, box, slot, chosen, low, high)
            size += slot == size
        elif to_purify < 0 or base < price or is_discriminant(aim, inside, outside):
            break
        else:
            to_purify = -1.0
    return size


@kernel_apart
def _tidy(work: _Work, aim: Aim, box: Floats, size: int, price: float) -> int:
    """Make each bound exact, and let narrower bounds stand in for wider ones that say the same."""
    for slot in range(size):
        _refit(work, aim, box, size, slot)
    for dimension in range(len(work.dimensions)):
        if work.prices[dimension] < price and _slot_of(box, size, dimension) == size and size < MOST_BOUNDS:
            _set(work, box, size, dimension, -np.inf, np.inf)
            _refit(work, aim, box, size + 1, size)
            size = _drop_unpaid(work, aim, box, size + 1, price)
    for slot in range(size):
        _refit(work, aim, box, size, slot)
    return _drop_unpaid(work, aim, box, size, price)


@kernel_apart
def _refit(work: _Work, aim: Aim, box: Floats, size: int, slot: int) -> None:
    inside, outside = _select(work, box, size, size)
    stays = is_discriminant(aim, inside, outside)
    _select(work, box, size, slot)
    _measure(work, int(box[slot, DIMENSION]))
    # An edge can be trimmed only once the other is closed.
    for _ in range(1 + np.isinf(box[slot, HIGH] - box[slot, LOW])):
        box[slot, HIGH] = exact_edge(work.picked, aim, 1.0, box[slot, LOW], box[slot, HIGH], stays)
        box[slot, LOW] = exact_edge(work.picked, aim, -1.0, box[slot, HIGH], box[slot, LOW], stays)


@kernel_apart
def _drop_unpaid(work: _Work, aim: Aim, box: Floats, size: int, price: float) -> int:
    """Drop the bounds that do not add their price, widest first."""
    while True:
        inside, outside = _select(work, box, size, size)
        whole, stays = evidence(aim, inside, outside), is_discriminant(aim, inside, outside)
        widest, dropped = -1.0, -1
        for slot in range(size):
            inside, outside = _select(work, box, size, slot)
            channel, alike, is_longest = work.dimensions[int(box[slot, DIMENSION]), 2], 0, True
            for other in range(size):
                if work.dimensions[int(box[other, DIMENSION]), 2] == channel:
                    alike += 1
                    is_longest &= abs(box[other, LOW] + box[other, HIGH]) <= abs(box[slot, LOW] + box[slot, HIGH])
            # With as many bounds as steps, some follow from the others but for a corner.
            is_implied = alike >= len(work.occurrences.place)
            is_unpaid = whole - evidence(aim, inside, outside) < (2 * price if is_implied else box[slot, PRICE])
            width = (box[slot, HIGH] - box[slot, LOW]) / work.events.spreads[channel]
            width *= _WIDER_IF_A_SUM if is_implied and is_longest else 1
            if is_unpaid and width > widest and (not stays or is_discriminant(aim, inside, outside)):
                widest, dropped = width, slot
        if dropped < 0:
            return size
        size -= 1
        _set(work, box, dropped, int(box[size, DIMENSION]), box[size, LOW], box[size, HIGH])


@kernel_apart
def _select(work: _Work, box: Floats, size: int, ignored: int) -> tuple[int, int]:
    """Pick the occurrences that are inside all bounds but one. Return how many members and others have any."""
    picked, cases, count, last = work.picked, work.occurrences.case, 0, -1
    inside = outside = members_rows = 0
    for row in range(work.occurrences.filled[0]):
        case = cases[row]
        is_kept = not work.is_done[case] and _is_inside(work, box, size, ignored, row)
        picked.row[count], picked.case[count] = row, case
        is_member, is_new = case < work.first_other, is_kept & (case != last)
        picked.firsts[inside] = members_rows
        count += is_kept
        members_rows += is_kept & is_member
        inside += is_new & is_member
        outside += is_new & (not is_member)
        last = case if is_kept else last
    picked.sizes[0], picked.sizes[1], picked.sizes[2], picked.firsts[inside] = members_rows, count, inside, members_rows
    return inside, outside


@kernel
def _is_inside(work: _Work, box: Floats, size: int, ignored: int, row: int) -> bool:
    is_inside = True
    for slot in range(size):
        value = _difference(work, int(box[slot, DIMENSION]), row)
        is_inside &= (slot == ignored) | ((box[slot, LOW] <= value) & (value <= box[slot, HIGH]))
    return is_inside


@kernel
def _difference(work: _Work, dimension: int, row: int) -> float:
    events, values = work.occurrences.events, work.events.values
    one, other, channel = work.dimensions[dimension, 0], work.dimensions[dimension, 1], work.dimensions[dimension, 2]
    return float(values[channel, events[other, row]] - values[channel, events[one, row]])


@kernel
def _measure(work: _Work, dimension: int) -> None:
    for place in range(work.picked.sizes[1]):
        work.picked.value[place] = _difference(work, dimension, work.picked.row[place])


@kernel
def _slot_of(box: Floats, size: int, dimension: int) -> int:
    """The bound on that dimension, or else the first free one."""
    slot = 0
    while slot < size and box[slot, DIMENSION] != dimension:
        slot += 1
    return slot


@kernel
def _set(work: _Work, box: Floats, slot: int, dimension: int, low: float, high: float) -> None:
    box[slot, DIMENSION], box[slot, LOW], box[slot, HIGH], box[slot, PRICE] = (
        dimension,
        low,
        high,
        work.prices[dimension],
    )
