"""Count a reading's bends at each lag from the reference's moments."""

from typing import NamedTuple

import numpy as np

from forewarn.arrays import Bools, Floats, Ints
from forewarn.factors.bends import UNMEASURED, Codes
from forewarn.jit import kernel

# The chance that a whole run on independent readings names any.
SIGNIFICANCE = 0.01


class Anchors(NamedTuple):
    """The reference's moments: the sample and grade of each, and the range of its entity's samples."""

    place: Ints
    grade: Ints
    start: Ints
    end: Ints

    def take(self, rows: Ints | Bools) -> "Anchors":
        return Anchors(*(column[rows] for column in self))


class Counts(NamedTuple):
    """By the anchors' least grade, the reading's least grade, and lag. Lag 0 is in the middle.

    Of `tried` anchors at whose lag the reading was measured, `hits` have a bend there. `expected` would, if the bends
    around each anchor fell at any lag alike: so a busy entity or a noisy hour raises both.
    """

    tried: Floats
    hits: Floats
    expected: Floats

    @classmethod
    def around(cls, anchors: Anchors, grades: Codes, span: int, levels: int) -> "Counts":
        counts = cls(*(np.zeros((levels, levels, 2 * span + 1)) for _ in cls._fields))
        _count(anchors, grades, span, np.empty(levels), counts)
        counts.tried[:] = counts.tried[:, :1]
        return cls(*(np.cumsum(each[::-1], axis=0)[::-1] for each in counts))

    def at(self, *index: int) -> "Counts":
        return Counts(*(each[index] for each in self))


def surprise(hits: Floats, tried: Floats, expected: Floats) -> Floats:
    """Minus the logarithm of Chernoff's bound on the chance of so many hits, which holds for unequal chances too."""
    with np.errstate(divide="ignore", invalid="ignore"):
        misses = tried - hits
        evidence = hits * np.log(hits / expected) + np.where(misses, misses * np.log(misses / (tried - expected)), 0)
    return np.where(hits > expected + 1e-9, evidence, 0)


@kernel
def _count(anchors: Anchors, grades: Codes, span: int, shares: Floats, counts: Counts) -> None:
    for anchor in range(len(anchors.place)):
        centre, own = anchors.place[anchor], anchors.grade[anchor] - 1
        first, end = max(centre - span, anchors.start[anchor]), min(centre + span + 1, anchors.end[anchor])
        shares[:], measured = 0, 0
        for place in range(first, end):
            measured += grades[place] != UNMEASURED
            counts.tried[own, 0, place - centre + span] += grades[place] != UNMEASURED
            for level in range(grades[place]):
                shares[level] += 1
                counts.hits[own, level, place - centre + span] += 1
        for level in range(len(shares)):
            if not shares[level]:
                break
            share = shares[level] / measured
            for place in range(first, end):
                counts.expected[own, level, place - centre + span] += share * (grades[place] != UNMEASURED)


@kernel
def count_by_time(anchors: Anchors, grades: Codes, grade: int, ticks: Floats, tried: Floats, hits: Floats) -> None:
    """Count bends of at least `grade` by their distance in `ticks`, which keeps a cycle sharp if samples are lost."""
    span = len(tried) // 2
    for anchor in range(len(anchors.place)):
        centre, end = anchors.place[anchor], anchors.end[anchor]
        origin = ticks[min(centre, end - 1)] - span - 0.5
        for place in range(max(centre - span, anchors.start[anchor]), min(centre + span + 1, end)):
            lag = ticks[place] - origin
            if 0 <= lag < len(tried):
                tried[int(lag)] += grades[place] != UNMEASURED
                hits[int(lag)] += grades[place] >= grade
