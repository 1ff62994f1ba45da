"""Move steps back until every delay holds.

Each bound says "if this step is no later than x, that one is no later than y". So from any starting places there is one
latest way to satisfy them all, and moving a step back whenever a bound is broken reaches it, with no backtracking.

Such a deduction stays true whatever arrives later. When a chain of them leads from a step back to that same step, no
event that it skipped can ever play the step. That stretch is remembered, or a flood would be walked again for every
event. It is only a cache: no result depends on it.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Ints
from forewarn.durations import NEVER
from forewarn.hashtable import scatter
from forewarn.jit import kernel
from forewarn.limits import MAX_STEPS
from forewarn.observations.rows import TIME
from forewarn.patterns.plan import STEP_COUNT, TRIGGER_MASK, Rules
from forewarn.patterns.tracks import MARK, latest_at, latest_before

# Most walks end within this many moves, and do not pay for the cache.
_SHORT_WALK: Final = 12

# Columns of a dead stretch: it is the times between _LOW and _HIGH, both left out.
_LOW: Final = 0
_HIGH: Final = 1
_STEP: Final = 2
_ORDER: Final = 3
_ENTITY: Final = 4


class Walk(NamedTuple):
    """Working space. `place` and `head` are each step's arena row and the first row of its track."""

    place: Ints
    head: Ints
    entity: Ints
    via: Ints  # via[j, i]: step i's time when the deductions that led to j's place first passed it.
    known: Ints
    learned: Ints
    dead: Ints

    @classmethod
    def over(cls, arena: Ints) -> "Walk":
        place, head = np.zeros((2, MAX_STEPS), np.int64)
        known, learned = np.zeros((2, MAX_STEPS, 2), np.int64)
        dead = np.zeros((1 << (len(arena) // 64).bit_length(), 5), np.int64)
        return cls(place, head, np.zeros(1, np.int64), np.zeros((MAX_STEPS, MAX_STEPS), np.int64), known, learned, dead)


@kernel
def satisfy_delays(rules: Rules, rule: int, arena: Ints, walk: Walk, order: int, end: int) -> bool:
    """Whether the delays, and the `order` between steps, can hold in an occurrence that still ends at `end`."""
    place, steps = walk.place, rules.shape[rule, STEP_COUNT]
    moves, moves_before, possible = 0, -1, _still_ends_at(rules, rule, arena, place, end)
    while possible and moves > moves_before:
        moves_before = moves
        for i in range(steps - 1, -1, -1):
            for j in range(steps):
                if not possible:
                    break
                moved = latest_at(arena, walk.head[j], place[j], arena[place[i], TIME] + rules.reach[rule, i, j])
                if order >> (MAX_STEPS * j + i) & 1:
                    moved = latest_before(arena, walk.head[j], moved, arena[place[i], TIME], arena[place[i], MARK])
                if moved == place[j]:
                    continue
                moves += 1
                if moves == _SHORT_WALK:
                    _recall(walk, arena, rule, steps, order)
                if moves >= _SHORT_WALK:
                    moved = _skip_dead(walk, arena, i, j, moved, steps)
                place[j] = moved
                possible = moved >= walk.head[j] and _still_ends_at(rules, rule, arena, place, end)
    if moves >= _SHORT_WALK:
        _remember(walk, rule, steps, order)
    return possible


@kernel
def _still_ends_at(rules: Rules, rule: int, arena: Ints, place: Ints, end: int) -> bool:
    ends = False
    for step in range(rules.shape[rule, STEP_COUNT]):
        time = arena[place[step], TIME]
        if time < end - rules.look_back[rule, step]:
            return False
        ends |= time == end and rules.shape[rule, TRIGGER_MASK] >> step & 1 == 1
    return ends


@kernel
def _cache_row(walk: Walk, step: int, order: int) -> int:
    return scatter(scatter(scatter(order) + step) + walk.entity[0]) & (len(walk.dead) - 1)


@kernel
def _recall(walk: Walk, arena: Ints, rule: int, steps: int, order: int) -> None:
    dead = walk.dead
    for step in range(steps):
        time = arena[walk.place[step], TIME]
        for other in range(steps):
            walk.via[step, other] = time if other == step else NEVER
        row = _cache_row(walk, MAX_STEPS * rule + step, order)
        is_ours = (dead[row, _STEP], dead[row, _ORDER], dead[row, _ENTITY]) == (
            MAX_STEPS * rule + step,
            order,
            walk.entity[0],
        )
        walk.known[step, _LOW], walk.known[step, _HIGH] = dead[row, _LOW], dead[row, _HIGH if is_ours else _LOW]
        walk.learned[step, _LOW] = walk.learned[step, _HIGH] = time


@kernel
def _skip_dead(walk: Walk, arena: Ints, cause: int, step: int, moved: int, steps: int) -> int:
    head = walk.head[step]
    time = arena[moved, TIME] if moved >= head else NEVER
    for other in range(steps):
        walk.via[step, other] = walk.via[cause, other]
    if walk.via[step, step] == NEVER:
        walk.via[step, step] = time
    high = walk.via[step, step]
    if walk.known[step, _LOW] < time < walk.known[step, _HIGH]:
        time, high = walk.known[step, _LOW], max(high, walk.known[step, _HIGH])
        moved = latest_at(arena, head, moved, time)
    if high > time:
        joins = high > walk.learned[step, _LOW]
        walk.learned[step, _HIGH] = max(high, walk.learned[step, _HIGH]) if joins else high
        walk.learned[step, _LOW] = time
    return moved


@kernel
def _remember(walk: Walk, rule: int, steps: int, order: int) -> None:
    dead = walk.dead
    for step in range(steps):
        if walk.learned[step, _HIGH] > walk.learned[step, _LOW]:
            row = _cache_row(walk, MAX_STEPS * rule + step, order)
            dead[row, _LOW], dead[row, _HIGH] = walk.learned[step, _LOW], walk.learned[step, _HIGH]
            dead[row, _STEP], dead[row, _ORDER], dead[row, _ENTITY] = MAX_STEPS * rule + step, order, walk.entity[0]
