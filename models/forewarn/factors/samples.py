"""The instants at which entities have readings, in the one order that depends on neither row order nor name codes."""

from functools import cached_property

import numpy as np

from forewarn.arrays import Floats, Ints, offsets
from forewarn.factors.decoys import name_ranks
from forewarn.moments import Moments
from forewarn.observations.batch import Batch

# An event that comes more than this many usual intervals after a sample fell in an outage.
_OUTAGE = 10


class Samples:
    """Ordered by the entity's name, then time. `entity` is the rank of that name. The log is in time order."""

    def __init__(self, log: Batch) -> None:
        self._readings = log.readings
        self._ranks = name_ranks(log.entities)
        is_idle = np.ones(len(log), np.bool_)
        for values in log.readings.values():
            is_idle &= np.isnan(values)
        rows = np.flatnonzero(~is_idle)
        # NumPy sorts narrow integers by radix.
        ranks = self._ranks.astype(np.min_scalar_type(len(self._ranks)))[log.entity[rows]]
        self._rows = rows[np.argsort(ranks, kind="stable")]
        entity, time = self._ranks[log.entity[self._rows]], log.time[self._rows]
        self._firsts = np.flatnonzero(np.diff(entity, prepend=-1) | np.diff(time, prepend=0))
        self.entity, self.time = entity[self._firsts], time[self._firsts]
        self.starts = offsets(np.bincount(self.entity, minlength=len(self._ranks)))

    def __len__(self) -> int:
        return len(self.time)

    def values(self, reading: str) -> Floats:
        """As a signal sees them: the mean of each instant's values, or NaN."""
        values = self._readings[reading][self._rows]
        if len(values) == len(self):
            return values
        instant = np.repeat(np.arange(len(self)), np.diff(self._firsts, append=len(values)))
        # Adding in order of size keeps the order of rows out of the rounding.
        known = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        counts = np.bincount(instant[known], minlength=len(self))
        return np.bincount(instant[known], values[known], len(self)) / np.where(counts, counts, np.nan)

    def intervals_of(self, places: Ints | slice) -> Floats:
        """For some of the samples, the time since the one before, which is NaN for an entity's first."""
        return np.where(np.diff(self.entity[places], prepend=-1), np.nan, np.diff(self.time[places], prepend=0))

    @cached_property
    def intervals(self) -> Floats:
        return self.intervals_of(slice(None))

    @cached_property
    def usual_interval(self) -> float:
        known = self.intervals[~np.isnan(self.intervals)]
        return float(np.median(known)) if len(known) else 1.0

    @cached_property
    def is_uneven(self) -> bool:
        return bool((np.abs(self.intervals - self.usual_interval) > 0).any())

    @property
    def instants(self) -> Moments:
        return Moments(self.entity, self.time)

    def recoded(self, moments: Moments) -> Moments:
        """From the log's entity codes to these."""
        return Moments.ordered(self._ranks[moments.entity], moments.time)

    def places_of(self, moments: Moments) -> tuple[Ints, Ints]:
        """The entity and nearest sample of each recoded moment. That may be the one due after the entity's last."""
        since = moments.time - self.instants.last_until(moments)
        is_amid = since <= _OUTAGE * self.usual_interval
        moments, since = moments[is_amid], since[is_amid]
        later = self.instants.places_after(moments.entity, moments.time, 0)
        step = np.nan_to_num(np.append(self.intervals, np.nan)[later], nan=self.usual_interval)
        return moments.entity, later - (2 * since < step)
