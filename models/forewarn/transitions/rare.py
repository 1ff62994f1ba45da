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

    def log_p(self, pair: int, window: int) -> float:
        """0 if the order is in doubt."""
        timeline, names = self._timeline, divmod(pair, len(self._totals))
        hits, reversals = self._hits(*names, window), self._hits(*names[::-1], window)
        if bdtr(reversals, hits + reversals, 0.5) > _ORDER_LEVEL:
            return 0.0
        source, follower = (timeline.events_of[name] for name in names)
        length = int(self._in_whole_ticks(np.array(window)))
        # However busy the time of day, whole days hold only the follower's usual number.
        in_whole_days = rate_on_entity(timeline, source, follower) * math.ceil(length / DAY) * DAY
        by_rate = np.minimum(own_rate(timeline, source, follower) * length, in_whole_days).sum()
        expected = max(float(by_rate), _expected_in_floods(timeline.events, source, follower, window))
        return float(log_p_of_hits(np.array([hits]), expected, len(follower.time))[0]) + self._correction

    def _hits(self, first: int, second: int, window: int) -> int:
        """How often the second name follows the first. A burst of either is one hit, however many events it meets."""
        events, rows = self._timeline.events_of, self._timeline.rows_of
        followed = rows[first][events[second].within(events[first], (1, window))[1] > 0]
        following = rows[second][events[first].within(events[second], (-window, -1))[1] > 0]
        return min(len(np.unique(self._burst[met])) for met in (followed, following))

    def _in_whole_ticks(self, window: Ints) -> Ints:
        return window - window % self._timeline.tick


def _expected_in_floods(everything: Events, source: Events, follower: Events, window: int) -> float:
    """The followers to expect in the windows if they crowded round the source as all other names do."""

    def others(delays: tuple[int, int]) -> Ints:
        total, sources, followers = (events.within(source, delays)[1] for events in (everything, source, follower))
        return total - sources - followers

    ever = (-FOREVER, FOREVER)
    for_each_other = share(follower.within(source, ever)[1].astype(np.float64), others(ever).astype(np.float64))
    # A flood lies on both sides of the source. The rest of a chain lies on one, and is no reason for doubt.
    return min(float(for_each_other @ others(side)) for side in ((1, window), (-window, -1)))
