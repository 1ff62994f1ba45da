"""The sequences to classify: whole entities, or their runs. They are numbered in an order that rows cannot change."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from forewarn.arrays import Bools, Floats, Ints
from forewarn.durations import format_duration, round_up
from forewarn.errors import InputError, listed, quoted
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.observations.rows import ENTITY, EVENT, READINGS, TIME, rank_events, rows_of_batch

_MOST_CLASSES = 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cases:
    """Rows (time, case, event, readings) by case and time, and the entity of each case. A case may have no row."""

    rows: Ints
    events: Sequence[str]
    entities: Sequence[str]
    readings: Sequence[str] = ()

    @classmethod
    def of(cls, log: Batch) -> Self:
        """A case for each entity, in the order of names. The log is in time order."""
        log, readings = log[log.event != NO_EVENT], sorted(log.readings)
        rows = rows_of_batch(log, rank_events(log.entities)[log.entity] - 1, log.event, readings)
        return cls(rows[np.argsort(rows[:, ENTITY], kind="stable")], log.events, sorted(log.entities), readings)

    def __len__(self) -> int:
        return len(self.entities)

    def __getitem__(self, kept: Bools) -> Self:
        rows = self.rows.compress(kept[self.rows[:, ENTITY]], axis=0)
        rows[:, ENTITY] = (np.cumsum(kept) - 1)[rows[:, ENTITY]]
        return replace(self, rows=rows, entities=[self.entities[case] for case in np.flatnonzero(kept).tolist()])

    @property
    def values(self) -> Floats:
        """A column for each reading."""
        return self.rows.view(np.float64)[:, READINGS:]

    @property
    def durations(self) -> Ints:
        steps = np.diff(self.rows[:, [TIME, ENTITY]], axis=0)
        return np.bincount(self.rows[1:, ENTITY], steps[:, TIME] * (steps[:, ENTITY] == 0), len(self)).astype(np.int64)

    def forget_setting(self, otherwise: int) -> dict[str, str]:
        """Training sees whole cases, so a model learned from them must not forget one in its longest silence."""
        steps = np.diff(self.rows[:, [TIME, ENTITY]], axis=0)
        patience = round_up(2 * int(steps[steps[:, ENTITY] == 0, TIME].max(initial=0)))
        return {"forget": format_duration(patience)} if patience > otherwise else {}

    def split(self, labels: Mapping[str, str]) -> tuple[Self, list[str], Self]:
        """The labelled entities, their labels, and the others."""
        is_labelled = np.array([entity in labels for entity in self.entities], np.bool_)
        if not is_labelled.any():
            raise InputError(
                f"No labelled entity is in the input. The labels name {listed(labels, 3) or 'none'}, "
                f"and the input has {listed(self.entities, 3) or 'none'}."
            )
        if absent := sorted(labels.keys() - set(self.entities)):
            _log.warning(f"Labelled, but not in the input: {listed(absent, 3)}.")
        examples = self[is_labelled]
        return examples, [labels[entity] for entity in examples.entities], self[~is_labelled]


def number_classes(labels: Sequence[str]) -> tuple[list[str], Ints]:
    """The different labels, commonest first, and each case's place among them."""
    sizes = Counter(labels)
    names = sorted(sizes, key=lambda name: (-sizes[name], name))
    if len(names) < 2:
        raise InputError(f"Every training sequence has the label {quoted(names[0])}. Give examples of another.")
    if len(names) > _MOST_CLASSES:
        raise InputError(f"There are {len(names)} different labels, and the limit is {_MOST_CLASSES}. Merge some.")
    return names, np.array(list(map(names.index, labels)))


class Runs(NamedTuple):
    """The `finished` runs, with the label and time of each one's end, and the runs that are still `going`.

    `whole` has the finished runs with the instants of their ends, as the recogniser sees them.
    """

    finished: Cases
    labels: list[str]
    ended: Ints
    going: Cases
    whole: Cases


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
    runs, whole = (replace(entities, rows=kept, entities=owners) for kept in (rows[~at_end], rows))
    highest = np.maximum.reduceat(label, starts)
    is_clear = highest == np.minimum.reduceat(np.where(label < 0, len(names), label), starts)
    if unclear := np.count_nonzero((highest >= 0) & ~is_clear):
        _log.warning(f"Runs left out because they end with two labels at once: {unclear}.")
    if not is_clear.any():
        raise InputError("No run ends with just one label, so there is nothing to learn from.")
    ended = np.maximum.reduceat(rows[:, TIME], starts)[is_clear]
    labels = [names[code] for code in highest[is_clear].tolist()]
    return Runs(runs[is_clear], labels, ended, runs[highest < 0], whole[is_clear])


def predicted_end(ends: Mapping[str, str], label: str) -> str:
    """A pattern predicts one end, so several with one label become a group."""
    closing = [event for event in ends if ends[event] == label]
    return closing[0] if len(closing) == 1 else f"ends.{label}"


def run_sections(ends: Mapping[str, str], predicted: Iterable[str]) -> dict[str, object]:
    """The `runs` and `groups` of a model whose patterns predict the ends with those labels."""
    merged, groups = dict(ends), {}
    for label in predicted:
        if (name := predicted_end(ends, label)) not in ends:
            groups[name] = sorted(event for event in ends if ends[event] == label)
            merged = {event: own for event, own in merged.items() if own != label} | {name: label}
    return {"runs": {"ends": merged}, "groups": groups}


def spread_sample(classes: Ints, most: int, says_so: bool = True) -> Bools:
    """At most that many cases, evenly spaced in each class. The largest classes are thinned first."""
    sizes, kept = np.bincount(classes), np.zeros(len(classes), np.bool_)
    for done, code in enumerate(np.argsort(sizes, kind="stable").tolist()):
        quota = min(sizes[code], (most - np.count_nonzero(kept)) // (len(sizes) - done))
        kept[np.flatnonzero(classes == code)[np.arange(quota) * sizes[code] // max(quota, 1)]] = True
    if says_so and not kept.all():
        _log.info(f"Training on {np.count_nonzero(kept)} of the {len(kept)} labelled sequences.")
    return kept
