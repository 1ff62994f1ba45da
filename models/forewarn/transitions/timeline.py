"""A log's events in the one order that depends on neither row order nor name codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from forewarn.arrays import Bools, Floats, Ints, offsets
from forewarn.errors import InputError
from forewarn.limits import MAX_EVENT_NAMES
from forewarn.moments import Moments
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.transitions.findings import Window

MAX_PAIRS = 1_000_000

# Events of a name are one burst while their gaps are below this share of its mean gap on the entity.
_BURST_GAP = 0.1
# Two names that chatter at one steady pace stay in step by chance, so a steady run is one burst at longer gaps too.
_STEADY = 0.05
_STEADY_BURST_GAP = 0.8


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
        return Moments(self.entity, self.time).places_after(others.entity, others.time, delay)

    def until_each(self, others: "Events", delays: Ints) -> Ints:
        """A row of `until` for each delay."""
        return Moments(self.entity, self.time).places_after_each(others.entity, others.time, delays)

    def around(self, others: "Events", windows: Ints) -> Ints:
        """How many of these rows lie after and before each of `others`: an array by side, window and other."""
        places = self.until_each(others, np.concatenate((windows, (0, -1), -windows - 1)))
        size = len(windows)
        return np.array((places[:size] - places[size], places[size + 1] - places[size + 2 :]))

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
    def tick(self) -> int:
        """The step of the log's clock: every delay is a multiple of it."""
        return max(int(np.gcd.reduce(np.diff(self.events.time))), 1)

    @cached_property
    def span(self) -> Floats:
        """How long each entity was observed."""
        end = self.events.time[np.roll(changes(self.events.entity), -1)]
        span: Floats = end - self.start + float(self.tick)
        return span

    @cached_property
    def rhythm(self) -> tuple[Ints, Floats]:
        """For each row, its burst, and how long its name has been and will be silent at a random time on its entity."""
        events = self.events.take(self.by_name)
        begins = changes(events.event, events.entity)
        series, span = np.cumsum(begins) - 1, self.span[events.entity]
        elapsed = (events.time - self.start[events.entity]).astype(np.float64)
        gap = np.where(begins, elapsed, np.diff(elapsed, prepend=0))
        last_gap = np.roll(begins, -1) * (span - elapsed)
        burst, silence = np.empty(len(gap), np.int64), np.empty(len(gap))
        mean_gap = span / np.bincount(series)[series]
        steady = np.any([abs(gap - np.roll(gap, shift)) <= _STEADY * gap for shift in (-2, -1, 1, 2)], axis=0)
        apart = gap >= np.where(steady, _STEADY_BURST_GAP, _BURST_GAP) * mean_gap
        burst[self.by_name] = np.cumsum(begins | apart)
        silence[self.by_name] = np.bincount(series, gap**2 + last_gap**2)[series] / span
        return burst, silence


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
