"""Sequences laid out for the kernels.

An *item* is an event, numbered in the order of names. A *position* is one item at one instant of one sequence.
Positions are ordered by sequence, time and item, and none appears twice.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Bools, Ints
from forewarn.jit import kernel
from forewarn.observations.rows import ENTITY, EVENT, TIME
from forewarn.sequences.settings import Mining

# Each of the two bit matrices may have this many words.
_MOST_WORDS: Final = 1 << 23


class Sequences(NamedTuple):
    """Rows (time, entity, event) ordered by sequence and time, and the sequence of each, numbered from 0."""

    rows: Ints
    number: Ints

    @classmethod
    def of(cls, rows: Ints, settings: Mining, breaks: Ints | None = None) -> "Sequences":
        """`rows` are in time order. A sequence also ends wherever `breaks`, given for each row, changes."""
        order = _by_entity(rows[:, ENTITY])
        rows = rows.take(order, axis=0)
        starts = np.diff(rows[:, ENTITY], prepend=-1) != 0
        if settings.period:
            starts[1:] |= np.diff(rows[:, TIME] // settings.period) != 0
        if settings.burst is not None:
            starts[1:] |= np.diff(rows[:, TIME]) > settings.burst
        if breaks is not None:
            starts[1:] |= np.diff(breaks[order]) != 0
        return cls(rows, np.cumsum(starts) - 1)

    @property
    def total(self) -> int:
        return int(self.number[-1]) + 1 if len(self.number) else 0

    @property
    def first_rows(self) -> Ints:
        return self.rows.compress(np.diff(self.number, prepend=-1), axis=0)

    def supports(self, events: int) -> Ints:
        """How many sequences have each event code."""
        supports = np.zeros(events, np.int64)
        _count_events(self.rows, self.number, np.full(events, -1), supports)
        return supports

    def only(self, kept: Bools) -> "Sequences":
        """The sequences marked, under their old numbers."""
        rows = kept[self.number]
        return Sequences(self.rows[rows], self.number[rows])


class Database(NamedTuple):
    """By position: its `item`, `time` and `sequence`, and the positions at which its instant and its sequence end.

    Each sequence starts with an empty position, whose item is −1: where the empty pattern ends.

    It may also be *indexed*, by two bit matrices. `later[word, position]` has the items of the sequence's later
    instants, and `places[item]` has the item's positions.
    """

    item: Ints
    time: Ints
    sequence: Ints
    instant_end: Ints
    sequence_end: Ints
    later: Ints
    places: Ints
    has_ties: bool


def build_database(sequences: Sequences, item_of: Ints, items: int, may_index: bool) -> Database:
    """`item_of` gives each event code's item, or −1 to leave it out."""
    item = item_of.take(sequences.rows[:, EVENT])
    kept = np.flatnonzero(item >= 0)
    item, time, sequence = item.take(kept), sequences.rows[kept, TIME], sequences.number.take(kept)
    tied = (np.diff(time) == 0) & (np.diff(sequence) == 0)
    if has_ties := bool(tied.any()):
        instant = np.concatenate(([0], np.cumsum(~tied)))
        order = np.unique(instant * items + item, return_index=True)[1]
        item, time, sequence = item[order], time[order], sequence[order]
        has_ties = len(order) > instant[-1] + 1
    starts = np.flatnonzero(np.diff(sequence, prepend=-1))
    item, time, sequence = (
        np.insert(column, starts, first)
        for column, first in ((item, -1), (time, time[starts] - 1), (sequence, sequence[starts]))
    )
    words = -(-items // 64) if may_index and items * len(item) < 64 * _MOST_WORDS else 0
    later, places = (
        np.zeros((words, len(item)), np.int64),
        np.zeros((items if words else 0, len(item) // 64 + 2), np.int64),
    )
    database = Database(item, time, sequence, np.empty_like(item), np.empty_like(item), later, places, bool(has_ties))
    _fill(database)
    return database


def _by_entity(entities: Ints) -> Ints:
    """A stable order. NumPy sorts 16-bit keys in linear time."""
    order = np.argsort(entities.astype(np.uint16), kind="stable")
    if entities.max(initial=0) >> 16:
        order = order[np.argsort((entities[order] >> 16).astype(np.uint16), kind="stable")]
    return order


@kernel
def _count_events(rows: Ints, number: Ints, last_seen_in: Ints, supports: Ints) -> None:
    for row in range(len(rows)):
        event = rows[row, EVENT]
        supports[event] += last_seen_in[event] != number[row]
        last_seen_in[event] = number[row]


@kernel
def _fill(database: Database) -> None:
    item, later = database.item, database.later
    for position in range(len(item) - 1, -1, -1):
        following = position + 1
        goes_on = following < len(item) and item[following] >= 0
        database.sequence_end[position] = database.sequence_end[following] if goes_on else following
        is_tied = goes_on and database.time[following] == database.time[position]
        database.instant_end[position] = database.instant_end[following] if is_tied else following
        if goes_on and len(later):
            for word in range(len(later)):
                later[word, position] = later[word, following]
            for other in range(following, following if is_tied else database.instant_end[following]):
                later[item[other] >> 6, position] |= 1 << (item[other] & 63)
            database.places[item[following], following >> 6] |= 1 << (following & 63)
