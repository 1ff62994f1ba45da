"""What a rule's conditions can ask at a moment, as small whole numbers: one column for each question.

A condition keeps the moments whose number is at most, or above, a cut. Each is exactly a `require` or `hours` of the
pattern language. An event's age becomes a count: there are k in the last D if the k-th latest is younger than D.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Final, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from forewarn.arrays import Bools, Ints, offsets
from forewarn.durations import HOUR, format_duration, round_up
from forewarn.jit import kernel
from forewarn.moments import Moments, merge_places
from forewarn.observations.times import times_of_day
from forewarn.patterns.language import format_time_of_day
from forewarn.patterns.model import Target
from forewarn.patterns.suspensions import Suspensions

Bins = NDArray[np.uint8]

AGE: Final = 0  # `detail` is k.
IS_CLEARED: Final = 1  # 0 while the event is later than the event `detail`, which clears it.
HOURS_AFTER: Final = 2  # `detail` is an hour of the day.

_LADDER: Final = 128
_NO_LIMIT: Final = 255
_COUNTS = (1, 2, 3, 5, 10, 30)


class Condition(NamedTuple):
    column: int
    is_above: bool
    cut: int


def ladder_for(target: Target, span: int) -> Ints:
    """The durations that waits and counts may use: readable, about 15% apart, and inside half the log's span."""
    shortest = max(target.horizon // 1000, 1)
    longest = max(span // 2, target.horizon, shortest)
    steps = np.geomspace(shortest, longest, min(int(np.log(longest / shortest) / np.log(1.15)) + 1, _LADDER - 4))
    return np.unique([*(round_up(int(step)) for step in steps), max(target.quiet, 1), max(target.horizon, 1)])


class Table(NamedTuple):
    """`covered` is, by row, the greatest age that the record reaches back far enough to show."""

    bins: Bins
    covered: Bins

    def holds(self, place: int, condition: Condition, is_age: bool) -> Bools:
        if not condition.is_above:
            return self.bins[:, place] <= condition.cut
        return (self.bins[:, place] > condition.cut) & ((self.covered > condition.cut) | (not is_age))


@dataclass(frozen=True)
class Features:
    """`columns` has rows (kind, event, detail). The target is event 0, and column 0 is its age."""

    names: Sequence[str]
    events: Sequence[Moments]
    columns: Ints
    ladder: Ints
    first_observation: int
    timezone: str
    suspensions: Suspensions | None = None

    @classmethod
    def of(
        cls,
        events: Mapping[str, Moments],
        counted: Sequence[str],
        clears: Mapping[str, str],
        ladder: Ints,
        first_observation: int,
        timezone: str,
    ) -> Self:
        """`events` begins with the target. `clears` maps an event to the one that ends it."""
        place_of = {name: place for place, name in enumerate(events)}
        columns = []
        for name in (next(iter(events)), *counted):
            most = np.bincount(events[name].entity).max(initial=0)
            columns += [(AGE, place_of[name], count) for count in _COUNTS if count <= most]
        columns += [(IS_CLEARED, place_of[name], place_of[end]) for name, end in clears.items()]
        columns += [(HOURS_AFTER, 0, hour) for hour in range(24)]
        return cls(list(events), list(events.values()), np.array(columns), ladder, first_observation, timezone)

    def mirrored(self, last_observation: int) -> Self:
        """With time running backwards."""
        events = [each.mirrored() for each in self.events]
        return replace(self, events=events, first_observation=-last_observation, suspensions=None)

    @cached_property
    def sizes(self) -> Ints:
        """How many values each column has."""
        return np.array([len(self.ladder) + 1, 2, 24])[self.columns[:, 0]]

    @cached_property
    def ceilings(self) -> Bins:
        """A column's value is above a cut only as far as this or `covered` is, whichever is greater."""
        return np.where(self.columns[:, 0] == AGE, 0, _NO_LIMIT).astype(np.uint8)

    @cached_property
    def starts(self) -> Ints:
        """Where each column's values start, in a list of them all."""
        return offsets(self.sizes)

    def allowed(self, others: Iterable[Condition]) -> Bools:
        """By column: whether a rule with those conditions may ask for at most a cut, and for above one."""
        return self._allowed[any(self.columns[each.column, 0] == HOURS_AFTER for each in others)]

    @cached_property
    def _allowed(self) -> list[Bools]:
        is_free = self.columns[:, 0] != HOURS_AFTER
        return [np.column_stack((is_free | (not has_hours), is_free)) for has_hours in (False, True)]

    def table(self, moments: Moments, columns: Sequence[int] | None = None) -> Table:
        own = self.columns if columns is None else self.columns[list(columns)].reshape(-1, 3)
        bins, places = np.empty((len(moments), len(own)), np.uint8), np.empty((2, len(moments)), np.int64)
        _fill(*self._laid_out, own, moments.entity, moments.time, places, bins)
        if (is_hours := own[:, 0] == HOURS_AFTER).any():
            wheel = ((np.arange(24)[:, None] - own[is_hours, 2]) % 24).astype(np.uint8)
            bins[:, is_hours] = wheel[times_of_day(moments.time, self.timezone) // HOUR]
        on_record = moments.time - self.first_observation
        if self.suspensions:
            resumed = self.suspensions.last_end(moments.entity, moments.time)
            on_record = np.minimum(on_record, moments.time - resumed)
            for place in np.flatnonzero(own[:, 0] == IS_CLEARED):
                bins[:, place] |= self.events[own[place, 1]].last_until(moments) <= resumed
        covered = np.searchsorted(self.ladder, on_record, side="right")
        return Table(bins, covered.astype(np.uint8))

    def where(self, moments: Moments, conditions: Sequence[Condition]) -> Moments:
        for each in conditions:
            moments = moments[self.table(moments, [each.column]).holds(0, each, self.is_age(each))]
        return moments

    def is_age(self, condition: Condition) -> bool:
        return bool(self.columns[condition.column, 0] == AGE)

    def is_of_the_target(self, condition: Condition) -> bool:
        return self.is_age(condition) and not self.columns[condition.column, 1]

    def as_keys(self, conditions: Sequence[Condition]) -> dict[str, Any]:
        """A pattern's `require` and `hours`."""
        keys: dict[str, Any] = {"require": []}
        for column, is_above, cut in sorted(conditions, key=lambda each: (each.is_above, -each.column)):
            kind, event, detail = self.columns[column].tolist()
            if kind == HOURS_AFTER:
                keys["hours"] = [format_time_of_day(hour % 24 * HOUR) for hour in (detail, detail + cut + 1)]
                continue
            span = {"last": format_duration(int(self.ladder[cut]))} if kind == AGE else {"since": self.names[detail]}
            count = detail if kind == AGE else 1
            amount = {"at_most": count - 1} if is_above else {"at_least": count}
            keys["require"].append({"event": self.names[event], **span, **amount})
        return keys

    @cached_property
    def _laid_out(self) -> tuple[Ints, Ints, Ints, Ints]:
        starts = offsets(np.array(list(map(len, self.events))))
        entities, times = (np.concatenate([getattr(each, part) for each in self.events]) for part in ("entity", "time"))
        return starts, entities, times, np.pad(self.ladder, (0, _LADDER - len(self.ladder)), constant_values=1 << 62)


@kernel
def _fill(
    starts: Ints,
    entities: Ints,
    times: Ints,
    ladder: Ints,
    columns: Ints,
    entity: Ints,
    time: Ints,
    places: Ints,
    bins: Bins,
) -> None:
    for column in range(len(columns)):
        kind, event, detail = columns[column, 0], columns[column, 1], columns[column, 2]
        if kind == HOURS_AFTER:
            continue
        for side in range(1 + (kind == IS_CLEARED)):
            own = detail if side else event
            if side or not column or event != columns[column - 1, 1]:
                first, end = starts[own], starts[own + 1]
                merge_places(entities[first:end], times[first:end], entity, time, 0, places[side])
        for row in range(len(time)):
            place = places[0, row] - (detail if kind == AGE else 1)
            is_known = place >= 0 and entities[starts[event] + place] == entity[row]
            age = time[row] - times[starts[event] + place] if is_known else 1 << 61
            if kind == AGE:
                value = 0
                for power in range(6, -1, -1):
                    value += (ladder[value + (1 << power) - 1] <= age) << power
                bins[row, column] = value
            else:
                end = starts[detail] + places[1, row] - 1
                has_end = places[1, row] > 0 and entities[end] == entity[row]
                bins[row, column] = not is_known or (has_end and time[row] - times[end] <= age)
