"""Find, for each instant and rule, the latest occurrence that ends there.

Every step starts on its latest event and only ever moves back. Delays alone need nothing more. The search branches in
two cases: two steps land on one event (try each first), or a `change` bound fails (keep a step where it is, or give up
that event). A branch is dropped as soon as it cannot beat the best occurrence so far.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Floats, Ints
from forewarn.jit import AHEAD, kernel
from forewarn.limits import MAX_STEPS, SEARCH_BUDGET
from forewarn.observations.rows import ENTITY, TIME
from forewarn.patterns.delays import Walk, satisfy_delays
from forewarn.patterns.plan import (
    END_OF_CHANGES,
    EVIDENCE,
    FIRST_CHANGE,
    ORDER_MASK,
    RIVAL_MASK,
    RULE,
    RUN_ENDS,
    STEP_COUNT,
    Rules,
)
from forewarn.patterns.tracks import (
    HEAD,
    MARK,
    TAIL,
    VALUES,
    Tracks,
    find_track,
    latest_at,
    latest_time,
    prefetch_tracks,
    track_key,
)

# Columns of a branch, after each step's place.
_ORDER: Final = MAX_STEPS
_KEPT: Final = MAX_STEPS + 1

# Each pair of steps is ordered at most once on the way down, and each step is kept at most once.
_DEEPEST: Final = MAX_STEPS * MAX_STEPS

# Readings typed as 20.1 and 23.6 differ by 3.5, whatever binary fractions make of it.
_ROUNDING: Final = 1e-15


class Search(NamedTuple):
    """Working space over one arena. `values` is the arena seen as floats."""

    walk: Walk
    values: Floats
    branches: Ints
    best: Ints
    best_times: Ints
    hoped_times: Ints

    @classmethod
    def over(cls, arena: Ints) -> "Search":
        branches = np.zeros((_DEEPEST, MAX_STEPS + 2), np.int64)
        return cls(Walk.over(arena), arena.view(np.float64), branches, *np.zeros((3, MAX_STEPS), np.int64))


def find_occurrences(rules: Rules, tracks: Tracks, search: Search, wanted: Ints, born: Ints, exhausted: Ints) -> Ints:
    """A match row for each (time, entity, rule) that has an occurrence. `exhausted` counts searches cut short."""
    found = np.empty((len(wanted), EVIDENCE + 2 * rules.symbols.shape[1]), np.int64)
    return found[: _search_all(rules, tracks, search, wanted, born, exhausted, found)].copy()


@kernel
def _search_all(
    rules: Rules, tracks: Tracks, search: Search, wanted: Ints, born: Ints, exhausted: Ints, found: Ints
) -> int:
    arena, walk, count = tracks.arena, search.walk, 0
    for row in range(len(wanted)):
        far, near = min(row + 2 * AHEAD, len(wanted) - 1), min(row + AHEAD, len(wanted) - 1)
        # Most searches end at their first or second step.
        for step in range(min(2, rules.symbols.shape[1])):
            far_key = track_key(wanted[far, ENTITY], rules.symbols[wanted[far, RULE], step])
            prefetch_tracks(tracks, far_key, track_key(wanted[near, ENTITY], rules.symbols[wanted[near, RULE], step]))
        time, entity, rule = wanted[row, TIME], wanted[row, ENTITY], wanted[row, RULE]
        if _start_on_latest(rules, rule, tracks, walk, entity, time, born) and _search(
            rules, rule, arena, search, time, exhausted
        ):
            found[count, TIME], found[count, ENTITY], found[count, RULE] = time, entity, rule
            for step in range(rules.symbols.shape[1]):
                place = walk.place[min(step, rules.shape[rule, STEP_COUNT] - 1)]
                found[count, EVIDENCE + 2 * step] = arena[place, TIME]
                found[count, EVIDENCE + 2 * step + 1] = arena[place, MARK] & 0xFFFF
            count += 1
    return count


@kernel
def _start_on_latest(rules: Rules, rule: int, tracks: Tracks, walk: Walk, entity: int, end: int, born: Ints) -> bool:
    for step in range(rules.shape[rule, STEP_COUNT]):
        track = find_track(tracks.table, entity, rules.symbols[rule, step])
        head, place = tracks.table[track, HEAD], tracks.table[track, TAIL] - 1
        if (place < head) | (tracks.arena[place, TIME] < end - rules.look_back[rule, step]):
            return False
        walk.head[step], walk.place[step] = head, place
    if rules.shape[rule, RUN_ENDS] >= 0:
        before_run = max(latest_time(tracks, entity, rules.shape[rule, RUN_ENDS], end - 1), born[entity] - 1)
        for step in range(rules.shape[rule, STEP_COUNT]):
            walk.head[step] = latest_at(tracks.arena, walk.head[step], walk.place[step], before_run) + 1
    for step in range(rules.shape[rule, STEP_COUNT]):
        walk.place[step] = latest_at(tracks.arena, walk.head[step], walk.place[step], end)
        if walk.place[step] < walk.head[step]:
            return False
    walk.entity[0] = entity
    return True


@kernel
def _search(rules: Rules, rule: int, arena: Ints, search: Search, end: int, exhausted: Ints) -> bool:
    """Leave the best occurrence in the walk's places, if there is one."""
    walk, branches, steps = search.walk, search.branches, rules.shape[rule, STEP_COUNT]
    has_changes = rules.shape[rule, END_OF_CHANGES] > rules.shape[rule, FIRST_CHANGE]
    if not has_changes and not rules.shape[rule, RIVAL_MASK]:
        return satisfy_delays(rules, rule, arena, walk, rules.shape[rule, ORDER_MASK], end)
    depth = spent = 0
    depth = _branch(search, depth, rules.shape[rule, ORDER_MASK], depth)
    found = False
    while depth > 0:
        if has_changes and spent >= SEARCH_BUDGET:
            exhausted[rule] += not found
            break
        depth -= 1
        spent += 1
        order, kept = branches[depth, _ORDER], branches[depth, _KEPT]
        possible = True
        for step in range(steps):
            walk.place[step] = branches[depth, step]
            possible &= walk.place[step] >= walk.head[step]
        possible = possible and satisfy_delays(rules, rule, arena, walk, order, end)
        for step in range(steps):
            possible &= not kept >> step & 1 or walk.place[step] == branches[depth, step]
        if not possible or not _could_be_best(rules, rule, arena, search, end, found):
            continue
        one, other = _steps_on_one_event(rules, rule, arena, walk.place)
        if one >= 0:
            depth = _branch(search, depth, order | 1 << (MAX_STEPS * other + one), kept)
            depth = _branch(search, depth, order | 1 << (MAX_STEPS * one + other), kept)
            continue
        change = rules.shape[rule, FIRST_CHANGE]
        while change < rules.shape[rule, END_OF_CHANGES] and _change_holds(rules, change, search):
            change += 1
        if change == rules.shape[rule, END_OF_CHANGES]:
            found = True
            for step in range(steps):
                search.best[step], search.best_times[step] = walk.place[step], search.hoped_times[step]
            continue
        one, other = rules.changes[change, 0], rules.changes[change, 1]
        if kept >> other & 1 or (not kept >> one & 1 and arena[walk.place[other], TIME] > arena[walk.place[one], TIME]):
            one, other = other, one
        if not kept >> one & 1:
            depth = _branch(search, depth, order, kept)
            branches[depth - 1, one] -= 1
        if not kept >> other & 1 and not np.isnan(search.values[walk.place[one], VALUES + rules.changes[change, 2]]):
            oldest = arena[walk.place[one], TIME] - rules.reach[rule, other, one]
            oldest = max(oldest, end - rules.look_back[rule, other])
            while walk.place[other] >= walk.head[other] and arena[walk.place[other], TIME] >= oldest:
                if _change_holds(rules, change, search):
                    depth = _branch(search, depth, order, kept | 1 << one)
                    break
                walk.place[other] -= 1
                spent += 1
    for step in range(steps):
        walk.place[step] = search.best[step]
    return found


@kernel
def _branch(search: Search, depth: int, order: int, kept: int) -> int:
    for step in range(MAX_STEPS):
        search.branches[depth, step] = search.walk.place[step]
    search.branches[depth, _ORDER], search.branches[depth, _KEPT] = order, kept
    return depth + 1


@kernel
def _could_be_best(rules: Rules, rule: int, arena: Ints, search: Search, end: int, has_best: bool) -> bool:
    """Work out the latest times, newest first, that this branch can hope for once like steps take different events."""
    hoped, steps = search.hoped_times, rules.shape[rule, STEP_COUNT]
    for step in range(steps):
        hoped[step], other = search.walk.place[step], 0
        while other < step:
            clashes = hoped[other] == hoped[step] and rules.symbols[rule, other] == rules.symbols[rule, step]
            hoped[step] -= clashes
            other = 0 if clashes else other + 1
        if hoped[step] < search.walk.head[step] or arena[hoped[step], TIME] < end - rules.look_back[rule, step]:
            return False
    for step in range(steps):
        time, slot = arena[hoped[step], TIME], step
        while slot > 0 and hoped[slot - 1] < time:
            hoped[slot] = hoped[slot - 1]
            slot -= 1
        hoped[slot] = time
    for slot in range(steps):
        if not has_best or hoped[slot] != search.best_times[slot]:
            return not has_best or bool(hoped[slot] > search.best_times[slot])
    return False


@kernel
def _steps_on_one_event(rules: Rules, rule: int, arena: Ints, place: Ints) -> tuple[int, int]:
    for one in range(rules.shape[rule, STEP_COUNT]):
        for other in range(one + 1, rules.shape[rule, STEP_COUNT]):
            if (
                arena[place[one], TIME] == arena[place[other], TIME]
                and arena[place[one], MARK] == arena[place[other], MARK]
            ):
                return one, other
    return -1, -1


@kernel
def _change_holds(rules: Rules, change: int, search: Search) -> bool:
    column = VALUES + rules.changes[change, 2]
    before = search.values[search.walk.place[rules.changes[change, 0]], column]
    after = search.values[search.walk.place[rules.changes[change, 1]], column]
    slack = _ROUNDING * max(abs(before), abs(after))
    return bool(rules.change_bounds[change, 0] - slack <= after - before <= rules.change_bounds[change, 1] + slack)
