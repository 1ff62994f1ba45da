"""How often one event directly follows another on the same entity, kept up to date.

Each event of an instant is followed by each event of the entity's next instant, and there is no transition inside an
instant. Counts are whole numbers over periods aligned to the epoch, so they add up across batches and shards.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Ints, State, grown, offsets, ranges
from forewarn.durations import HOUR, NEVER
from forewarn.hashtable import EMPTY, KEY, build_table, locate, rows_of
from forewarn.jit import kernel, kernel_apart
from forewarn.limits import MAX_EVENT_NAMES, MAX_LIVE_PAIRS
from forewarn.observations.batch import NO_EVENT
from forewarn.observations.rows import ENTITY, EVENT, TIME, end_of_instant

RECENT_PERIOD: Final = HOUR

# Upper bounds of the delay histogram: 1 ms, 4 ms, ... 50 d. A last bucket holds the rest.
DELAY_BOUNDS: Final = 1_000 * 4 ** np.arange(17)

# Columns of the pair table, after its key.
_PERIOD: Final = 1
_IN_PERIOD: Final = 2
_IN_PERIOD_BEFORE: Final = 3
_HISTOGRAM: Final = 4

# Columns of an entity's latest instant: its time, and where its (event, copies) rows lie.
_AT: Final = 0
_START: Final = 1
_SIZE: Final = 2

# Places in `totals`.
_PAIRS: Final = 0
_COUNTED: Final = 1
_UNCOUNTED: Final = 2
_MEMBERS_USED: Final = 3


class Transitions(NamedTuple):
    """One entry for each pair of event codes seen. `recent` covers the clock's hour and the hour before."""

    source: Ints
    follower: Ints
    total: Ints
    recent: Ints
    delay_histogram: Ints


class _Counts(NamedTuple):
    pairs: Ints
    latest: Ints
    members: Ints
    totals: Ints
    copies: Ints  # Scratch: by event code, its copies in an earlier and a later instant.


class TransitionCounts:
    """Sparse counts. Transitions of new pairs beyond `max_pairs` are only totalled, in `uncounted`."""

    def __init__(self, max_pairs: int = MAX_LIVE_PAIRS) -> None:
        self._max_pairs = max_pairs
        self._pairs = build_table(np.empty((0, _HISTOGRAM + len(DELAY_BOUNDS) + 1), np.int64), 256)
        self._latest = np.zeros((0, 3), np.int64)
        self._members = np.zeros((0, 2), np.int64)
        self._totals = np.zeros(4, np.int64)
        self._copies = np.zeros((2, MAX_EVENT_NAMES), np.int64)

    @property
    def pairs(self) -> int:
        return int(self._totals[_PAIRS])

    @property
    def counted(self) -> int:
        return int(self._totals[_COUNTED])

    @property
    def uncounted(self) -> int:
        return int(self._totals[_UNCOUNTED])

    def update(self, rows: Ints, born: Ints, gap_until: int = NEVER) -> None:
        """Count engine rows. No transition starts before its entity's time in `born`, or crosses `gap_until`."""
        self._latest = grown(self._latest, len(born))
        if self._totals[_MEMBERS_USED] + len(rows) > len(self._members):
            self._latest, live, self._totals = self._packed()
            self._members = grown(live, 2 * (len(live) + len(rows)) + len(self._latest) + 1024)
        done = 0
        while True:
            counts = _Counts(self._pairs, self._latest, self._members, self._totals, self._copies)
            done, spare = _count(counts, rows, done, born, gap_until, self._max_pairs)
            if not spare:
                return
            self._pairs = build_table(rows_of(self._pairs), spare)

    def transitions(self, now: int = NEVER) -> Transitions:
        pairs = rows_of(self._pairs)
        pairs = pairs[np.argsort(pairs[:, KEY])]
        age = now // RECENT_PERIOD - pairs[:, _PERIOD]
        recent = pairs[:, _IN_PERIOD] * (age <= 1) + pairs[:, _IN_PERIOD_BEFORE] * (age <= 0)
        histogram = pairs[:, _HISTOGRAM:]
        return Transitions(pairs[:, KEY] >> 16, pairs[:, KEY] & 0xFFFF, histogram.sum(axis=1), recent, histogram)

    def forget(self, entities: Ints) -> None:
        self._latest[entities[entities < len(self._latest)]] = 0

    def state(self) -> State:
        latest, members, totals = self._packed()
        return {"pairs": rows_of(self._pairs), "latest": latest, "members": members, "totals": totals}

    def restore(self, state: State) -> None:
        self._pairs = build_table(state["pairs"], 256)
        self._latest, self._members, self._totals = (state[name].copy() for name in ("latest", "members", "totals"))

    def _packed(self) -> tuple[Ints, Ints, Ints]:
        """Copies of the latest instants, their members and the totals, without the members of earlier instants."""
        latest, totals = self._latest.copy(), self._totals.copy()
        members = self._members.take(ranges(latest[:, _START], latest[:, _SIZE]), axis=0)
        latest[:, _START], totals[_MEMBERS_USED] = offsets(latest[:, _SIZE])[:-1], len(members)
        return latest, members, totals


@kernel
def _count(counts: _Counts, rows: Ints, start: int, born: Ints, gap_until: int, max_pairs: int) -> tuple[int, int]:
    """Return the row reached, and how many more pairs the table must have room for before going on."""
    latest, members, totals = counts.latest, counts.members, counts.totals
    while start < len(rows):
        end = end_of_instant(rows, start)
        time, entity = rows[start, TIME], rows[start, ENTITY]
        first = last = totals[_MEMBERS_USED]
        for row in range(start, end):
            if last > first and members[last - 1, 0] == rows[row, EVENT]:
                members[last - 1, 1] += 1
            elif rows[row, EVENT] != NO_EVENT:
                members[last, 0], members[last, 1] = rows[row, EVENT], 1
                last += 1
        if last > first:
            if latest[entity, _AT] >= born[entity] and not latest[entity, _AT] < gap_until <= time:
                spare = min(latest[entity, _SIZE] * (last - first), max_pairs - totals[_PAIRS])
                if 2 * (totals[_PAIRS] + spare) > len(counts.pairs):
                    return start, spare
                delay = time - latest[entity, _AT]
                stop = latest[entity, _START] + latest[entity, _SIZE]
                for before in range(latest[entity, _START], stop):
                    if totals[_PAIRS] >= max_pairs and (stop - before) * (last - first) > len(counts.pairs):
                        _add_known_pairs(counts, members[before:stop], members[first:last], time, delay)
                        break
                    for after in range(first, last):
                        key = members[before, 0] << 16 | members[after, 0]
                        _add(counts, key, members[before, 1] * members[after, 1], time, delay, max_pairs)
            latest[entity, _AT], latest[entity, _START], latest[entity, _SIZE] = time, first, last - first
            totals[_MEMBERS_USED] = last
        start = end
    return start, 0


@kernel_apart
def _add_known_pairs(counts: _Counts, earlier: Ints, later: Ints, time: int, delay: int) -> None:
    """At the cap, two huge instants cost one walk through the table, and not the product of their sizes."""
    copies = counts.copies
    unknown = _spread(earlier, copies[0]) * _spread(later, copies[1])
    for pair in range(len(counts.pairs)):
        key = counts.pairs[pair, KEY]
        both = 0 if key == EMPTY else copies[0, key >> 16] * copies[1, key & 0xFFFF]
        if both:
            _add(counts, key, both, time, delay, 0)
            unknown -= both
    counts.totals[_UNCOUNTED] += unknown


@kernel
def _spread(members: Ints, copies: Ints) -> int:
    """Set each event's copies in an instant, and return their total."""
    copies[:], total = 0, 0
    for member in range(len(members)):
        copies[members[member, 0]] += members[member, 1]
        total += members[member, 1]
    return total


@kernel
def _add(counts: _Counts, key: int, copies: int, time: int, delay: int, max_pairs: int) -> None:
    pairs, totals = counts.pairs, counts.totals
    pair = locate(pairs, key)
    period = time // RECENT_PERIOD
    if pairs[pair, KEY] == EMPTY:
        if totals[_PAIRS] >= max_pairs:
            totals[_UNCOUNTED] += copies
            return
        pairs[pair, KEY], pairs[pair, _PERIOD] = key, period
        totals[_PAIRS] += 1
    totals[_COUNTED] += copies
    ahead = period - pairs[pair, _PERIOD]
    if ahead > 0:
        pairs[pair, _IN_PERIOD_BEFORE] = pairs[pair, _IN_PERIOD] if ahead == 1 else 0
        pairs[pair, _PERIOD], pairs[pair, _IN_PERIOD] = period, 0
    if ahead >= -1:
        pairs[pair, _IN_PERIOD if ahead >= 0 else _IN_PERIOD_BEFORE] += copies
    bucket = 0
    for bound in DELAY_BOUNDS:
        bucket += int(delay > bound)
    pairs[pair, _HISTOGRAM + bucket] += copies
