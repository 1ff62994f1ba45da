"""Decide what time it is, from what has arrived. The caller supplies the wall clock.

Invariants:
- The clock never goes back, and never comes within `lateness` of the wall clock.
- While a partition has unread records, the clock stays more than `lateness` behind what was last read from it.
- Only when every partition is caught up does wall time move the clock, and then only by what has elapsed.
"""

from collections.abc import Mapping

import numpy as np

from forewarn.arrays import Ints, State
from forewarn.durations import FOREVER, NEVER, SECOND
from forewarn.names import packed, unpacked
from forewarn.observations.batch import Batch

# Progress is the lower quartile of this many records, so that neither a fast device nor a slow one decides it.
_RECORDS_FOR_PROGRESS = 100

# The next tick brings this back to its own uptime.
_JUST_NOW = FOREVER


class Ordering:
    def __init__(self, lateness: int) -> None:
        self.now = NEVER
        self._lateness = lateness
        self.newest = NEVER
        self._progress: dict[str, int] = {}
        self._idle_for = 0
        self._has_news = False
        self._uptime = 0
        # Entities that are sending a backlog: their newest time, and the uptime at which it came.
        self._behind: dict[str, tuple[int, int]] = {}

    @property
    def behind(self) -> dict[str, int]:
        """The own time of each entity that runs behind the clock."""
        return {entity: self._settled(newest) for entity, (newest, _) in self._behind.items()}

    def see_partition(self, partition: str, times: Ints, wall: int) -> None:
        """`times` are those of one poll, in the order in which they were written."""
        last = np.sort(times[-_RECORDS_FOR_PROGRESS:])
        self._progress[partition] = min(int(last[len(last) // 4]), wall)
        if (gain := int(times.max()) - self.newest) > 0:
            self.newest += gain
            self._idle_for -= gain
            # News holds the clock to the data again. A backlog is no news, and must not stop it.
            self._has_news |= self.newest > self.now

    def see_entities(self, accepted: Batch) -> None:
        """An observation that the clock has passed puts its entity behind; one that it has not catches it up."""
        if not self._behind and accepted.time.min(initial=self.now + 1) > self.now:
            return
        newest = np.full(len(accepted.entities), NEVER)
        np.maximum.at(newest, accepted.entity, accepted.time)
        for entity, time in zip(accepted.entities, newest.tolist(), strict=True):
            if time > self.now:
                self._behind.pop(entity, None)
            elif time > NEVER:
                self._behind[entity] = max(time, self._behind.get(entity, (NEVER,))[0]), _JUST_NOW

    def tick(self, caught_up: Mapping[str, bool], wall: int, elapsed: int) -> int:
        """Move the clock. `caught_up` lists every partition, and `elapsed` is the wall time since the last tick."""
        unread = self._unread(caught_up)
        is_idle = bool(caught_up) and not unread
        self._idle_for = 0 if self._has_news else self._idle_for + elapsed * is_idle
        self._has_news = False
        if caught_up and (reached := min(unread.values(), default=self.newest)) > NEVER:
            self.now = max(self.now, self._settled(min(reached + self._idle_for * is_idle, wall)))
        # A stall of ours is no silence of theirs, unless it turns out that nothing came meanwhile.
        self._uptime += elapsed if is_idle else min(elapsed, SECOND)
        heard = ((entity, newest, min(at, self._uptime)) for entity, (newest, at) in self._behind.items())
        self._behind = {entity: (newest, at) for entity, newest, at in heard if self._uptime - at <= self._lateness}
        return self.now

    def finish(self) -> int:
        """The input has ended: the clock goes to its last observation."""
        self._behind = {}
        self.now = max(self.now, self.newest)
        return self.now

    def running_ahead(self, caught_up: Mapping[str, bool]) -> set[str]:
        """The partitions whose next records would only wait for a slower one. The slowest is never among them."""
        unread = self._unread(caught_up)
        slowest = min(unread.values(), default=NEVER)
        return {partition for partition, reached in unread.items() if reached > slowest + self._lateness}

    def state(self) -> State:
        return {
            "now": self.now,
            "newest": self.newest,
            "progress": list(self._progress.items()),
            "idle_for": self._idle_for,
            "behind_names": packed(self._behind),
            "behind_times": np.array([newest for newest, _ in self._behind.values()], np.int64),
        }

    def restore(self, state: State) -> None:
        self.now, self.newest, self._idle_for = state["now"], state["newest"], state["idle_for"]
        self._progress = dict(state["progress"])
        behind = state.get("behind", ())  # As an older snapshot has them.
        if "behind_names" in state:
            behind = zip(unpacked(state["behind_names"]), state["behind_times"].tolist(), strict=True)
        self._behind = {entity: (newest, _JUST_NOW) for entity, newest in behind}

    def _unread(self, caught_up: Mapping[str, bool]) -> dict[str, int]:
        return {partition: self._progress.get(partition, NEVER) for partition, done in caught_up.items() if not done}

    def _settled(self, time: int) -> int:
        # An observation exactly `lateness` behind is still in time.
        return time - self._lateness - 1
