"""A logbook's rows on their way to a shard's engine. They wait here, so that they never move its clock."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from forewarn.arrays import Bools, State
from forewarn.names import Names
from forewarn.observations.batch import Batch

Row = tuple[int, str, str]

_Item = TypeVar("_Item")


class Entries(NamedTuple):
    """How a logbook has changed. `new` are those of the `added` rows that it has never had."""

    new: Batch
    added: Batch
    struck: Batch


class WaitingEntries:
    def __init__(self, state: State | None = None) -> None:
        self._waiting = Batch.restore(state) if state else Batch.concatenate([])

    def __len__(self) -> int:
        return len(self._waiting)

    def take(self, entries: Entries) -> Batch:
        """Return the struck rows that were no longer waiting."""
        waiting, struck = rows_of(self._waiting), rows_of(entries.struck)
        self._waiting = Batch.concatenate([self._waiting[beyond(waiting, Counter(struck))], entries.added]).compact()
        return entries.struck[beyond(struck, Counter(waiting))]

    def due(self, now: int, own: Names | None) -> Batch:
        """Given `own`, only those of these entities: any other may be another shard's."""
        waiting = self._waiting
        is_due = waiting.time <= now
        if own is not None:
            is_due &= (own.find(list(waiting.entities)) >= 0)[waiting.entity]
        self._waiting = waiting[~is_due] if is_due.any() else waiting
        return waiting[is_due]

    def state(self) -> State:
        return self._waiting.state()


def beyond(items: Sequence[_Item], known: Counter[_Item]) -> Bools:
    """Which items are not among the known ones. Two that are the same count as two."""
    seen, is_new = Counter[_Item](), []
    for item in items:
        seen[item] += 1
        is_new.append(seen[item] > known[item])
    return np.array(is_new, np.bool_)


def rows_of(batch: Batch) -> list[Row]:
    events = [*batch.events, ""]
    columns = zip(batch.time.tolist(), batch.entity.tolist(), batch.event.tolist(), strict=True)
    return [(time, batch.entities[entity], events[event]) for time, entity, event in columns]
