"""Rows that wait for their time: observations not yet released, matches that wait, alerts that will expire."""

import heapq
from itertools import count
from typing import NamedTuple

import numpy as np

from forewarn.arrays import Ints
from forewarn.durations import FOREVER
from forewarn.observations.rows import ENTITY, TIME


class Clock(NamedTuple):
    """The time is `now`, but where `own` is given each entity has only reached its time in it, which is no later."""

    now: int
    own: Ints | None = None

    def of(self, entities: Ints) -> Ints:
        return np.full(len(entities), self.now) if self.own is None else self.own[entities]

    def no_later_than(self, time: int) -> "Clock":
        return Clock(min(self.now, time), None if self.own is None else np.minimum(self.own, time))


class Agenda:
    """A heap of sorted runs of rows, so that a step costs what falls due and not what is waiting."""

    def __init__(self, width: int) -> None:
        self._nothing = np.empty((0, width), np.int64)
        self._runs: list[tuple[int, int, Ints]] = []
        self._tie_breaker = count()
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def next_due(self) -> int:
        return self._runs[0][0] if self._runs else FOREVER

    def add(self, rows: Ints) -> None:
        self._size += len(rows)
        self._push(_in_time_order(rows))

    def take_due(self, clock: Clock) -> Ints:
        """Remove the rows whose entity has reached their time, and return them in time order."""
        parts = []
        while self._runs and self.next_due <= clock.now:
            run = heapq.heappop(self._runs)[2]
            cut = np.searchsorted(run[:, TIME], clock.now, side="right")
            parts.append(run[:cut])
            # A view would keep the whole run alive for the sake of its last rows.
            self._push(run[cut:].copy() if 2 * cut > len(run) else run[cut:])
        due = parts[0] if len(parts) == 1 else _in_time_order(np.concatenate([self._nothing, *parts]))
        if clock.own is not None:
            reached = due[:, TIME] <= clock.of(due[:, ENTITY])
            self._push(due[~reached])
            due = due[reached]
        self._size -= len(due)
        return due

    def rows(self) -> Ints:
        return np.concatenate([self._nothing, *(run for _, _, run in self._runs)])

    def _push(self, run: Ints) -> None:
        if len(run):
            heapq.heappush(self._runs, (int(run[0, TIME]), next(self._tie_breaker), run))


def _in_time_order(rows: Ints) -> Ints:
    times = rows[:, TIME]
    return rows if (times[:-1] <= times[1:]).all() else rows.take(np.argsort(times, kind="stable"), axis=0)
