"""Test, for every pair of names and a ladder of delays, whether the follower comes after the source more than before.

Whatever independent names share (a busy entity, a daily cycle, a flood), each is as likely to come a given delay before
the other as after it. So the count after, less the count in the mirrored window before, has mean zero. Its variance is
measured and not assumed: the test asks how often random signs on the differences of blocks would give as large a sum.

Pairs with too few blocks for that, nearly all of one sign, go on to the test of rare pairs.

Invariant: which tests are corrected for never depends on those signs.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from forewarn.arrays import Bools, Floats, Ints
from forewarn.transitions.measures import divergence
from forewarn.transitions.rare import FEWEST_HITS, RareTest
from forewarn.transitions.tallies import SCALES, Tallies, tally
from forewarn.transitions.timeline import MAX_PAIRS, Timeline, changes, too_many_pairs

LOG_SIGNIFICANCE = float(np.log(0.01))

# Each family of tests gets an equal part of the chance of a false report, so a close pair need not outshine the rest.
_FAMILIES = _DISTANT, _CLOSE, _RARE = range(3)
# With fewer blocks, even signs that all agree are not significant.
_FEWEST_BLOCKS = 7
# A band from 0 goes on to the test of rare pairs if this share of its blocks agree. With more blocks, order suffices.
_LEAST_AGREEING = 0.8
_MOST_RARE_BLOCKS = 100


class Evidence(NamedTuple):
    """For each pair, its most telling band of delay, and the log of its p-value corrected for the whole search."""

    source: Ints
    follower: Ints
    longest: Ints
    log_p: Floats
    rare: Bools


class _Tests(NamedTuple):
    pair: Ints
    longest: Ints
    family: Ints
    log_p: Floats


def weigh_pairs(timeline: Timeline, window: int | None, seed: int, every_pair: bool) -> Evidence:
    """Without `every_pair`, leave out the pairs that are not significant even before correction."""
    rare_test = RareTest(timeline, [window] if window else SCALES)
    # The test of rare pairs corrects for its own family.
    family_size = np.zeros(len(_FAMILIES), np.int64)
    best = _Tests(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    for tallies in tally(timeline, [window] if window else None, seed, 1 if every_pair else FEWEST_HITS):
        family, enough = np.where(tallies.close, _CLOSE, _DISTANT), tallies.blocks >= _FEWEST_BLOCKS
        family_size += np.bincount(family[enough], minlength=len(_FAMILIES))
        log_p, agreeing = _weigh_signs(tallies)
        chosen = every_pair | (log_p < LOG_SIGNIFICANCE)
        ordered = (column[chosen] for column in (tallies.pair, tallies.longest, family, log_p))
        one_sided = (tallies.shortest == 0) & (agreeing >= _LEAST_AGREEING) & (tallies.blocks <= _MOST_RARE_BLOCKS)
        rare = _test_rare(rare_test, Tallies._make(column[one_sided] for column in tallies))
        best = _Tests._make(map(np.concatenate, zip(best, ordered, rare, strict=True)))
        best = _least(best, len(_FAMILIES) * best.pair + best.family)
        if changes(best.pair).sum() > MAX_PAIRS:
            raise too_many_pairs()
    best = best._replace(log_p=best.log_p + np.log(len(_FAMILIES) * np.maximum(family_size, 1))[best.family])
    # Order is the safer evidence, so the test of rare pairs counts only where it alone passes.
    passes = best.log_p <= LOG_SIGNIFICANCE
    rare_counts = passes & ~np.isin(best.pair, best.pair[passes & (best.family != _RARE)])
    best = _Tests._make(column[(best.family != _RARE) | rare_counts] for column in best)
    best = _least(best, best.pair)
    source, follower = np.divmod(best.pair, len(timeline.names))
    return Evidence(source, follower, best.longest, np.minimum(best.log_p, 0), best.family == _RARE)


def _test_rare(test: RareTest, tallies: Tallies) -> _Tests:
    chosen = test.promising(tallies.pair, tallies.longest, tallies.blocks, LOG_SIGNIFICANCE)
    pair, longest = tallies.pair[chosen], tallies.longest[chosen]
    log_p = np.array(list(map(test.log_p, pair.tolist(), longest.tolist())), np.float64)
    return _Tests(pair, longest, np.full_like(pair, _RARE), log_p)


def _least(tests: _Tests, group: Ints) -> _Tests:
    """The test of each group with the least p-value, and of equals the earliest."""
    order = np.lexsort((tests.log_p, group))
    return _Tests._make(column[order[changes(group[order])]] for column in tests)


def _weigh_signs(tallies: Tallies) -> tuple[Floats, Floats]:
    """The log of the chance that random signs give this sum, and the share of equal blocks that would have to agree.

    The chance is the lesser of two bounds: Chernoff's, and Bentkus and Dzindzalieva's.
    """
    score = np.maximum(tallies.difference, 0) / np.sqrt(tallies.squares)
    agreeing = np.minimum(1 + score / np.sqrt(tallies.blocks), 2) / 2
    chernoff = -tallies.blocks * divergence(agreeing, 0.5)
    return np.minimum(chernoff, np.log(3.18) + log_ndtr(-score)), agreeing
