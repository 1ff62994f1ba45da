"""Moments like given ones in all but what happened: the same time of another day, or of another entity's record.

What is found as often around the decoys follows the clock, or the age of the entity, and not the moments.
"""

from collections.abc import Sequence

import numpy as np

from forewarn.arrays import Bools, Ints
from forewarn.durations import DAY
from forewarn.moments import Moments


def name_ranks(names: Sequence[str]) -> Ints:
    """Codes in the order of the names, which the order of rows cannot change."""
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


class Decoys:
    """`records` are all the instants of the entities, in the codes of `name_ranks`."""

    def __init__(self, records: Moments) -> None:
        firsts = np.flatnonzero(np.diff(records.entity, prepend=-1))
        self._entities = records.entity[firsts]
        self._first, self._last = records.time[firsts], records.time[np.append(firsts[1:], len(records)) - 1]
        self.usual_span = float(np.median(self._last - self._first))

    def of(self, entity: Ints, time: Ints, apart: float) -> tuple[Ints, Ints, Bools]:
        """The entity and time of each decoy, and whether there is one. On the same entity it is at least `apart`."""
        own, days = np.searchsorted(self._entities, entity), (int(apart // DAY) + 1) * DAY
        is_long = self._last[own] - self._first[own] >= 2 * days
        other = np.where(is_long, own, (own + 1) % len(self._entities))
        first, last = self._first[other], self._last[other]
        same_age = time + first - self._first[own]
        same_hour = same_age + (time - same_age + DAY // 2) % DAY - DAY // 2
        on_other = np.where((first <= same_hour) & (same_hour <= last), same_hour, same_age)
        decoy = np.where(is_long, np.where(time + days <= last, time + days, time - days), on_other)
        return self._entities[other], decoy, (decoy <= last) & (is_long | (other != own))
