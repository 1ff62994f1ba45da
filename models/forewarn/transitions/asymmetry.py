"""Test, for every pair of names and a ladder of delays, whether the follower comes after the source more than before.

Whatever independent names share (a busy entity, a daily cycle, a flood), each is as likely to come a given delay before
the other as after it. So the count after, less the count in the mirrored window before, has mean zero. Its variance is
measured and not assumed: the test asks how often random signs on the differences of blocks would give as large a sum.

Invariant: which tests are corrected for never depends on those signs.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from forewarn.arrays import Bools, Floats, Ints
from forewarn.transitions.measures import divergence
from forewarn.transitions.tallies import tally
from forewarn.transitions.timeline import MAX_PAIRS, Timeline, changes, too_many_pairs

LOG_SIGNIFICANCE = float(np.log(0.01))

# With fewer blocks, even signs that all agree are not significant.
_FEWEST_BLOCKS = 7


class Evidence(NamedTuple):
    """For each pair, its most telling band of delay, and the log of its p-value corrected for the whole search."""

    source: Ints
    follower: Ints
    longest: Ints
    log_p: Floats


class _Tests(NamedTuple):
    pair: Ints
    longest: Ints
    close: Bools
    log_p: Floats


def weigh_pairs(timeline: Timeline, window: int | None, seed: int, every_pair: bool) -> Evidence:
    """Without `every_pair`, leave out the pairs that are not significant even before correction."""
    family_size = np.zeros(2, np.int64)
    best = _Tests(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.bool_), np.empty(0))
    for tallies in tally(timeline, [window] if window else None, seed, 1 if every_pair else _FEWEST_BLOCKS):
        family_size += np.bincount(tallies.close[tallies.blocks >= _FEWEST_BLOCKS], minlength=2)
        log_p = _log_tail(tallies.difference, tallies.squares, tallies.blocks)
        chosen = every_pair | (log_p < LOG_SIGNIFICANCE)
        found = zip(best, (tallies.pair, tallies.longest, tallies.close, log_p), strict=True)
        best = _Tests(*(np.concatenate((held, new[chosen])) for held, new in found))
        best = _least(best, 2 * best.pair + best.close)
        if changes(best.pair).sum() > MAX_PAIRS:
            raise too_many_pairs()
    # Close pairs and the rest each get half of the chance of a false report, so a rare pair need not outshine them all.
    best = best._replace(log_p=best.log_p + np.log(2 * np.maximum(family_size, 1))[best.close.astype(int)])
    best = _least(best, best.pair)
    source, follower = np.divmod(best.pair, len(timeline.names))
    return Evidence(source, follower, best.longest, np.minimum(best.log_p, 0))


def _least(tests: _Tests, group: Ints) -> _Tests:
    """The test of each group with the least p-value, and of equals the earliest."""
    order = np.lexsort((tests.log_p, group))
    return _Tests._make(column[order[changes(group[order])]] for column in tests)


def _log_tail(difference: Floats, squares: Floats, blocks: Floats) -> Floats:
    """Bound the chance that random signs give this sum: the lesser of Chernoff's and Bentkus and Dzindzalieva's."""
    score = np.maximum(difference, 0) / np.sqrt(squares)
    agreeing = np.minimum(1 + score / np.sqrt(blocks), 2) / 2
    chernoff = -blocks * divergence(agreeing, 0.5)
    log_p: Floats = np.minimum(chernoff, np.log(3.18) + log_ndtr(-score))
    return log_p
