"""The recent events of each (entity, symbol): a *track*.

Invariants:
- A track is a run of arena rows, in order of (time, mark). The mark tells apart the events of one instant, and is the
  same in every track that holds the event.
- A track keeps all that a search or count can ask for at any time after its entity's `decided`.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Bools, Ints, State, aligned_zeros
from forewarn.durations import FOREVER, NEVER
from forewarn.hashtable import EMPTY, KEY, build_table, home, locate
from forewarn.jit import AHEAD, kernel, prefetch
from forewarn.moments import Moments
from forewarn.observations.rows import READINGS, TIME
from forewarn.patterns.plan import KEPT_COUNT, KEPT_FOR, KEPT_IN_RUN, KEPT_UNTIL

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

# Columns of an entry: one event for one track.
ENTRY_ROW: Final = 1
ENTRY_MARK: Final = 2

_LEAST_ROOM: Final = 4
_TRACKS_AT_ONCE = 1 << 14


class Tracks(NamedTuple):
    table: Ints
    arena: Ints
    usage: Ints
    retention: Ints

    @classmethod
    def of(cls, state: State, retention: Ints) -> "Tracks":
        """Lay tracks out afresh, with room to grow."""
        sizes, events = state["sizes"], np.ascontiguousarray(state["events"])
        # Rare events come and go. While it is cheap, leave room for their tracks to stay.
        spare = max(min(4 * len(sizes), 400_000), len(sizes) // 2) + 1024
        table = build_table(np.empty((0, _LIMIT + 1), np.int64), len(sizes) + spare)
        most_rows = _LEAST_ROOM * (len(events) // 2 + len(sizes))
        arena = aligned_zeros(2 * most_rows + _LEAST_ROOM * len(table), events.shape[1])
        tracks = cls(table, arena, np.zeros(2, np.int64), retention)
        _lay_out(tracks, state["entities"] << 32 | state["symbols"], sizes, events)
        return tracks

    @classmethod
    def empty(cls, retention: Ints, readings: int) -> "Tracks":
        none, events = np.empty(0, np.int64), np.empty((0, VALUES + readings), np.int64)
        return cls.of({"entities": none, "symbols": none, "sizes": none, "events": events}, retention)

    def state(self, decided: Ints) -> State:
        """What is still needed of each track."""
        # Room that is never written to takes no memory.
        columns = np.empty((3, self.usage[_TRACKS] + 1), np.int64)
        events = np.empty((self.usage[_ROWS], self.arena.shape[1]), np.int64)
        block = np.empty((_TRACKS_AT_ONCE, _LIMIT), np.int64)
        count, rows = _gather(self, decided, block, columns, events)
        entities, symbols, sizes = columns[:, :count]
        return {"entities": entities, "symbols": symbols, "sizes": sizes, "events": events[:rows]}

    def with_entries(self, entries: Ints, rows: Ints, decided: Ints) -> "Tracks":
        """Add events, each later than its entity's `decided`. Returns new tracks if these had no room."""
        tracks = self
        while len(entries := entries[_append(tracks, entries, rows, decided) :]):
            tracks = Tracks.of(tracks.state(decided), self.retention)
        return tracks


def select_tracks(state: State, kept: Bools) -> State:
    if kept.all():
        return state.copy()
    events = state["events"].compress(np.repeat(kept, state["sizes"]), axis=0)
    return {name: state[name][kept] for name in ("entities", "symbols", "sizes")} | {"events": events}


def overlaid(under: State, over: State) -> State:
    """The tracks of both. For the stretch of time that a track of `over` spans, its events replace those of `under`."""
    under_key, over_key = ((each["entities"] << 32 | each["symbols"]).repeat(each["sizes"]) for each in (under, over))
    spans = Moments.ordered(over_key, over["events"][:, TIME])
    order = np.argsort(under_key, kind="stable")
    own = Moments(under_key[order], under["events"][order, TIME])
    kept = order[(spans.last_until(own) == NEVER) | (spans.first_from(own) == FOREVER)]
    keys, events = np.concatenate([under_key[kept], over_key]), np.concatenate([under["events"][kept], over["events"]])
    tracks, sizes = np.unique(keys, return_counts=True)
    events = events[np.lexsort((events[:, MARK], events[:, TIME], keys))]
    return {"entities": tracks >> 32, "symbols": tracks & 0xFFFFFFFF, "sizes": sizes, "events": events}


@kernel
def track_key(entity: int, symbol: int) -> int:
    return entity << 32 | symbol


@kernel
def find_track(table: Ints, entity: int, symbol: int) -> int:
    """A track that does not exist gets an empty row, whose head and tail are equal."""
    return locate(table, track_key(entity, symbol))


@kernel
def prefetch_tracks(tracks: Tracks, far_key: int, near_key: int) -> None:
    """Start loading one track's table row, and the end of another's events. Each may be in either of two rows."""
    table, far, near = tracks.table, home(tracks.table, far_key), home(tracks.table, near_key)
    prefetch(table, far)
    prefetch(table, far + 1)
    near = (near + (table[near, KEY] != near_key)) & (len(table) - 1)
    prefetch(tracks.arena, table[near, TAIL] - 1)
    prefetch(tracks.arena, table[near, TAIL])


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
    return latest_before(arena, head, last, time + 1, 0)


@kernel
def latest_time(tracks: Tracks, entity: int, symbol: int, time: int) -> int:
    """The time of a track's latest event at or before `time`, or NEVER."""
    track = find_track(tracks.table, entity, symbol)
    latest = latest_at(tracks.arena, tracks.table[track, HEAD], tracks.table[track, TAIL] - 1, time)
    return int(tracks.arena[latest, TIME]) if latest >= tracks.table[track, HEAD] else NEVER


@kernel
def _first_needed(tracks: Tracks, key: int, head: int, tail: int, decided: Ints) -> int:
    symbol, settled = key & 0xFFFFFFFF, decided[key >> 32]
    retention = tracks.retention[symbol]
    oldest, counted = settled - retention[KEPT_FOR], retention[KEPT_COUNT]
    if retention[KEPT_IN_RUN]:
        run_ended = latest_time(tracks, key >> 32, retention[KEPT_UNTIL], settled)
        oldest = min(oldest, max(settled - retention[KEPT_IN_RUN], run_ended))
    while head + counted < tail and (tracks.arena[head, TIME] <= oldest) & (
        tracks.arena[head + counted, TIME] <= settled
    ):
        head += 1
    return head


@kernel
def _gather(tracks: Tracks, decided: Ints, block: Ints, columns: Ints, events: Ints) -> tuple[int, int]:
    """Write out the entity, symbol and size of each track that is needed, and its events. Return how many of each."""
    table, arena, count, rows = tracks.table, tracks.arena, 0, 0
    for start in range(0, len(table), len(block)):
        # Listing a block first needs no unpredictable branch, and tells which events to prefetch.
        used = 0
        for track in range(start, min(start + len(block), len(table))):
            for column in range(_LIMIT):
                block[used, column] = table[track, column]
            used += table[track, KEY] != EMPTY
        for track in range(used):
            prefetch(arena, block[min(track + 2 * AHEAD, used - 1), HEAD])
            key, tail = block[track, KEY], block[track, TAIL]
            head = _first_needed(tracks, key, block[track, HEAD], tail, decided)
            columns[0, count], columns[1, count], columns[2, count] = key >> 32, key & 0xFFFFFFFF, tail - head
            count += tail > head
            _copy_events(arena, head, tail - head, events, rows)
            rows += tail - head
    return count, rows


@kernel
def _lay_out(tracks: Tracks, keys: Ints, sizes: Ints, events: Ints) -> None:
    table, head, source = tracks.table, 0, 0
    for place in range(len(keys)):
        prefetch(table, home(table, keys[min(place + AHEAD, len(keys) - 1)]))
        track, size = locate(table, keys[place]), sizes[place]
        limit = head + (size // 2 + 1) * _LEAST_ROOM
        table[track, KEY], table[track, HEAD] = keys[place], head
        table[track, TAIL], table[track, _LIMIT] = head + size, limit
        _copy_events(events, source, size, tracks.arena, head)
        head, source = limit, source + size
    tracks.usage[_TRACKS], tracks.usage[_ROWS] = len(keys), head


@kernel
def _copy_events(source: Ints, first: int, count: int, destination: Ints, to: int) -> None:
    for offset in range(count):
        destination[to + offset, TIME] = source[first + offset, TIME]
        destination[to + offset, MARK] = source[first + offset, MARK]
        for column in range(VALUES, source.shape[1]):
            destination[to + offset, column] = source[first + offset, column]


@kernel
def _append(tracks: Tracks, entries: Ints, rows: Ints, decided: Ints) -> int:
    """Return how many entries there was room for."""
    table, arena, last = tracks.table, tracks.arena, len(entries) - 1
    for entry in range(len(entries)):
        prefetch_tracks(tracks, entries[min(entry + 2 * AHEAD, last), KEY], entries[min(entry + AHEAD, last), KEY])
        key, row = entries[entry, KEY], entries[entry, ENTRY_ROW]
        track = locate(table, key)
        if table[track, TAIL] == table[track, _LIMIT] and not _make_room(tracks, track, key, decided):
            return entry
        tail = table[track, TAIL]
        arena[tail, TIME], arena[tail, MARK] = rows[row, TIME], entries[entry, ENTRY_MARK]
        for reading in range(arena.shape[1] - VALUES):
            arena[tail, VALUES + reading] = rows[row, READINGS + reading]
        table[track, TAIL] = tail + 1
    return len(entries)


@kernel
def _make_room(tracks: Tracks, track: int, key: int, decided: Ints) -> bool:
    """Drop what is no longer needed, and move to more rows if that frees less than half."""
    table, arena, usage = tracks.table, tracks.arena, tracks.usage
    head, tail = table[track, HEAD], table[track, TAIL]
    first = _first_needed(tracks, key, head, tail, decided)
    if 2 * (tail - first) >= tail - head:
        room = max(2 * (tail - head), _LEAST_ROOM)
        if usage[_ROWS] + room > len(arena) or 2 * (usage[_TRACKS] + 1) > len(table):
            return False
        head = usage[_ROWS]
        usage[_ROWS] += room
        usage[_TRACKS] += table[track, KEY] == EMPTY
        table[track, KEY], table[track, HEAD], table[track, _LIMIT] = key, head, head + room
    _copy_events(arena, first, tail - first, arena, head)
    table[track, TAIL] = head + tail - first
    return True
