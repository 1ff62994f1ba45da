"""Relations the slow, obvious way. A log is a list of (time, entity, event)."""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import pairwise, product

from forewarn.durations import DAY


def transition_delays(log):
    """The delay of every direct succession, by (source, follower)."""
    delays = defaultdict(list)
    for entity in {entity for _, entity, _ in log}:
        own = [(time, event) for time, other, event in log if other == entity]
        for earlier, later in pairwise(sorted({time for time, _ in own})):
            for (first, source), (second, follower) in product(own, own):
                if (first, second) == (earlier, later) and later - earlier <= 30 * DAY:
                    delays[source, follower].append(later - earlier)
    return dict(delays)


def table(counts, names, source, follower):
    both = Fraction(counts.get((source, follower), 0))
    row = sum(count for pair, count in counts.items() if pair[0] == source)
    column = sum(count for pair, count in counts.items() if pair[1] == follower)
    others = max(names - 1, 1)
    return (
        both,
        (row - both) / others,
        (column - both) / others,
        (sum(counts.values()) - row - column + both) / others**2,
    )


def bits(seen, expected):
    return sum(p * math.log2(p / q) for p, q in ((seen, expected), (1 - seen, 1 - expected)) if p)


def bjl(a, b, c, d):
    return bits(a / (a + b), (a + c) / (a + b + c + d)) if a + b else 0


def m_measure(a, b, c, d):
    if not a:
        return 0
    row, column, total = a + b, a + c, a + b + c + d

    def bjm(both):
        return math.hypot(bits(both / row, column / total), bits(both / column, row / total))

    if a / row == column / total:
        return 0.5
    if a / row > column / total:
        return 0.5 + 0.5 * bjm(a) / bjm(min(row, column))
    return 0.5 - 0.5 * bjm(a) / bjm(max(row + column - total, 0))


def delay_bounds(delays, rule):
    if rule == "range":
        return min(delays), max(delays)
    if rule == "mean":
        return 0, round(2 * sum(delays) / len(delays))
    enough = [
        (longest - shortest, shortest, longest)
        for shortest, longest in product(set(delays), repeat=2)
        if 10 * sum(shortest <= delay <= longest for delay in delays) >= 9 * len(delays)
    ]
    return min(enough)[1:]


def delays_in_window(log, source, follower, window):
    """For each source event, the delays of its followers in the window."""
    return [
        [
            later - time
            for later, *other in log
            if other == [entity, follower] and window[0] <= later - time <= window[1]
        ]
        for time, entity, event in log
        if event == source
    ]
