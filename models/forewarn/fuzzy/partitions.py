"""Cut a reading's range into fuzzy sets, whose memberships add up to 1."""

from typing import NamedTuple

import numpy as np

from forewarn.arrays import Floats

_WORDS = {
    1: ("steady",),
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("very low", "low", "high", "very high"),
    5: ("very low", "low", "medium", "high", "very high"),
}
# Between two centres, c-means membership is above 0.9 for the first quarter of the way.
_CORE = 0.25
_MOST_VALUES = 500


class Partition(NamedTuple):
    """Trapezoids: each is flat around its centre, and the outer ones stay flat outwards."""

    centres: Floats

    @property
    def words(self) -> tuple[str, ...]:
        return _WORDS[len(self.centres)]

    def memberships(self, values: Floats) -> Floats:
        """A row for each set.

        >>> Partition(np.array([0.0, 4.0])).memberships(np.array([-9, 1, 1.5, 3])).tolist()
        [[1.0, 1.0, 0.75, 0.0], [0.0, 0.0, 0.25, 1.0]]
        """
        way = (values - self.centres[:-1, None]) / np.diff(self.centres)[:, None]
        passed = np.clip((way - _CORE) / (1 - 2 * _CORE), 0, 1)
        return np.vstack([np.ones_like(values), passed]) - np.vstack([passed, np.zeros_like(values)])


def partition(values: Floats, sets: int) -> Partition:
    """By fuzzy c-means, which is what the paper's Gustafson-Kessel clustering comes to in one dimension."""
    if len(levels := np.unique(values)) <= sets:
        return Partition(levels)
    span = levels[-1] - levels[0]
    ordered = (np.sort(values) - levels[0]) / span
    points = ordered[np.linspace(0, len(values) - 1, min(len(values), _MOST_VALUES)).astype(int)]
    # Starting from distinct values keeps the centres apart where one value is most of the data.
    centres = (np.quantile(levels, (np.arange(sets) + 0.5) / sets) - levels[0]) / span
    for _ in range(200):
        closeness = 1 / ((points - centres[:, None]) ** 2 + 1e-18)
        weights = (closeness / closeness.sum(axis=0)) ** 2
        centres, before = weights @ points / weights.sum(axis=1), centres
        if np.abs(centres - before).max() < 1e-6:
            break
    return Partition(np.unique(levels[0] + span * centres))
