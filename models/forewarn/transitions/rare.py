"""Test the pairs that meet too seldom for their order alone to be significant.

Their evidence is that so many of the follower's few events fall just after the source. The tallies only propose pairs:
the p-value is corrected for every pair and window that could have been proposed.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr

from forewarn.arrays import Bools, Floats, Ints
from forewarn.durations import DAY, FOREVER
from forewarn.transitions.coincidence import log_p_of_hits, own_rate, rate_on_entity
from forewarn.transitions.measures import share
from forewarn.transitions.timeline import Events, Timeline, changes

# The order only gives a pair its direction, so its test is not corrected for the search.
_ORDER_LEVEL = 0.05
FEWEST_HITS = math.ceil(-math.log2(_ORDER_LEVEL))
# A window is tried while those after all of a source's events cover no more than this share of the log.
_MOST_COVERED = 1 / 3
# A pair must account for this share of the bursts of its rarer name.
_LEAST_SHARE = 0.1


class RareTest:
    """Logs of p-values, for windows from 0, corrected for all pairs at all of `windows`."""

    def __init__(self, timeline: Timeline, windows: Sequence[int]) -> None:
        self._timeline = timeline
        self._burst = timeline.rhythm[0]
        self._totals = np.bincount(timeline.events.event)
        self._bursts = np.bincount(timeline.events.event[timeline.by_name], changes(self._burst[timeline.by_name]))
        self._overall_rate = self._totals / timeline.span.sum()
        covered = np.outer(self._overall_rate, self._in_whole_ticks(np.array(windows)))
        tests = int(((covered > 0) & (covered <= _MOST_COVERED)).sum()) * (len(timeline.names) - 1)
        self._correction = math.log(max(tests, 1))

    def promising(self, pair: Ints, window: Ints, meetings: Floats, log_level: float) -> Bools:
        """A cheap first look, by the overall rates. A pair is source × names + follower."""
        source, follower = np.divmod(pair, len(self._totals))
        covered, trials = self._overall_rate[source] * self._in_whole_ticks(window), self._totals[follower]
        chosen: Bools = (
            (covered <= _MOST_COVERED)
            & (meetings >= FEWEST_HITS)
            & (meetings >= _LEAST_SHARE * np.minimum(self._bursts[source], self._bursts[follower]))
            & (log_p_of_hits(meetings, covered * trials, trials) + self._correction <= log_level)
        )
        return chosen

    def log_p(self, pair: int, windows: Ints) -> Floats:
        """One for each window: 0 if the order is in doubt."""
        timeline, names = self._timeline, divmod(pair, len(self._totals))
        source, follower = (timeline.events_of[name] for name in names)
        followers, sources = follower.around(source, windows), source.around(follower, windows)
        # A burst of either name is one hit, however many events it meets.
        hits, reversals = np.minimum(self._bursts_met(names[0], followers), self._bursts_met(names[1], sources)[::-1])
        ordered = bdtr(reversals, hits + reversals, 0.5) <= _ORDER_LEVEL
        if not ordered.any():
            return np.zeros(len(windows))
        length = self._in_whole_ticks(windows)[:, None]
        # However busy the time of day, whole days hold only the follower's usual number.
        in_whole_days = rate_on_entity(timeline, source, follower) * np.ceil(length / DAY) * DAY
        by_rate = np.minimum(own_rate(timeline, source, follower) * length, in_whole_days).sum(axis=1)
        others = timeline.events.around(source, windows) - source.around(source, windows) - followers
        expected = np.maximum(by_rate, _expected_in_floods(timeline.events, source, follower, others))
        return np.where(ordered, log_p_of_hits(hits, expected, len(follower.time)) + self._correction, 0.0)

    def _bursts_met(self, name: int, meetings: Ints) -> Ints:
        """How many of the name's bursts have any meeting. The last axis of `meetings` is the name's events."""
        starts = changes(self._burst[self._timeline.rows_of[name]]).nonzero()[0]
        met: Ints = np.logical_or.reduceat(meetings > 0, starts, axis=-1).sum(axis=-1)
        return met

    def _in_whole_ticks(self, window: Ints) -> Ints:
        return window - window % self._timeline.tick


def _expected_in_floods(everything: Events, source: Events, follower: Events, others: Ints) -> Floats:
    """The followers to expect in each window if they crowded round the source as `others`, all other names, do."""
    total, sources, followers = (
        events.within(source, (-FOREVER, FOREVER))[1].astype(np.float64) for events in (everything, source, follower)
    )
    # A flood lies on both sides of the source. The rest of a chain lies on one, and is no reason for doubt.
    expected: Floats = (others @ share(followers, total - sources - followers)).min(axis=0)
    return expected
