"""Test, for every pair of names and a ladder of delays, whether the follower comes after the source more than before.

Whatever independent names share (a busy entity, a daily cycle, a flood), each is as likely to come a given delay before
the other as after it. So the count after, less the count in the mirrored window before, has mean zero. Its variance is
measured and not assumed: the test asks how often random signs on the differences of blocks would give as large a sum.

Pairs with too few blocks for that, nearly all of one sign, go on to the test of rare pairs.

Invariant: which tests are corrected for never depends on those signs.
"""

from itertools import pairwise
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

    def take(self, rows: Ints | Bools) -> "_Tests":
        return _Tests._make(column[rows] for column in self)


def weigh_pairs(timeline: Timeline, window: int | None, seed: int, every_pair: bool) -> Evidence:
    """Without `every_pair`, leave out the pairs that are not significant even before correction."""
    rare_test = RareTest(timeline, [window] if window else SCALES)
    # The test of rare pairs corrects for its own family.
    family_size = np.zeros(len(_FAMILIES), np.int64)
    best = _Tests(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    proposed = [best]
    for tallies in tally(timeline, [window] if window else None, seed, 1 if every_pair else FEWEST_HITS):
        family, enough = np.where(tallies.close, _CLOSE, _DISTANT), tallies.blocks >= _FEWEST_BLOCKS
        family_size += np.bincount(family[enough], minlength=len(_FAMILIES))
        log_p, agreeing = _weigh_signs(tallies)
        chosen = every_pair | (log_p < LOG_SIGNIFICANCE)
        ordered = _Tests(tallies.pair, tallies.longest, family, log_p).take(chosen)
        one_sided = (tallies.shortest == 0) & (agreeing >= _LEAST_AGREEING) & (tallies.blocks <= _MOST_RARE_BLOCKS)
        proposed.append(_propose_rare(rare_test, Tallies._make(column[one_sided] for column in tallies)))
        # The proposals are here only to count towards the limit.
        best = _joined(best, ordered, proposed[-1])
        best = _least(best, len(_FAMILIES) * best.pair + best.family)
        if changes(best.pair).sum() > MAX_PAIRS:
            raise too_many_pairs()
    best = best.take(best.family != _RARE)
    best = best._replace(log_p=best.log_p + np.log(len(_FAMILIES) * np.maximum(family_size, 1))[best.family])
    # Order is the safer evidence, and far the cheaper, so only the pairs that it fails get the test of rare pairs.
    rare = _joined(*proposed)
    rare = _test_rare(rare_test, rare.take(~np.isin(rare.pair, best.pair[best.log_p <= LOG_SIGNIFICANCE])))
    best = _joined(best, rare.take(rare.log_p <= LOG_SIGNIFICANCE))
    best = _least(best, best.pair)
    source, follower = np.divmod(best.pair, len(timeline.names))
    return Evidence(source, follower, best.longest, np.minimum(best.log_p, 0), best.family == _RARE)


def _propose_rare(test: RareTest, tallies: Tallies) -> _Tests:
    chosen = test.promising(tallies.pair, tallies.longest, tallies.blocks, LOG_SIGNIFICANCE)
    pair = tallies.pair[chosen]
    return _Tests(pair, tallies.longest[chosen], np.full_like(pair, _RARE), np.zeros(len(pair)))


def _test_rare(test: RareTest, proposed: _Tests) -> _Tests:
    tests = proposed.take(np.argsort(proposed.pair, kind="stable"))
    for first, end in pairwise([*np.flatnonzero(changes(tests.pair)), len(tests.pair)]):
        tests.log_p[first:end] = test.log_p(int(tests.pair[first]), tests.longest[first:end]) + np.log(len(_FAMILIES))
    return tests


def _joined(*parts: _Tests) -> _Tests:
    return _Tests._make(map(np.concatenate, zip(*parts, strict=True)))


def _least(tests: _Tests, group: Ints) -> _Tests:
    """The test of each group with the least p-value, and of equals the earliest."""
    order = np.lexsort((tests.log_p, group))
    return tests.take(order[changes(group[order])])


def _weigh_signs(tallies: Tallies) -> tuple[Floats, Floats]:
    """The log of the chance that random signs give this sum, and the share of equal blocks that would have to agree.

    The chance is the lesser of two bounds: Chernoff's, and Bentkus and Dzindzalieva's.
    """
    score = np.maximum(tallies.difference, 0) / np.sqrt(tallies.squares)
    agreeing = np.minimum(1 + score / np.sqrt(tallies.blocks), 2) / 2
    chernoff = -tallies.blocks * divergence(agreeing, 0.5)
    return np.minimum(chernoff, np.log(3.18) + log_ndtr(-score)), agreeing
