"""The recent events of each (entity, symbol): a *track*.

Invariants:
- A track is a run of arena rows, in order of (time, mark). The mark tells apart the events of one instant, and is the
  same in every track that holds the event.
- A track keeps all that a search or count can ask for at any time after its entity's `decided`.
- A full track moves to fresh rows, so until all are laid out afresh an arena row never comes to mean another event.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Bools, Ints, State, offsets, ranges
from forewarn.hashtable import EMPTY, KEY, build_table, locate, rows_of
from forewarn.jit import kernel
from forewarn.observations.batch import NO_EVENT
from forewarn.observations.rows import ENTITY, EVENT, READINGS, TIME
from forewarn.patterns.plan import Lists

# Columns of the table, after its key.
HEAD: Final = 1
TAIL: Final = 2
_LIMIT: Final = 3

# Columns of the arena, after the time. A mark is the event's place in its instant, then 16 bits of event code.
MARK: Final = 1
VALUES: Final = 2

# Places in `usage`.
_TRACKS: Final = 0
_ROWS: Final = 1

_SMALLEST = 4096


class Tracks(NamedTuple):
    table: Ints
    arena: Ints
    usage: Ints
    retention: Ints

    @classmethod
    def of(cls, state: State, retention: Ints) -> "Tracks":
        """Lay tracks out afresh, with room to double."""
        sizes, events = state["sizes"], state["events"]
        starts = offsets(2 * sizes)
        arena = np.empty((3 * starts[-1] + 16 * _SMALLEST, events.shape[1]), np.int64)
        arena[ranges(starts[:-1], sizes)] = events
        keys = state["entities"] << 32 | state["symbols"]
        table = build_table(
            np.stack([keys, starts[:-1], starts[:-1] + sizes, starts[1:]], axis=1), len(keys) + _SMALLEST
        )
        return cls(table, arena, np.array([len(keys), starts[-1]]), retention)

    @classmethod
    def empty(cls, retention: Ints, readings: int) -> "Tracks":
        none, events = np.empty(0, np.int64), np.empty((0, VALUES + readings), np.int64)
        return cls.of({"entities": none, "symbols": none, "sizes": none, "events": events}, retention)

    def state(self, decided: Ints) -> State:
        """What is still needed of each track."""
        tracks = rows_of(self.table)
        _trim_all(self, tracks, decided)
        tracks = tracks.compress(tracks[:, TAIL] > tracks[:, HEAD], axis=0)
        sizes = tracks[:, TAIL] - tracks[:, HEAD]
        events = self.arena.take(ranges(tracks[:, HEAD], sizes), axis=0)
        return {
            "entities": tracks[:, KEY] >> 32,
            "symbols": tracks[:, KEY] & 0xFFFFFFFF,
            "sizes": sizes,
            "events": events,
        }

    def with_rows(self, rows: Ints, symbols_of: Lists, decided: Ints) -> "Tracks":
        """Add engine rows, each later than its entity's `decided`. Returns new tracks if these had to be packed."""
        tracks, row = self, 0
        while (row := _append(tracks, rows, row, symbols_of, decided)) < len(rows):
            tracks = Tracks.of(tracks.state(decided), self.retention)
        return tracks


def select_tracks(state: State, kept: Bools) -> State:
    events = state["events"].compress(np.repeat(kept, state["sizes"]), axis=0)
    return {name: state[name][kept] for name in ("entities", "symbols", "sizes")} | {"events": events}


@kernel
def find_track(table: Ints, entity: int, symbol: int) -> int:
    """A track that does not exist gets an empty row, whose head and tail are equal."""
    return locate(table, entity << 32 | symbol)


@kernel
def latest_before(arena: Ints, head: int, last: int, time: int, mark: int) -> int:
    """The latest row from `head` to `last` that is before (time, mark), or else head − 1."""
    # The answer is usually near the end, so gallop back before bisecting.
    low, high, stride = head - 1, last + 1, 1
    while high - low > 1:
        row = max(high - stride, (low + high) >> 1)
        if arena[row, TIME] < time or (arena[row, TIME] == time and arena[row, MARK] < mark):
            low = row
        else:
            high = row
        stride = min(2 * stride, high - low)
    return low


@kernel
def latest_at(arena: Ints, head: int, last: int, time: int) -> int:
    """The latest row from `head` to `last` at or before `time`, or else head − 1."""
    return latest_before(arena, head, last, time + 1, np.int64(0))


@kernel
def _first_needed(tracks: Tracks, key: int, head: int, tail: int, decided: Ints) -> int:
    symbol, settled = key & 0xFFFFFFFF, decided[key >> 32]
    in_window = latest_at(tracks.arena, head, tail - 1, settled - tracks.retention[symbol, 0]) + 1
    counted = latest_at(tracks.arena, head, tail - 1, settled) + 1 - tracks.retention[symbol, 1]
    return max(head, min(in_window, counted))


@kernel
def _trim_all(tracks: Tracks, table: Ints, decided: Ints) -> None:
    for track in range(len(table)):
        table[track, HEAD] = _first_needed(tracks, table[track, KEY], table[track, HEAD], table[track, TAIL], decided)


@kernel
def _append(tracks: Tracks, rows: Ints, start: int, symbols_of: Lists, decided: Ints) -> int:
    """Return the first row that did not fit. Adding it again skips the tracks that already have it."""
    table, arena, usage = tracks.table, tracks.arena, tracks.usage
    first_of_instant = start
    while first_of_instant > 0 and _same_instant(rows, first_of_instant - 1, start):
        first_of_instant -= 1
    for row in range(start, len(rows)):
        if not _same_instant(rows, first_of_instant, row):
            first_of_instant = row
        time, event = rows[row, TIME], rows[row, EVENT]
        if event == NO_EVENT:
            continue
        mark = (row - first_of_instant) << 16 | event
        for item in range(symbols_of.starts[event], symbols_of.starts[event + 1]):
            key = rows[row, ENTITY] << 32 | symbols_of.items[item]
            track = locate(table, key)
            head, tail = table[track, HEAD], table[track, TAIL]
            if row == start and tail > head and arena[tail - 1, TIME] == time and arena[tail - 1, MARK] == mark:
                continue
            if tail == table[track, _LIMIT]:
                head = _first_needed(tracks, key, head, tail, decided)
                moved, room = usage[_ROWS], 2 * (tail - head) + 4
                if moved + room > len(arena) or 2 * (usage[_TRACKS] + 1) > len(table):
                    return row
                for offset in range(tail - head):
                    for column in range(arena.shape[1]):
                        arena[moved + offset, column] = arena[head + offset, column]
                usage[_TRACKS] += table[track, KEY] == EMPTY
                usage[_ROWS] += room
                tail += moved - head
                table[track, KEY], table[track, HEAD], table[track, _LIMIT] = key, moved, moved + room
            arena[tail, TIME], arena[tail, MARK] = time, mark
            for reading in range(arena.shape[1] - VALUES):
                arena[tail, VALUES + reading] = rows[row, READINGS + reading]
            table[track, TAIL] = tail + 1
    return len(rows)


@kernel
def _same_instant(rows: Ints, one: int, other: int) -> bool:
    return bool(rows[one, TIME] == rows[other, TIME] and rows[one, ENTITY] == rows[other, ENTITY])
