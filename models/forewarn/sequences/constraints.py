"""Each constraint, applied as early as it can be: to events, to sequences, while growing, or to finished patterns."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean

import numpy as np

from forewarn.arrays import Bools, Ints
from forewarn.sequences.database import Sequences
from forewarn.sequences.expression import Expression
from forewarn.sequences.growth import Pruning
from forewarn.sequences.settings import LONGEST_PATTERN, ROUNDING, Itemsets, Mining, events_in, length_of
from forewarn.sequences.tree import containment

_AGGREGATES = {"sum": math.fsum, "mean": fmean, "min": min, "max": max}


class Constraints:
    def __init__(self, settings: Mining) -> None:
        self._settings = settings
        self._expression = Expression(settings.regex or ".+")
        self._required = list(filter(None, [*(((event,),) for event in settings.contains), settings.super_pattern]))
        aggregate = settings.aggregate
        self._weights = defaultdict(float, aggregate.weights if aggregate else {})
        self._lightest = -math.inf if not aggregate or aggregate.at_least is None else aggregate.at_least - ROUNDING
        self._heaviest = math.inf if not aggregate or aggregate.at_most is None else aggregate.at_most + ROUNDING
        self._of = aggregate.of if aggregate else None

    def allows_event(self, event: str) -> bool:
        too_light = self._of == "min" and self._weights[event] < self._lightest
        too_heavy = self._of == "max" and self._weights[event] > self._heaviest
        return not (too_light or too_heavy or event in self._settings.excludes)

    def useful(self, sequences: Sequences, events: Sequence[str]) -> Sequences:
        """A sequence without what every pattern must contain supports none of them."""
        return (
            sequences.only(np.asarray(containment(self._required, sequences, events).all(axis=0)))
            if self._required
            else sequences
        )

    def pruning(self, items: Sequence[str], budget: int) -> Pruning:
        settings, expression = self._settings, self._expression
        sum_only_grows = self._of == "sum" and min(self._weights.values(), default=0) >= 0
        return Pruning(
            settings.max_length or LONGEST_PATTERN + 1,
            settings.max_patterns,
            budget,
            settings.repeats,
            expression.states_of(items),
            expression.follows,
            expression.accepting,
            np.array([self._weights[item] for item in items], np.float64),
            self._heaviest if sum_only_grows else math.inf,
        )

    @property
    def judges_patterns(self) -> bool:
        return bool(self._required or self._of)

    def allows(self, pattern: Itemsets) -> bool:
        """The constraints that only a finished pattern can be held to."""
        if self._of:
            weight = _AGGREGATES[self._of]([self._weights[event] for itemset in pattern for event in itemset])  # type: ignore[operator]
            if not self._lightest <= weight <= self._heaviest:
                return False
        return all(is_inside(required, pattern) for required in self._required)

    def closed(self, patterns: Sequence[Itemsets], fingerprints: Ints) -> Bools:
        """Which patterns no longer one among them matches in the same sequences. Equal sets have equal fingerprints."""
        groups: dict[int, set[Itemsets]] = defaultdict(set)
        for pattern, fingerprint in zip(patterns, fingerprints.tolist(), strict=True):
            groups[fingerprint].add(pattern)
        settings = self._settings
        # With these, the patterns between a short one and a long one may be missing from the result.
        has_holes = settings.regex or settings.aggregate or settings.max_gap is not None
        closed: set[Itemsets] = set()
        for group in groups.values():
            if len(group) > 1:
                group -= {shorter for pattern in group for shorter in _one_shorter(pattern)}
            closed |= _maximal(group) if has_holes and len(group) > 1 else group
        return np.array([pattern in closed for pattern in patterns], np.bool_)


def is_inside(pattern: Itemsets, other: Itemsets) -> bool:
    """Whether each itemset is a subset of a later one of the other.

    >>> is_inside((("A",), ("C",)), (("A", "B"), ("B",), ("C",)))
    True
    """
    rest = iter(other)
    return all(any(set(itemset).issubset(candidate) for candidate in rest) for itemset in pattern)


def _maximal(patterns: set[Itemsets]) -> set[Itemsets]:
    """Those that are inside no other. Each is compared only with longer ones that have all its events."""
    kept: set[Itemsets] = set()
    holders: dict[str, set[Itemsets]] = defaultdict(set)
    for _, equals in groupby(sorted(patterns, key=length_of, reverse=True), key=length_of):
        rivals = ((pattern, set.intersection(*map(holders.__getitem__, events_in(pattern)))) for pattern in equals)
        survivors = [pattern for pattern, longer in rivals if not any(is_inside(pattern, other) for other in longer)]
        kept.update(survivors)
        for pattern in survivors:
            for event in events_in(pattern):
                holders[event].add(pattern)
    return kept


def _one_shorter(pattern: Itemsets) -> Iterator[Itemsets]:
    for at, itemset in enumerate(pattern):
        for left_out in range(len(itemset) if len(itemset) > 1 or pattern[at - 1 : at] != (itemset,) else 0):
            rest = itemset[:left_out] + itemset[left_out + 1 :]
            yield (*pattern[:at], *([rest] if rest else []), *pattern[at + 1 :])
