"""Multisets, occurrences and intervals, by listing everything."""

import math
from collections import Counter
from itertools import combinations, combinations_with_replacement, product


def frequent_multisets(cases, size, least):
    names = sorted({name for case in cases for name in case})
    return {
        multiset
        for multiset in combinations_with_replacement(names, size)
        if sum(Counter(multiset) <= Counter(case) for case in cases) >= least
    }


def occurrence_times(case, multiset, within):
    """A case is (time, name) pairs."""
    choices = [
        combinations(sorted(time for time, event in case if event == name), count)
        for name, count in sorted(Counter(multiset).items())
    ]
    every = (tuple(time for part in parts for time in part) for parts in product(*choices))
    return sorted(times for times in every if max(times) - min(times) <= within)


def evidence(members, others, low, high):
    """Each case is a list of values, and counts once if any is in the interval."""
    inside, outside = (sum(any(low <= value <= high for value in case) for case in side) for side in (members, others))

    def log_likelihood(hits, tries):
        return sum(count * math.log(count / tries) for count in (hits, tries - hits) if count)

    if inside * len(others) <= outside * len(members):
        return 0
    apart = log_likelihood(inside, len(members)) + log_likelihood(outside, len(others))
    return apart - log_likelihood(inside + outside, len(members) + len(others))
