"""What takes an entity's past to read: flags that become events, counters that become rates, and chatter.

Observations come in time order for each entity, with every instant whole. How they are cut into batches changes
nothing, so mining a file and matching a stream see the same events.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from forewarn.arrays import Bools, State
from forewarn.durations import DAY, SECOND, format_duration
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.observations.fields import CLEARED, Fields

RATE = ".rate"

# After this long a sample says nothing about the next, and need not be kept.
_MEMORY = 30 * DAY

_NOTHING = Batch.concatenate([])


class Habits:
    def __init__(self, fields: Fields) -> None:
        self._flags = list(dict.fromkeys(flag for own in fields.variants() for flag in own.flags))
        self._counters = [glob for own in fields.variants() for glob in own.counters]
        self._chatter = fields.chatter
        # The last sample of each flag and counter, whose name stands as the event; and each alarm's last change.
        self._samples = self._changes = _NOTHING

    def __bool__(self) -> bool:
        return bool(self._flags or self._counters or self._chatter)

    @property
    def next_due(self) -> int | None:
        """When a clear that is being held back will be given."""
        held = self._changes.time[_are_clears(self._changes)]
        return int(held.min()) + (self._chatter or 0) if len(held) else None

    def settings(self) -> State:
        """The `fields` that make the same habits."""
        return {
            "flags": self._flags,
            "counters": self._counters,
            "chatter": (self._chatter and format_duration(self._chatter)) or None,
        }

    def sources_of(self, readings: Iterable[str]) -> tuple[str, ...]:
        """The readings that the input must have, for these to come out."""
        counters = (name.removesuffix(RATE) if self._is_counter(name.removesuffix(RATE)) else name for name in readings)
        return tuple(dict.fromkeys((*counters, *self._flags)))

    def apply(self, batch: Batch, until: int | None = None, behind: Mapping[str, int] = {}) -> Batch:
        """In time order. No more is to come up to `until` or, for an entity that is `behind`, up to its own time."""
        if not self:
            return batch
        until = int(batch.time.max(initial=0)) if until is None else until
        if len(batch) and (self._flags or self._counters):
            batch = self._with_samples_read(batch, until)
        if self._chatter and (len(batch) or (self.next_due or until + 1) <= until):
            batch = self._without_chatter(batch, self._chatter, until, behind)
        return batch.in_time_order()

    def state(self) -> State:
        return {"samples": self._samples.state(), "changes": self._changes.state()}

    def restore(self, state: State) -> None:
        self._samples, self._changes = Batch.restore(state["samples"]), Batch.restore(state["changes"])

    def _is_counter(self, name: str) -> bool:
        return any(name == glob or fnmatchcase(name, glob) for glob in self._counters)

    def _with_samples_read(self, batch: Batch, until: int) -> Batch:
        names = [name for name in batch.readings if name in self._flags or self._is_counter(name)]
        rows = [np.flatnonzero(~np.isnan(batch.readings[name])) for name in names]
        row, series = np.concatenate([_NOTHING.time, *rows]), np.repeat(np.arange(len(names)), list(map(len, rows)))
        values = np.concatenate(
            [np.empty(0), *(batch.readings[name][own] for name, own in zip(names, rows, strict=True))]
        )
        new = Batch(batch.time[row], batch.entity[row], series, batch.entities, names, {"value": values})
        both = Batch.concatenate([self._samples, new])
        order = np.lexsort((both.time, both.event, both.entity))
        both, origin = both[order], np.append(np.full(len(self._samples), -1), row)[order]
        # Simultaneous values count as their mean.
        starts = np.flatnonzero(_starts_series(both) | (np.diff(both.time, prepend=0) != 0))
        means = (
            np.add.reduceat(both.readings["value"], starts) / np.diff(starts, append=len(both)) if len(both) else values
        )
        samples, origin = replace(both[starts], readings={"value": means}), origin[starts]
        elapsed = np.diff(samples.time, prepend=0)
        has_past = ~_starts_series(samples) & (elapsed <= _MEMORY)
        self._samples = samples[np.roll(_starts_series(samples), -1) & (samples.time >= until - 2 * _MEMORY)].compact()

        readings = {name: values for name, values in batch.readings.items() if name not in names}
        gain = np.diff(means, prepend=0)
        for code, name in enumerate(samples.events):
            if name in names and name not in self._flags:
                # A counter that has gone down was reset, and what it lost is not known.
                own = (samples.event == code) & has_past & (gain >= 0) & (origin >= 0)
                readings[name + RATE] = rates = np.full(len(batch), np.nan)
                rates[origin[own]] = gain[own] / elapsed[own] * SECOND
        is_on = means != 0
        is_flag = np.array([name in self._flags for name in samples.events], np.bool_)[samples.event]
        is_edge = is_flag & (origin >= 0) & (is_on != (np.roll(is_on, 1) & has_past))
        edges, events = samples[is_edge], [*samples.events, *(name + CLEARED for name in samples.events)]
        edges = Batch(
            edges.time, edges.entity, edges.event + len(samples.events) * ~is_on[is_edge], edges.entities, events
        )
        return Batch.concatenate([replace(batch, readings=readings), edges.compact()])

    def _without_chatter(self, batch: Batch, span: int, until: int, behind: Mapping[str, int]) -> Batch:
        """A raise within `span` of the alarm's last change is dropped. A clear counts once it has lasted that long."""
        row = np.flatnonzero(batch.event != NO_EVENT)
        both = Batch.concatenate([self._changes, replace(batch[row], readings={})])
        is_clear, alarms = _are_clears(both), dict[str, int]()
        alarm = np.array(
            [alarms.setdefault(name.removesuffix(CLEARED), len(alarms)) for name in both.events], np.int64
        )[both.event]
        order = np.lexsort((is_clear, both.time, alarm, both.entity))
        both, is_clear, origin = both[order], is_clear[order], np.append(np.full(len(self._changes), -1), row)[order]
        is_first = _starts_series(replace(both, event=alarm[order]))
        follows = ~is_first & (np.diff(both.time, prepend=0) <= span)
        is_last = np.roll(is_first, -1)
        clock = np.array(
            [min(behind.get(name, until), until) for name in both.entities] if behind else [until] * len(both.entities),
            np.int64,
        )
        is_over = both.time + span <= clock[both.entity]
        self._changes = both[is_last & ~is_over].compact()
        clears = both[is_clear & ~np.roll(follows, -1) & (is_over | ~is_last)]
        event = batch.event.copy()
        event[origin[(is_clear | follows) & (origin >= 0)]] = NO_EVENT
        # A row stays without its event, since it still shows that its entity is there.
        return Batch.concatenate([replace(batch, event=event), replace(clears, time=clears.time + span)]).compact()


def _starts_series(ordered: Batch) -> Bools:
    return np.asarray((np.diff(ordered.entity, prepend=-1) != 0) | (np.diff(ordered.event, prepend=-1) != 0))


def _are_clears(batch: Batch) -> Bools:
    return np.array([*(name.endswith(CLEARED) for name in batch.events), False], np.bool_)[batch.event]
