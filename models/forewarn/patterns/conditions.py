"""What must hold at the moment of a match: the `require` counts and the `hours`."""

from typing import Final

import numpy as np

from forewarn.arrays import Bools, Ints
from forewarn.durations import DAY, NEVER
from forewarn.jit import kernel
from forewarn.observations.rows import ENTITY, TIME
from forewarn.observations.times import times_of_day
from forewarn.patterns.plan import (
    AT_LEAST,
    AT_MOST,
    BACK_FROM,
    BACK_TO,
    COUNTED,
    NEEDS_COVER,
    RULE,
    SINCE,
    Counts,
    Plan,
)
from forewarn.patterns.tracks import HEAD, TAIL, Tracks, find_track, latest_at, latest_time

# In place of a count: the record does not reach back far enough to show an absence.
NOT_COVERED: Final = -1


class Conditions:
    def __init__(self, plan: Plan) -> None:
        self._counts = plan.counts
        self._timezone = plan.model.timezone
        self._hours = np.tile([0, DAY], (len(plan.waits), 1))
        for rule, pattern in enumerate(plan.patterns):
            self._hours[rule] = pattern.hours or (0, DAY)
        self._has_hours = (self._hours != (0, DAY)).any(axis=1)

    def failed_counts(self, candidates: Ints, tracks: Tracks, born: Ints, covered_from: Ints, resumed: Ints) -> Ints:
        """For each candidate match: the place in its `require` of the first count that fails, or −1, and that count.

        `resumed` is empty, or has for each candidate the end of its entity's latest suspension.
        """
        failed = np.empty((len(candidates), 2), np.int64)
        _check_counts(self._counts, tracks, candidates, born, covered_from, resumed, failed)
        return failed

    def in_hours(self, candidates: Ints) -> Bools:
        inside = np.ones(len(candidates), np.bool_)
        if self._has_hours.any():
            timed = np.flatnonzero(self._has_hours[candidates[:, RULE]])
            time = times_of_day(candidates[timed, TIME], self._timezone)
            start, end = self._hours[candidates[timed, RULE]].T
            inside[timed] = (time - start) % DAY < (end - start) % DAY
        return inside


@kernel
def _check_counts(
    counts: Counts, tracks: Tracks, candidates: Ints, born: Ints, covered_from: Ints, resumed: Ints, failed: Ints
) -> None:
    table, arena, rows = tracks.table, tracks.arena, counts.rows
    for candidate in range(len(candidates)):
        time, entity, rule = candidates[candidate, TIME], candidates[candidate, ENTITY], candidates[candidate, RULE]
        failed[candidate, 0] = -1
        resumed_at = resumed[candidate] if len(resumed) else NEVER
        for row in range(counts.starts[rule], counts.starts[rule + 1]):
            after = max(time - rows[row, BACK_FROM], born[entity] - 1)
            if rows[row, SINCE] >= 0:
                after = max(after, resumed_at, latest_time(tracks, entity, rows[row, SINCE], time))
            track = find_track(table, entity, rows[row, COUNTED])
            last = latest_at(arena, table[track, HEAD], table[track, TAIL] - 1, time - rows[row, BACK_TO])
            count = last - latest_at(arena, table[track, HEAD], last, after)
            if rows[row, AT_LEAST] <= count <= rows[row, AT_MOST]:
                on_record_from = max(covered_from[rows[row, COUNTED]], resumed_at)
                if not rows[row, NEEDS_COVER] or time - rows[row, BACK_FROM] >= on_record_from:
                    continue
                count = NOT_COVERED
            failed[candidate, 0], failed[candidate, 1] = row - counts.starts[rule], count
            break
