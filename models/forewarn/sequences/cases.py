"""The sequences to classify: whole entities, or their runs. They are numbered in an order that rows cannot change."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from forewarn.arrays import Bools, Ints
from forewarn.observations.batch import Batch
from forewarn.observations.rows import ENTITY, EVENT, TIME, rank_events
from forewarn.sequences.database import Sequences
from forewarn.sequences.miner import rows_of
from forewarn.sequences.projection import Timing
from forewarn.sequences.settings import Itemsets
from forewarn.sequences.tree import containment

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cases:
    """Rows (time, case, event) ordered by case and time, and the entity of each case. A case may have no row."""

    rows: Ints
    events: Sequence[str]
    entities: Sequence[str]

    @classmethod
    def of(cls, log: Batch) -> Self:
        """A case for each entity, in the order of names."""
        rows = rows_of(log)
        rows[:, ENTITY] = rank_events(log.entities)[rows[:, ENTITY]] - 1
        return cls(rows[np.argsort(rows[:, ENTITY], kind="stable")], log.events, sorted(log.entities))

    def __len__(self) -> int:
        return len(self.entities)

    def __getitem__(self, kept: Bools) -> Self:
        rows = self.rows.compress(kept[self.rows[:, ENTITY]], axis=0)
        rows[:, ENTITY] = (np.cumsum(kept) - 1)[rows[:, ENTITY]]
        return type(self)(rows, self.events, [self.entities[case] for case in np.flatnonzero(kept).tolist()])

    @property
    def sequences(self) -> Sequences:
        return Sequences(self.rows, self.rows[:, ENTITY].copy())

    def contain(self, patterns: Sequence[Itemsets], timing: Timing) -> Bools:
        """Whether each pattern (row) is in each case (column)."""
        found = np.zeros((len(patterns), len(self)), np.bool_)
        if patterns and len(self.rows):
            sequences = self.sequences
            found[:, : sequences.total] = containment(patterns, sequences, self.events, timing)
        return found


class Runs(NamedTuple):
    """The `finished` runs, with the label and time of each one's end, and the runs that are still `going`."""

    finished: Cases
    labels: list[str]
    ended: Ints
    going: Cases


def cut_runs(entities: Cases, ends: Mapping[str, str]) -> Runs:
    """Cut at the events in `ends`. A run leaves out the instant of its end: what happens then comes too late to use."""
    rows, names = entities.rows.copy(), sorted(set(ends.values()))
    label = np.array([names.index(ends[event]) if event in ends else -1 for event in entities.events])[rows[:, EVENT]]
    new_entity = np.diff(rows[:, ENTITY], prepend=-1) != 0
    new_instant = new_entity | (np.diff(rows[:, TIME], prepend=0) != 0)
    instant = np.cumsum(new_instant) - 1
    at_end = np.isin(instant, instant[label >= 0])
    new_run = new_entity | (new_instant & np.roll(at_end, 1))
    starts = np.flatnonzero(new_run)
    owners = [entities.entities[code] for code in rows[starts, ENTITY].tolist()]
    rows[:, ENTITY] = np.cumsum(new_run) - 1
    runs = Cases(rows[~at_end], entities.events, owners)
    highest = np.maximum.reduceat(label, starts)
    is_clear = highest == np.minimum.reduceat(np.where(label < 0, len(names), label), starts)
    if unclear := np.count_nonzero((highest >= 0) & ~is_clear):
        _log.warning(f"Runs left out because they end with two labels at once: {unclear}.")
    ended = np.maximum.reduceat(rows[:, TIME], starts)[is_clear]
    return Runs(runs[is_clear], [names[code] for code in highest[is_clear].tolist()], ended, runs[highest < 0])


def spread_sample(classes: Ints, most: int) -> Bools:
    """At most that many cases, evenly spaced in each class. The largest classes are thinned first."""
    sizes, kept = np.bincount(classes), np.zeros(len(classes), np.bool_)
    for done, code in enumerate(np.argsort(sizes, kind="stable").tolist()):
        quota = min(sizes[code], (most - np.count_nonzero(kept)) // (len(sizes) - done))
        kept[np.flatnonzero(classes == code)[np.arange(quota) * sizes[code] // max(quota, 1)]] = True
    if not kept.all():
        _log.info(f"Training on {np.count_nonzero(kept)} of the {len(kept)} labelled sequences.")
    return kept
