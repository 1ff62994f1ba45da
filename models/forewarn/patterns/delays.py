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
from forewarn.hashtable import scatter
from forewarn.jit import kernel
from forewarn.limits import MAX_STEPS
from forewarn.observations.rows import TIME
from forewarn.patterns.plan import STEP_COUNT, TRIGGER_MASK, Rules
from forewarn.patterns.tracks import MARK, latest_at, latest_before

# Most walks end within this many moves, and do not pay for the cache.
_SHORT_WALK: Final = 12

# Columns of a dead stretch: it is the arena rows in (_LOW, _HIGH].
_LOW: Final = 0
_HIGH: Final = 1
_STEP: Final = 2
_ORDER: Final = 3


class Walk(NamedTuple):
    """Working space. `place` and `head` are each step's arena row and the first row of its track."""

    place: Ints
    head: Ints
    via: Ints  # via[j, i]: where step i was when the deductions that led to j's place first passed it, or −1.
    known: Ints
    learned: Ints
    dead: Ints

    @classmethod
    def over(cls, arena: Ints) -> "Walk":
        place, head = np.zeros((2, MAX_STEPS), np.int64)
        known, learned = np.zeros((2, MAX_STEPS, 2), np.int64)
        dead = np.zeros((1 << (len(arena) // 16).bit_length(), 4), np.int64)
        return cls(place, head, np.zeros((MAX_STEPS, MAX_STEPS), np.int64), known, learned, dead)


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
                    _recall(walk, rule, steps, order)
                if moves >= _SHORT_WALK:
                    moved = _skip_dead(walk, i, j, moved, steps)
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
def _cache_row(walk: Walk, rule: int, step: int, order: int) -> int:
    key = scatter(scatter(scatter(order) + MAX_STEPS * rule + step) + walk.head[step])
    return key & (len(walk.dead) - 1)


@kernel
def _recall(walk: Walk, rule: int, steps: int, order: int) -> None:
    for step in range(steps):
        for other in range(steps):
            walk.via[step, other] = walk.place[step] if other == step else -1
        # Arena rows belong to one track, so a stretch from another entity simply never applies.
        row = _cache_row(walk, rule, step, order)
        is_ours = walk.dead[row, _STEP] == MAX_STEPS * rule + step and walk.dead[row, _ORDER] == order
        walk.known[step, _LOW], walk.known[step, _HIGH] = (
            walk.dead[row, _LOW],
            walk.dead[row, _HIGH if is_ours else _LOW],
        )
        walk.learned[step, _LOW] = walk.learned[step, _HIGH] = walk.place[step]


@kernel
def _skip_dead(walk: Walk, cause: int, step: int, moved: int, steps: int) -> int:
    for other in range(steps):
        walk.via[step, other] = walk.via[cause, other]
    if walk.via[step, step] < 0:
        walk.via[step, step] = moved
    high = walk.via[step, step]
    if moved >= walk.head[step] and walk.known[step, _LOW] < moved <= walk.known[step, _HIGH]:
        moved, high = walk.known[step, _LOW], max(high, walk.known[step, _HIGH])
    if high > moved:
        joins = high >= walk.learned[step, _LOW]
        walk.learned[step, _HIGH] = max(high, walk.learned[step, _HIGH]) if joins else high
        walk.learned[step, _LOW] = moved
    return moved


@kernel
def _remember(walk: Walk, rule: int, steps: int, order: int) -> None:
    for step in range(steps):
        if walk.learned[step, _HIGH] > walk.learned[step, _LOW]:
            row = _cache_row(walk, rule, step, order)
            walk.dead[row, _LOW], walk.dead[row, _HIGH] = walk.learned[step, _LOW], walk.learned[step, _HIGH]
            walk.dead[row, _STEP], walk.dead[row, _ORDER] = MAX_STEPS * rule + step, order
