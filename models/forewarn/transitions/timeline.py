"""A log's events in the one order that depends on neither row order nor name codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from forewarn.arrays import Bools, Floats, Ints, offsets
from forewarn.errors import InputError
from forewarn.jit import kernel
from forewarn.limits import MAX_EVENT_NAMES
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.transitions.findings import Window

MAX_PAIRS = 1_000_000


class Events(NamedTuple):
    """Rows ordered by entity, time and event. Identical events share a row, which counts its `copies`."""

    entity: Ints
    time: Ints
    event: Ints
    copies: Ints

    def take(self, rows: Ints) -> "Events":
        return Events(*(column[rows] for column in self))

    def until(self, others: "Events", delay: int) -> Ints:
        """For each of `others`, the first of these rows that lies more than `delay` after it or on a later entity."""
        rows = np.empty(len(others.time), np.int64)
        _merge(self, others, delay, rows)
        return rows

    def within(self, others: "Events", window: Window) -> tuple[Ints, Ints]:
        """For each of `others`, the first of these rows whose delay after it is in the window, and how many are."""
        first = self.until(others, window[0] - 1)
        return first, self.until(others, window[1]) - first


@dataclass(frozen=True)
class Timeline:
    """Events whose codes follow the order of their names, none unused."""

    events: Events
    names: list[str]

    @classmethod
    def of(cls, batch: Batch) -> Self:
        named = batch.event != NO_EVENT
        event, names = _by_name(batch.event[named], batch.events)
        if len(names) > MAX_EVENT_NAMES:
            raise InputError(f"{len(names):,} event names are over the limit of {MAX_EVENT_NAMES:,}. Merge some names.")
        entity, entities = _by_name(batch.entity[named], batch.entities)
        times, instant = np.unique(batch.time[named], return_inverse=True)
        # Sorting one key is several times faster than sorting by three columns.
        shape = (len(entities) + 1, len(times) + 1, len(names) + 1)
        keys, copies = np.unique(np.ravel_multi_index((entity, instant, event), shape), return_counts=True)
        entity, instant, event = (column.copy() for column in np.unravel_index(keys, shape))
        return cls(Events(entity, times[instant], event, copies), names)

    @cached_property
    def by_name(self) -> Ints:
        """The rows of the first name, then those of the second, and so on."""
        return np.argsort(self.events.event.astype(np.uint16), kind="stable")

    @cached_property
    def rows_of(self) -> list[Ints]:
        return np.split(self.by_name, offsets(np.bincount(self.events.event))[1:-1])

    @cached_property
    def events_of(self) -> list[Events]:
        return [self.events.take(rows) for rows in self.rows_of]

    @cached_property
    def start(self) -> Ints:
        """The time of each entity's first event."""
        return self.events.time[changes(self.events.entity)]

    @cached_property
    def span(self) -> Floats:
        """How long each entity was observed."""
        end = self.events.time[np.roll(changes(self.events.entity), -1)]
        span: Floats = np.maximum(end - self.start, 1.0)
        return span


def changes(*columns: Ints) -> Bools:
    """Mark the first row, and each that differs from the one before."""
    changed = np.zeros(len(columns[0]), np.bool_)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def too_many_pairs() -> InputError:
    return InputError(
        f"The log has more than the limit of {MAX_PAIRS:,} pairs of event names. Merge or drop some names."
    )


def _by_name(codes: Ints, names: Sequence[str]) -> tuple[Ints, list[str]]:
    used = sorted(np.flatnonzero(np.bincount(codes)).tolist(), key=names.__getitem__)
    rank = np.zeros(len(names), np.int64)
    rank[used] = np.arange(len(used))
    return rank[codes], [names[code] for code in used]


@kernel
def _merge(events: Events, others: Events, delay: int, rows: Ints) -> None:
    row = 0
    for other in range(len(rows)):
        entity, time = others.entity[other], others.time[other] + delay
        # Steps double and then halve, so a rare name does not pay for each row of a frequent one.
        step = 1
        while step:
            probe = row + step - 1
            if probe < len(events.time) and (events.entity[probe], events.time[probe]) <= (entity, time):
                row += step
                step *= 2
            else:
                step //= 2
        rows[other] = row
