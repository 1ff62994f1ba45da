"""Frequent sequences by listing every subsequence of every sequence."""

import math
import re
from collections import defaultdict
from fractions import Fraction
from itertools import combinations, pairwise
from statistics import fmean

from forewarn.durations import SECOND


def sequences_of(rows, settings):
    """Each sequence as sorted (time, event) pairs. Rows are (second, entity, event, ...)."""
    found = []
    for entity in sorted({row[1] for row in rows}):
        last = None
        for time, event in sorted({(row[0] * SECOND, row[2]) for row in rows if row[1] == entity and row[2]}):
            if (
                last is None
                or (settings.period and time // settings.period != last // settings.period)
                or (settings.burst is not None and time - last > settings.burst)
            ):
                found.append([])
            found[-1].append((time, event))
            last = time
    return found


def patterns_in(sequence, settings):
    for length in range(1, (settings.max_length or len(sequence)) + 1):
        for chosen in combinations(sequence, length):
            times = sorted({time for time, _ in chosen})
            gaps = [later - earlier for earlier, later in pairwise(times)]
            if (
                all(gap >= (settings.min_gap or 0) for gap in gaps)
                and (settings.max_gap is None or all(gap <= settings.max_gap for gap in gaps))
                and (settings.max_duration is None or sum(gaps) <= settings.max_duration)
            ):
                yield tuple(tuple(event for at, event in chosen if at == time) for time in times)


def is_inside(pattern, other):
    return any(
        all(set(small) <= set(large) for small, large in zip(pattern, chosen, strict=True))
        for chosen in combinations(other, len(pattern))
    )


def satisfies(pattern, settings):
    """Event names are single letters, so that Python's own expressions can judge."""
    events, aggregate = [event for itemset in pattern for event in itemset], settings.aggregate
    if aggregate:
        weight = {"sum": sum, "mean": fmean, "min": min, "max": max}[aggregate.of](
            [aggregate.weights.get(event, 0) for event in events]
        )
        low, high = aggregate.at_least, aggregate.at_most
        if (low is not None and weight < low) or (high is not None and weight > high):
            return False
    return (
        len(events) >= settings.min_length
        and (settings.repeats or len(set(events)) == len(events))
        and set(settings.contains) <= set(events)
        and not set(settings.excludes) & set(events)
        and is_inside(settings.super_pattern, pattern)
        and (settings.regex is None or re.fullmatch(settings.regex.replace(" ", ""), "".join(events)))
    )


def frequent(rows, settings, closed=False):
    """{pattern: support}, with no cap."""
    sequences, holders = sequences_of(rows, settings), defaultdict(set)
    for number, sequence in enumerate(sequences):
        for pattern in patterns_in(sequence, settings):
            holders[pattern].add(number)
    support = Fraction(str(settings.support))
    least = math.ceil(support * len(sequences)) if support <= 1 else support
    kept = {pattern: held for pattern, held in holders.items() if len(held) >= least and satisfies(pattern, settings)}
    return {
        pattern: len(held)
        for pattern, held in kept.items()
        if not (
            closed and any(other != pattern and kept[other] == held and is_inside(pattern, other) for other in kept)
        )
    }
