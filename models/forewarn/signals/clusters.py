"""k-means, and how many clusters a cloud of points clearly has. It runs in less time than scikit-learn imports."""

from itertools import combinations

import numpy as np

from forewarn.arrays import Floats, Ints

_BINS = 20
_STARTS = 4
_MOST_ROUNDS = 30


def k_means(points: Floats, count: int) -> Floats:
    """The centres of the best of a few seeded starts. There are at least `count` distinct points."""
    random = np.random.default_rng(0)
    fits = (_settled(points, _spread_out(points, count, random)) for _ in range(_STARTS))
    return min(fits, key=lambda centres: float(((points - centres[_nearest(points, centres)]) ** 2).sum()))


def are_apart(points: Floats, centres: Floats) -> bool:
    """Whether the points thin out between every two centres, which they do not between slices of one cloud."""
    labels = _nearest(points, centres)
    for one, other in combinations(range(len(centres)), 2):
        line = centres[other] - centres[one]
        along = (points[(labels == one) | (labels == other)] - centres[one]) @ line / (line @ line)
        first, middle, second = (int((np.abs(along - place) < 0.15).sum()) for place in (0, 0.5, 1))
        if not _is_valley(min(first, second), middle):
            return False
    return True


def has_modes(values: Floats) -> bool:
    """Whether their histogram has a valley. The gaps between a reading's steps are none."""
    counts = np.histogram(values, min(_BINS, len(np.unique(values))))[0]
    rims = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return any(map(_is_valley, rims, counts))


def _is_valley(rim: int, floor: int) -> bool:
    # The margin keeps a handful of points from passing by chance.
    return rim >= 3 * floor + 10


def _spread_out(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """k-means++, taking the best of a few draws for each centre."""
    centres = [points[random.integers(len(points))]]
    distances = ((points - centres[0]) ** 2).sum(axis=1)
    while len(centres) < count:
        drawn = random.choice(points, 3, p=distances / distances.sum())
        after = np.minimum(distances, ((points - drawn[:, None]) ** 2).sum(axis=2))
        best = after.sum(axis=1).argmin()
        centres, distances = [*centres, drawn[best]], after[best]
    return np.array(centres)


def _settled(points: Floats, centres: Floats) -> Floats:
    for _ in range(_MOST_ROUNDS):
        members = _nearest(points, centres) == np.arange(len(centres))[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        before, centres = centres, np.where(sizes, members @ points / np.maximum(sizes, 1), centres)
        if np.abs(centres - before).max() < 0.01:
            break
    return centres


def _nearest(points: Floats, centres: Floats) -> Ints:
    return np.asarray(((centres**2).sum(axis=1) / 2 - points @ centres.T).argmin(axis=1))
