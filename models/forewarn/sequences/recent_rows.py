"""The latest rows (time, entity, event), in time order, in a buffer of bounded size."""

import numpy as np

from forewarn.arrays import Ints, State
from forewarn.durations import FOREVER, NEVER
from forewarn.observations.rows import TIME


class RecentRows:
    """Every row later than `dropped_until` is here. Rows that are returned are valid until the next `add`."""

    def __init__(self, most: int) -> None:
        self.dropped_until = NEVER
        self._first_time = FOREVER
        self._most = most
        # By column, so that the times can be searched without a copy.
        self._columns = np.empty((3, 0), np.int64)
        self._head = self._tail = 0

    @property
    def complete_after(self) -> int:
        """The record of the stream is whole after this time."""
        return max(self.dropped_until, self._first_time - 1)

    def add(self, rows: Ints) -> None:
        """`rows` are in time order among themselves."""
        self._first_time = min(self._first_time, int(rows[0, TIME]))
        if self._tail + len(rows) > self._columns.shape[1]:
            held = self._columns[:, self._head : self._tail]
            self._columns = np.empty((3, 3 * (held.shape[1] + len(rows)) // 2 + 1024), np.int64)
            self._columns[:, : held.shape[1]], self._head, self._tail = held, 0, held.shape[1]
        overlap, end = self._place_after(rows[0, TIME]), self._tail + len(rows)
        self._columns[:, self._tail : end] = rows.T
        if overlap < self._tail:
            mixed = self._columns[:, overlap:end]
            mixed[:] = mixed[:, np.argsort(mixed[TIME], kind="stable")]
        self._tail = end
        self.drop_until(self._columns[TIME, end - self._most - 1] if end - self._head > self._most else NEVER)

    def drop_until(self, time: int) -> None:
        self.dropped_until = max(self.dropped_until, int(time))
        self._head = self._place_after(self.dropped_until)

    def between(self, after: int, until: int) -> Ints:
        return self._columns[:, self._place_after(after) : self._place_after(until)].T

    def state(self) -> State:
        rows = self.between(NEVER, FOREVER).copy(order="F")
        return {"rows": rows, "dropped_until": self.dropped_until, "first_time": self._first_time}

    def restore(self, state: State) -> None:
        self.dropped_until, self._first_time = state["dropped_until"], state["first_time"]
        self._columns, self._head, self._tail = state["rows"].T.copy(), 0, len(state["rows"])

    def _place_after(self, time: int) -> int:
        return self._head + int(self._columns[TIME, self._head : self._tail].searchsorted(time, side="right"))
