"""Times on entities, such as a pattern's matches or a target's onsets, and what comes next to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from forewarn.arrays import Bools, Ints
from forewarn.durations import FOREVER, NEVER
from forewarn.jit import kernel


@dataclass(frozen=True)
class Moments:
    """Ordered by entity code, then time."""

    entity: Ints
    time: Ints

    @classmethod
    def ordered(cls, entity: Ints, time: Ints) -> Self:
        order = np.lexsort((time, entity))
        return cls(entity[order], time[order])

    @classmethod
    def union(cls, parts: Sequence[Self]) -> Self:
        none = np.empty(0, np.int64)
        entities, times = [none, *(part.entity for part in parts)], [none, *(part.time for part in parts)]
        return cls.ordered(np.concatenate(entities), np.concatenate(times))

    def later(self, delay: int) -> Self:
        return type(self)(self.entity, self.time + delay) if delay else self

    def mirrored(self) -> Self:
        """With time running backwards."""
        return self.ordered(self.entity, -self.time)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(self.entity[rows], self.time[rows])

    def between(self, start: int, end: int) -> Self:
        return self[(start <= self.time) & (self.time <= end)]

    def places_after(self, entity: Ints, time: Ints, delay: int) -> Ints:
        """For other ordered moments, the first of these that is more than `delay` later, or on a later entity."""
        places: Ints = self.places_after_each(entity, time, np.array([delay], np.int64))[0]
        return places

    def places_after_each(self, entity: Ints, time: Ints, delays: Ints) -> Ints:
        """A row of `places_after` for each delay. With few moments, a call costs more than its search."""
        places = np.empty((len(delays), len(time)), np.int64)
        _merge(self.entity, self.time, entity, time, delays, places)
        return places

    def first_from(self, others: "Moments", delay: int = 0) -> Ints:
        """For each of `others`, the first of these times on its entity that is at least `delay` later, or FOREVER."""
        return self._times_at(self.places_after(others.entity, others.time, delay - 1), others, FOREVER)

    def last_until(self, others: "Moments") -> Ints:
        """For each of `others`, the last of these times on its entity that is no later, or NEVER."""
        return self._times_at(self.places_after(others.entity, others.time, 0) - 1, others, NEVER)

    def _times_at(self, places: Ints, others: "Moments", otherwise: int) -> Ints:
        # A place off either end finds the padding.
        on_entity = np.append(self.entity, -1)[places] == others.entity
        return np.where(on_entity, np.append(self.time, 0)[places], otherwise)


@kernel
def _merge(entities: Ints, times: Ints, other_entities: Ints, other_times: Ints, delays: Ints, places: Ints) -> None:
    for row in range(len(delays)):
        merge_places(entities, times, other_entities, other_times, delays[row], places[row])


@kernel
def merge_places(
    entities: Ints, times: Ints, other_entities: Ints, other_times: Ints, delay: int, places: Ints
) -> None:
    place = 0
    for other in range(len(other_times)):
        entity, time = other_entities[other], other_times[other] + delay
        # Steps double and then halve, so a rare event does not pay for each row of a frequent one.
        step = 1
        while step:
            probe = place + step - 1
            if probe < len(times) and (entities[probe], times[probe]) <= (entity, time):
                place += step
                step *= 2
            else:
                step //= 2
        places[other] = place
