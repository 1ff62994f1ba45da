"""Find the conditions that turn a trigger's moments into good warnings.

Scoring every cut exactly would be too slow, so moments are put in groups that stand for episodes: those just before one
onset, or elsewhere in one horizon of one entity. A group counts once if any of its moments is kept.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Final, NamedTuple, Self, TypeAlias

import numpy as np

from forewarn.arrays import Bools, Floats, Ints, offsets
from forewarn.jit import kernel
from forewarn.learning.features import Bins, Condition, Features, Table
from forewarn.learning.scoring import Score
from forewarn.learning.trial import Goal, Trial, worth
from forewarn.moments import Moments

MOST_CONDITIONS = 4

# What a condition must add, in hits: a little, and the luck that a search over cuts has with that many.
_PRICE_IN_HITS = 2.0
_LUCK = 0.35

# A cut moves to the middle of a stretch with no data, but no further than this from the data.
_MARGIN: Final = 3

_MOMENTS_OF_A_GROUP = 12

_Found: TypeAlias = tuple[Condition | None, tuple[float, float], tuple[float, float]]


def price(goal: Goal, hits: float, episodes: float) -> float:
    """Of one more condition, in a rule that adds these to the goal's."""
    worth_of_a_hit = (1 + goal.weight) / max(goal.weight * goal.onsets + goal.episodes + episodes, 1)
    return worth_of_a_hit * (_PRICE_IN_HITS + _LUCK * math.sqrt(max(hits, 0)))


class _Rows(NamedTuple):
    bins: Bins
    covered: Bins
    group: Ints
    is_hit: Bools
    weight: Floats


@dataclass(frozen=True)
class Sample:
    """Some of a trigger's moments. `weight` makes up for the groups left out. `is_open` marks those that can add."""

    features: Features
    moments: Moments
    coming: Ints
    rows: _Rows
    is_open: Bools

    @classmethod
    def of(cls, moments: Moments, trial: Trial, features: Features, most: int) -> Self:
        target, moments = trial.target, trial.scorable(moments.between(trial.start, trial.end))
        coming = trial.onsets.first_from(moments)
        is_near = coming - moments.time <= target.horizon
        key = np.where(is_near, 2 * coming + 1, 2 * (moments.time // max(target.horizon, 1)))
        is_first = (np.diff(moments.entity, prepend=-1) != 0) | (np.diff(key, prepend=0) != 0)
        group, weight = np.cumsum(is_first) - 1, np.zeros(len(moments))
        sizes = np.bincount(group)
        stride = (sizes // (_MOMENTS_OF_A_GROUP + 1) + 1)[group]
        is_kept = (np.arange(len(group)) - offsets(sizes)[group]) % stride == 0
        draws = (key * -7046029254386353131 >> 32 & 0xFFFFFF) + moments.entity * 0x9E3779 & 0xFFFFFF
        for side, room in ((is_near, most // 3), (~is_near, 2 * most // 3)):
            share = min(room / max(int((is_kept & side).sum()), 1), 1)
            weight[side & is_kept & (draws <= share * 0xFFFFFF)] = 1 / share
        kept = np.flatnonzero(weight)
        is_hit = is_near & (coming - moments.time >= target.lead)
        rows = _Rows(*features.table(moments[kept]), group[kept], is_hit[kept], weight[kept])
        return cls(features, moments[kept], coming[kept], rows, np.ones(len(kept), np.bool_))

    def beside(self, existing: Score, trial: Trial) -> Self:
        """Without the moments that fall in an existing episode, or before an onset that is already warned of."""
        opened, horizon = existing.warned.last_until(self.moments), trial.target.horizon
        is_inside = (self.moments.time - opened <= horizon) & (trial.onsets.last_until(self.moments) < opened)
        following = existing.warned.first_from(self.moments)
        is_spoken_for = (following <= self.coming - trial.target.lead) & self.rows.is_hit
        return replace(self, is_open=~(is_inside | is_spoken_for))

    def refine(self, goal: Goal) -> tuple[float, list[Condition]]:
        """The best conditions found, and about what they are worth after their price.

        One try adds what pays at once. The other first narrows by RIPPER's gain, since the first of several conditions
        may not pay alone.
        """
        # The two tries, and each pass of one, ask much the same.
        best_beside = cache(partial(self._best, goal=goal))
        narrowed: list[Condition] = []
        while len(narrowed) < MOST_CONDITIONS and (best := best_beside(frozenset(narrowed), to_narrow=True)[0]):
            narrowed.append(best)
        tries = (_improved(start, goal, best_beside) for start in ([], narrowed)[: 1 + bool(narrowed)])
        return max(tries, key=lambda each: each[0])

    def _best(self, others: Collection[Condition], goal: Goal, to_narrow: bool) -> _Found:
        """The best further condition, and the hits and episodes with it and without."""
        features, is_kept, table = self.features, self.is_open, Table(self.rows.bins, self.rows.covered)
        for each in others:
            is_kept = is_kept & table.holds(each.column, each, features.is_age(each))
        starts = features.starts
        counts, extremes = np.zeros((2, starts[-1], 2)), np.empty((2, len(features.sizes)), np.uint8)
        totals = _tally(self.rows, np.flatnonzero(is_kept), features.ceilings, starts, extremes, counts)
        column, is_above, cut, *kept = _best_cut(counts, starts, features.allowed(others), goal, *totals, to_narrow)
        return Condition(column, bool(is_above), cut) if column >= 0 else None, (kept[0], kept[1]), totals


def _improved(
    conditions: list[Condition], goal: Goal, best_beside: Callable[..., _Found]
) -> tuple[float, list[Condition]]:
    """Replace or drop each in turn, and add what pays, until nothing changes."""
    value = -math.inf
    for _ in range(3):
        before = set(conditions)
        for old in [*conditions, *[None] * MOST_CONDITIONS]:
            others = [each for each in conditions if each != old]
            if len(others) == MOST_CONDITIONS:
                break
            best, with_it, without = best_beside(frozenset(others), to_narrow=False)
            net, bare = (
                worth(goal, *counts) - size * price(goal, *counts)
                for counts, size in ((with_it, len(others) + 1), (without, len(others)))
            )
            pays = best is not None and net > bare
            conditions, value = ([*others, best], net) if best and pays else (others, bare)
            if old is None and not pays:
                break
        if set(conditions) == before:
            break
    return value, conditions


@kernel
def _tally(
    rows: _Rows, kept: Ints, ceilings: Bins, starts: Ints, extremes: Bins, counts: Floats
) -> tuple[float, float]:
    """Count each group's least and greatest value, as counts[least or greatest, column's bin, hits or episodes]."""
    hits = episodes = 0.0
    least, greatest = extremes[0], extremes[1]
    for place in range(len(kept)):
        row, following = kept[place], kept[min(place + 1, len(kept) - 1)]
        if not place or rows.group[kept[place - 1]] != rows.group[row]:
            least[:], greatest[:] = 255, 0
        values, covered, weight = rows.bins[row], rows.covered[row], rows.weight[row]
        for column in range(len(values)):
            least[column] = min(least[column], values[column])
            greatest[column] = max(greatest[column], min(values[column], max(covered, ceilings[column])))
        # In a group, the moments that are in time come before those that are too late.
        ends = following == row or rows.group[following] != rows.group[row]
        hit = weight * (rows.is_hit[row] and (ends or not rows.is_hit[following]))
        if hit or ends:
            episode = weight * ends
            hits, episodes = hits + hit, episodes + episode
            for column in range(len(values)):
                for side in range(2):
                    counts[side, starts[column] + extremes[side, column], 0] += hit
                    counts[side, starts[column] + extremes[side, column], 1] += episode
    return hits, episodes


@kernel
def _best_cut(
    counts: Floats, starts: Ints, allowed: Bools, goal: Goal, all_hits: float, all_episodes: float, to_narrow: bool
) -> tuple[int, int, int, float, float]:
    """The column (or −1), side and cut with the greatest worth or gain, and its hits and episodes."""
    best, found = 1.0 if to_narrow else -np.inf, (-1, 0, 0, 0.0, 0.0)
    precision = all_hits / (all_episodes + 1)
    for column in range(len(allowed)):
        first, size = starts[column], starts[column + 1] - starts[column]
        for side in range(2):
            hits = episodes = 0.0
            for step in range(size - 1 if allowed[column, side] else 0):
                place = first + (size - 1 - step if side else step)
                hits += counts[side, place, 0]
                episodes += counts[side, place, 1]
                if not counts[side, place, 0] or episodes >= all_episodes - 1e-9:
                    continue
                score = hits * np.log(hits / (episodes + 1) / precision) if to_narrow else worth(goal, hits, episodes)
                if score > best:
                    room = 0
                    while step + room + 2 < size and not counts[side, place + (room + 1) * (1 - 2 * side), 1]:
                        room += 1
                    last = step + min(room // 2, _MARGIN if not side else room)
                    best, found = score, (column, side, size - 2 - last if side else last, hits, episodes)
    return found
