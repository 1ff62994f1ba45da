"""Grow the PS-tree from sequences, depth first. Subtrees of an earlier tree that are still complete are only copied.

When more than `max_patterns` nodes are frequent, the threshold rises to the least at which they fit. It never rises
past that, so the result depends on the sequences alone. Only running out of a budget of work raises it further.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Bools, Floats, Ints
from forewarn.durations import FOREVER
from forewarn.jit import kernel, trailing_zeros
from forewarn.sequences.database import Database
from forewarn.sequences.expression import START
from forewarn.sequences.projection import Projections, Timing, count_by_index, count_by_scanning, extend
from forewarn.sequences.tree import ACCEPTED, HIDDEN, JOINS, LAST_EVENT, LENGTH, SUPPORT, WIDTH

# Places in `level`.
_THRESHOLD: Final = 0
_FLOOR: Final = 1
_FREQUENT: Final = 2
_NODES: Final = 3
_WORK: Final = 4  # In positions visited.

# Columns of `path`, which has a row for each node from the root to the one being grown.
_TOP: Final = 0
_FIRST_CHILD: Final = 1
_NEXT_CHILD: Final = 2
_END_OF_CHILDREN: Final = 3
_STATE: Final = 4
_ITEM: Final = 5

# Columns of `children`.
_EXTENSION: Final = 0
_SUPPORT: Final = 1
_OLD_NODE: Final = 2


class Pruning(NamedTuple):
    """The constraints that no longer pattern can come to satisfy. Arrays are by item, and `follows` by state."""

    max_length: int
    max_patterns: int
    budget: int
    repeats: bool
    states_of: Ints
    follows: Ints
    accepting: int
    weights: Floats
    max_weight: float


class Earlier(NamedTuple):
    """A tree with exact supports. A node is `stale` if it or a descendant may have a frequent child that is missing."""

    tree: Ints
    ends: Ints
    stale: Bools
    item_of: Ints


class _Growth(NamedTuple):
    tree: Ints
    level: Ints
    at_support: Ints
    path: Ints
    path_weight: Floats
    children: Ints
    old_node_of: Ints
    event_of: Ints


def grow(
    database: Database, event_of: Ints, timing: Timing, pruning: Pruning, earlier: Earlier, threshold: int, floor: int
) -> tuple[Ints, int]:
    """Return a tree of every pattern that has `floor` support, and the final threshold."""
    sequences, items, room, overruns = int((database.item < 0).sum()), len(event_of), 4, 0
    longest = min(pruning.max_length, int((database.sequence_end - np.arange(len(database.item))).max(initial=0)))
    while True:
        space, top = Projections.over(database, items, timing, room)
        growth = _Growth(
            np.empty((3 * pruning.max_patterns + 8, WIDTH), np.int64),
            np.array([threshold, floor, 0, 0, 0]),
            np.zeros(sequences + 2, np.int64),
            np.zeros((longest + 2, 6), np.int64),
            np.zeros(longest + 2),
            np.empty((4 * room * items + 2, 3), np.int64),
            np.full(2 * items, -1),
            event_of,
        )
        growth.path[0, _TOP], growth.path[0, _STATE] = top, START
        finished = _grow(database, space, pruning, earlier, growth)
        threshold, floor, _, nodes, work = growth.level.tolist()
        if finished:
            return above_floor(growth.tree[:nodes], floor), threshold
        if work <= pruning.budget:
            room *= 4
        else:
            # Gently at first, but each try costs a whole budget, so there are few.
            halfway = (threshold + sequences + 1) // 2
            floor = threshold = (min(2 * threshold, halfway), halfway, sequences + 1)[overruns]
            overruns += 1


def above_floor(tree: Ints, floor: int) -> Ints:
    tree = tree.compress((tree[:, SUPPORT] >= floor) | (tree[:, LENGTH] == 0), axis=0)
    tree[:, HIDDEN] = np.maximum(tree[:, HIDDEN], floor - 1)
    return tree


@kernel
def _grow(database: Database, space: Projections, pruning: Pruning, earlier: Earlier, growth: _Growth) -> bool:
    """Return False if a stack was too small, or the budget ran out."""
    path, children, level, tree = growth.path, growth.children, growth.level, growth.tree
    for column in range(WIDTH):
        tree[0, column] = 0
    level[_NODES], depth = 1, level[_NODES]
    _list_children(database, space, earlier, growth, depth, len(earlier.tree[:1]) - 1)
    while depth >= 0:
        child = path[depth, _NEXT_CHILD]
        if child == path[depth, _END_OF_CHILDREN]:
            depth -= 1
            continue
        path[depth, _NEXT_CHILD] += 1
        extension, support, old = children[child, _EXTENSION], children[child, _SUPPORT], children[child, _OLD_NODE]
        if support < level[_FLOOR] or not _may_extend(pruning, growth, depth, extension >> 1):
            continue
        if old >= 0 and not earlier.stale[old]:
            for node in range(old, earlier.ends[old]):
                for column in range(WIDTH):
                    tree[level[_NODES], column] = earlier.tree[node, column]
                _keep_node(growth, pruning.max_patterns)
            continue
        node, is_grown = level[_NODES], depth + 1 < pruning.max_length
        tree[node, LENGTH], tree[node, LAST_EVENT], tree[node, JOINS] = (
            depth + 1,
            growth.event_of[extension >> 1],
            extension & 1,
        )
        tree[node, SUPPORT], tree[node, HIDDEN] = support, 0 if is_grown else FOREVER
        tree[node, ACCEPTED] = path[depth + 1, _STATE] & pruning.accepting != 0
        _keep_node(growth, pruning.max_patterns)
        if is_grown:
            low, high = path[depth - 1, _TOP] if depth else 0, path[depth, _TOP]
            if high + len(space.gathered) >= len(space.ends) or path[depth, _END_OF_CHILDREN] + 2 * len(
                space.tally
            ) >= len(children):
                return False
            depth += 1
            path[depth, _TOP] = extend(database, space, low, high, extension, not is_grown)
            _list_children(database, space, earlier, growth, depth, old)
            siblings = path[depth - 1, _END_OF_CHILDREN] - path[depth - 1, _FIRST_CHILD]
            scanned = min((high - low) * len(database.item) // path[0, _TOP], len(database.item))
            level[_WORK] += (
                high - low + ((path[depth, _TOP] - high) * siblings // 8 if len(database.later) else scanned)
            )
            if level[_WORK] > pruning.budget:
                return False
    return True


@kernel
def _may_extend(pruning: Pruning, growth: _Growth, depth: int, item: int) -> bool:
    """Also note the item, and what follows from it, in the next row of the path."""
    path, state, reachable = growth.path, growth.path[depth, _STATE], 0
    while state:
        reachable |= pruning.follows[trailing_zeros(state)]
        state &= state - 1
    path[depth + 1, _STATE], path[depth + 1, _ITEM] = reachable & pruning.states_of[item], item
    growth.path_weight[depth + 1] = growth.path_weight[depth] + pruning.weights[item]
    for earlier in range(1, 1 if pruning.repeats else depth + 1):
        if path[earlier, _ITEM] == item:
            return False
    return bool(path[depth + 1, _STATE] != 0 and growth.path_weight[depth + 1] <= pruning.max_weight)


@kernel
def _list_children(
    database: Database, space: Projections, earlier: Earlier, growth: _Growth, depth: int, old: int
) -> None:
    path = growth.path
    low, high = path[depth - 1, _TOP] if depth else 0, path[depth, _TOP]
    first = path[depth - 1, _END_OF_CHILDREN] if depth else 0
    found = growth.children[first:]
    count = 0
    if len(database.later):
        count = _list_candidates(growth, depth, database.has_ties, found)
        count_by_index(database, space, low, high, found[:count])
    for joins in range(0 if len(database.later) else 1 + database.has_ties):
        count += count_by_scanning(database, space, low, high, joins, found[count:])
    _note_old_children(earlier, growth.old_node_of, old, True)
    kept = 0
    for row in range(count):
        extension, support = found[row, _EXTENSION], found[row, _SUPPORT]
        found[kept, _EXTENSION], found[kept, _SUPPORT], found[kept, _OLD_NODE] = (
            extension,
            support,
            growth.old_node_of[extension],
        )
        kept += support >= growth.level[_FLOOR]
    _note_old_children(earlier, growth.old_node_of, old, False)
    path[depth, _FIRST_CHILD] = path[depth, _NEXT_CHILD] = first
    path[depth, _END_OF_CHILDREN] = first + kept


@kernel
def _list_candidates(growth: _Growth, depth: int, has_ties: bool, found: Ints) -> int:
    """Without bounds on time, a node can only be extended by what extends its parent."""
    if depth == 0:
        for item in range(len(growth.event_of)):
            found[item, _EXTENSION] = 2 * item
        return len(growth.event_of)
    parent, count = growth.path[depth - 1], 0
    own = growth.children[parent[_NEXT_CHILD] - 1, _EXTENSION]
    for joins in range(1 + has_ties):
        for sibling in growth.children[parent[_FIRST_CHILD] : parent[_END_OF_CHILDREN], _EXTENSION]:
            found[count, _EXTENSION] = sibling | joins
            count += (sibling & 1 == own & 1 and sibling > own) if joins else sibling & 1 == 0
    return count


@kernel
def _note_old_children(earlier: Earlier, old_node_of: Ints, old: int, is_noted: bool) -> None:
    child = old + 1
    while old >= 0 and child < earlier.ends[old]:
        item = earlier.item_of[earlier.tree[child, LAST_EVENT]]
        if item >= 0:
            old_node_of[2 * item + earlier.tree[child, JOINS]] = child if is_noted else -1
        child = earlier.ends[child]


@kernel
def _keep_node(growth: _Growth, max_patterns: int) -> None:
    """Count the node just written, and make sure that there is room for another."""
    tree, level = growth.tree, growth.level
    support = tree[level[_NODES], SUPPORT]
    level[_NODES] += 1
    growth.at_support[support] += 1
    level[_FREQUENT] += support >= level[_THRESHOLD]
    while level[_FREQUENT] > max_patterns:
        level[_FREQUENT] -= growth.at_support[level[_THRESHOLD]]
        level[_FLOOR] = level[_THRESHOLD] = level[_THRESHOLD] + 1
    if level[_NODES] == len(tree):
        # The nearly frequent nodes only save work, so they can go. A child's support is never above its parent's.
        level[_FLOOR], level[_NODES] = level[_THRESHOLD], 1
        for node in range(1, len(tree)):
            for column in range(WIDTH):
                tree[level[_NODES], column] = tree[node, column]
            level[_NODES] += tree[node, SUPPORT] >= level[_FLOOR]
