"""The entities that an engine knows, and how far each has come in time."""

from collections.abc import Sequence

import numpy as np

from forewarn.agenda import Clock
from forewarn.arrays import Ints, State, grown
from forewarn.durations import FOREVER, NEVER
from forewarn.limits import MAX_ENTITIES
from forewarn.names import NO_ROOM, Names, packed, unpacked
from forewarn.observations.rows import ENTITY, TIME

_TIMES = ("born", "last_seen", "decided", "newest")


class Entities:
    """Times by entity code, NEVER where there is none.

    born: when it came back after being forgotten; nothing earlier counts.
    last_seen: its latest processed observation.
    decided: the latest of that and its fired timers; an observation at or before this is late.
    newest: its latest accepted observation, which may still be waiting.
    """

    def __init__(self) -> None:
        self.names = Names(MAX_ENTITIES)
        self.first_observation = FOREVER
        self.gap_until = NEVER  # Observations before this may have been lost.
        self.born, self.last_seen, self.decided, self.newest = np.empty((4, 0), np.int64)

    def encode(self, column: Ints, names: Sequence[str]) -> Ints:
        codes = self.names.encode(column, names)
        for times in _TIMES:
            setattr(self, times, grown(getattr(self, times), len(self.names.by_code), NEVER))
        return codes

    def expect(self, rows: Ints) -> None:
        self.first_observation = int(rows[:, TIME].min(initial=self.first_observation))
        np.maximum.at(self.newest, rows[:, ENTITY], rows[:, TIME])

    def decide(self, timers: Ints) -> None:
        np.maximum.at(self.decided, timers[:, ENTITY], timers[:, TIME])

    def see(self, rows: Ints) -> None:
        np.maximum.at(self.last_seen, rows[:, ENTITY], rows[:, TIME])
        self.decide(rows)

    def back_after(self, rows: Ints, silence: int) -> tuple[Ints, Ints]:
        """The entities whose first of these rows ends a longer silence, and the times of those rows."""
        last_seen = self.last_seen.take(rows[:, ENTITY])
        is_far = (rows[:, TIME] - last_seen > silence) & (last_seen > NEVER)
        if not is_far.any():
            return last_seen[:0], last_seen[:0]
        first = np.unique(rows[:, ENTITY], return_index=True)[1]
        first = first[is_far[first]]
        return rows[first, ENTITY], rows[first, TIME]

    def silent_for(self, clock: Clock, silence: int) -> Ints:
        """The entities with nothing waiting and nothing seen for that long."""
        codes = np.fromiter(self.names.codes(), np.int64, len(self.names))
        silent: Ints = codes[
            (self.newest[codes] == self.last_seen[codes]) & (self.last_seen[codes] + silence <= clock.of(codes))
        ]
        return silent

    def forget(self, codes: Ints) -> None:
        self.names.release(codes)
        for times in _TIMES:
            getattr(self, times)[codes] = NEVER

    def adopt(self, other: "Entities") -> Ints:
        """Know the other's entities too. Return the code here of each of its codes, or a negative number."""
        theirs, codes = np.fromiter(other.names.codes(), np.int64), np.full(len(other.born), NO_ROOM)
        codes[theirs] = self.encode(theirs, other.names.by_code)
        theirs = theirs[codes[theirs] >= 0]
        new = theirs[self.last_seen[codes[theirs]] == NEVER]
        for times in _TIMES:
            own = getattr(self, times)
            own[codes[new]] = np.maximum(own[codes[new]], getattr(other, times)[new])
        return codes

    def state(self) -> State:
        times = {times: getattr(self, times)[: len(self.names.by_code)].copy() for times in _TIMES}
        record = {"first_observation": self.first_observation, "gap_until": self.gap_until}
        return {"names": packed(self.names.by_code), **record, **times}

    def restore(self, state: State) -> None:
        self.names.restore(unpacked(state["names"]))
        self.first_observation, self.gap_until = state["first_observation"], state.get("gap_until", NEVER)
        for times in _TIMES:
            setattr(self, times, state[times].copy())
