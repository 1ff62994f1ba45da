"""Test whether a follower comes soon after a source more often than its own rate would have it."""

import numpy as np

from forewarn.arrays import Floats, Ints
from forewarn.durations import DAY, FOREVER, MINUTE
from forewarn.transitions.measures import divergence
from forewarn.transitions.timeline import Events, Timeline, changes

# Sources in one stretch of this many windows are a single trial, so a burst coincides only once.
_TRIAL_WINDOWS = 16
_SAME_TIME_OF_DAY = 30 * MINUTE


def log_p_of_coincidence(timeline: Timeline, source_name: int, follower_name: int, window: int) -> float:
    """Hoeffding's bound on the chance that as many trials would hold a follower. Not corrected for any search."""
    source, follower = timeline.events_of[source_name], timeline.events_of[follower_name]
    trial = np.cumsum(changes(source.entity, source.time // (_TRIAL_WINDOWS * window))) - 1
    followed = np.bincount(trial, follower.within(source, (1, window))[1]) > 0
    chances = np.minimum(np.bincount(trial, own_rate(timeline, source, follower) * window), 1)
    return float(log_p_of_hits(followed.sum(keepdims=True), chances.sum(), len(followed))[0])


def log_p_of_hits(hits: Ints | Floats, expected: Floats | float, trials: Ints | int) -> Floats:
    """Hoeffding's bound on the chance of as many hits in independent trials, whose chances may differ."""
    return np.where(hits > expected, -trials * divergence(hits / trials, expected / trials), 0.0)


def own_rate(timeline: Timeline, source: Events, follower: Events) -> Floats:
    """For each source, the followers a microsecond that its entity or its time of day accounts for."""
    return np.maximum(rate_on_entity(timeline, source, follower), _rate_at_time_of_day(timeline, source, follower))


def rate_on_entity(timeline: Timeline, source: Events, follower: Events) -> Floats:
    """For each source, the followers a microsecond on its entity."""
    return follower.within(source, (-FOREVER, FOREVER))[1] / timeline.span[source.entity]


def _rate_at_time_of_day(timeline: Timeline, source: Events, follower: Events) -> Floats:
    """For each source, the followers a microsecond at about that time on its entity's other days."""

    def clock(events: Events) -> Ints:
        # Entities lie three days apart, which leaves room to wrap around midnight.
        return 3 * DAY * events.entity + events.time % DAY

    followers, sources = np.sort(clock(follower)), clock(source)
    near = sum(
        np.searchsorted(followers, centre + _SAME_TIME_OF_DAY) - np.searchsorted(followers, centre - _SAME_TIME_OF_DAY)
        for centre in (sources - DAY, sources, sources + DAY)
    )
    that_day = follower.within(source, (-_SAME_TIME_OF_DAY, _SAME_TIME_OF_DAY - 1))[1]
    other_days = np.maximum(timeline.span[source.entity] // DAY, 1)
    rate: Floats = (near - that_day) / (2 * _SAME_TIME_OF_DAY * other_days)
    return rate
