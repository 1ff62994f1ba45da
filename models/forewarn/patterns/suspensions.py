"""Which time is suspended on each entity, for the engine step by step, and for a whole log as one step.

Invariants:
- Each `from` event starts a span, to the first `until` event after it or for `at_most`. Spans may overlap.
- A question is about a time in the latest step or after it. So earlier steps leave only each entity's last end.
"""

import json
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from forewarn.agenda import Clock
from forewarn.arrays import Bools, Ints, State, grown, places_in
from forewarn.durations import FOREVER, NEVER
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.patterns.maintenance import times_of
from forewarn.patterns.model import Model

_NONE = np.empty(0, np.int64)


class _Spans:
    def __init__(self, entity: Ints, start: Ints, end: Ints) -> None:
        order = np.lexsort((start, entity))
        self.starts = Moments(entity[order], start[order])
        # The latest end so far on each entity: ranks leave room for the entity in the same number.
        ends, ranks = np.unique(end[order], return_inverse=True)
        self.ends = ends[np.maximum.accumulate(self.starts.entity << 32 | ranks) & 0xFFFFFFFF]

    def last_end(self, moments: Moments) -> Ints:
        places = self.starts.places_after(moments.entity, moments.time, 0) - 1
        on_entity = np.append(self.starts.entity, -1)[places] == moments.entity
        return np.where(on_entity, np.append(self.ends, NEVER)[places], NEVER)


class Suspensions:
    """`codes_of` gives the codes of entities by name, negative for those that have none."""

    def __init__(self, model: Model, codes_of: Callable[[list[str]], Ints]) -> None:
        self._model, self._codes_of = model, codes_of
        self._rules = [each for each in model.suspend if each.source]
        # By rule and event code: whether it starts a span, and whether it ends one. The last is for no event.
        self._roles = np.zeros((len(self._rules), 2, 1), np.bool_)
        self._earlier = np.empty((0, len(self._rules)), np.int64)  # By entity and rule: the end before this step.
        self._latest: list[_Spans] = []  # By rule.
        self._unreported: list[_Spans] = []
        self.lacking = np.ones(len(self._rules), np.bool_)

        fixed = [each for each in model.suspend if each.start]
        starts, ends = times_of(fixed) if fixed else (_NONE, _NONE)
        is_named = np.array([bool(each.entity) for each in fixed], np.bool_)
        self._everywhere = _Spans(np.zeros_like(starts[~is_named]), starts[~is_named], ends[~is_named])
        names = [each.entity for each in fixed if each.entity]
        self._names = list(dict.fromkeys(names))
        self._named_rows = places_in(names, self._names), starts[is_named], ends[is_named]
        self._codes, self._named = _NONE, _Spans(_NONE, _NONE, _NONE)

        self._next_start = _NONE  # By entity, for those that may have an alert open.
        self.next_due = FOREVER

    @classmethod
    def of(cls, log: Batch, model: Model) -> Self | None:
        """Over a whole log, in its codes. None if the model suspends nothing."""
        if not model.suspend:
            return None
        suspensions = cls(model, lambda names: places_in(names, list(log.entities)))
        suspensions.know_events(log.events)
        suspensions.take(log.time, log.entity, log.event, len(log.entities))
        return suspensions

    def know_events(self, names: Sequence[str]) -> None:
        """`names` are by event code, and begin with those of the last call."""
        new = names[self._roles.shape[2] - 1 :]
        found = [self._model.events_like(role, new) for rule in self._rules for role in (rule.source, rule.until)]
        roles = np.array([[*(name in own for name in new), False] for own in found], np.bool_)
        self._roles = np.dstack([self._roles[:, :, :-1], roles.reshape(len(self._rules), 2, len(new) + 1)])

    def take(self, time: Ints, entity: Ints, event: Ints, entities: int) -> None:
        """Begin a step that has these observations. All codes of entities are below `entities`."""
        self._make_room(entities)
        self._fold(self._earlier)
        self._latest = []
        for place, rule in enumerate(self._rules):
            starts, ends = (Moments.ordered(entity[rows], time[rows]) for rows in self._roles[place][:, event])
            np.minimum.at(self._earlier[:, place], ends.entity, ends.time)
            longest = FOREVER if rule.at_most is None else starts.time + rule.at_most
            self._latest.append(_Spans(starts.entity, starts.time, np.minimum(ends.first_from(starts, 1), longest)))
        self._unreported = self._latest

    def last_end(self, entity: Ints, time: Ints) -> Ints:
        """The latest end of a span that has begun by then, or NEVER. The moments are in any order."""
        everywhere = np.searchsorted(self._everywhere.starts.time, time, side="right") - 1
        ends: Ints = np.append(self._everywhere.ends, NEVER)[everywhere]
        for earlier in self._earlier.T:
            ends = np.maximum(ends, earlier.take(entity, mode="clip") if len(earlier) else NEVER)
        if own := self._own_spans:
            order, moments = _ordered(entity, time)
            ends[order] = np.max([ends[order], *(spans.last_end(moments) for spans in own)], axis=0)
        return ends

    def cover(self, entity: Ints, time: Ints) -> Bools:
        return time <= self.last_end(entity, time)

    def first_from(self, entity: Ints, time: Ints) -> Ints:
        """The first time from then on that is known to be suspended, or FOREVER."""
        everywhere = self._everywhere.starts.time
        starts = np.append(everywhere, FOREVER)[np.searchsorted(everywhere, time)]
        if own := self._own_spans:
            order, moments = _ordered(entity, time)
            starts[order] = np.min([starts[order], *(spans.starts.first_from(moments) for spans in own)], axis=0)
        return np.where(self.cover(entity, time), time, starts)

    def starts_due(self, entity: Ints, time: Ints, clock: Clock) -> Ints:
        """Given a step's matches, the (time, entity) of each start that the clock has reached and may end an alert."""
        parts = [np.column_stack((spans.starts.time, spans.starts.entity)) for spans in self._unreported]
        self._unreported = []
        if self.next_due <= clock.now:
            due = np.flatnonzero(self._next_start <= clock.now)
            due = due[self._next_start[due] <= clock.of(due)]
            parts.append(np.column_stack((self._next_start[due], due)))
            self._next_start[due] = FOREVER
            self.next_due = int(self._next_start.min(initial=FOREVER))
        starts = self.first_from(entity, time)
        is_due = starts <= clock.of(entity)
        self._expect(entity[~is_due], starts[~is_due])
        return np.unique(np.concatenate([*parts, np.column_stack((starts, entity))[is_due]]), axis=0)

    def watch(self, entity: Ints, opened: Ints, decided: Ints) -> None:
        """Alerts are open from before. If a new model suspends one in the past, it ends at the `decided` time."""
        self._make_room(len(decided))
        self._expect(entity, np.maximum(self.first_from(entity, opened), decided[entity]))

    def matter_after(self, entities: Ints, time: Ints) -> Bools:
        """Whether a span that an event started on each entity ends later than that."""
        self._make_room(int(entities.max(initial=-1)) + 1)
        matter: Bools = self._ends()[entities].max(axis=1, initial=NEVER) > time
        return matter

    def forget(self, entities: Ints) -> None:
        self._earlier, self._latest = self._ends(), []
        self._earlier[entities], self._next_start[entities] = NEVER, FOREVER

    def state(self) -> State:
        return {"rules": self._meanings(), "ends": self._ends()}

    def restore(self, state: State) -> None:
        places = places_in(self._meanings(), state["rules"])
        self.lacking = places < 0
        self._make_room(len(state["ends"]))
        self._earlier[: len(state["ends"]), ~self.lacking] = state["ends"][:, places[~self.lacking]]

    def adopt(self, other: "Suspensions", entities: Ints) -> None:
        """`entities` turns the other's codes into these."""
        self._make_room(int(entities.max(initial=-1)) + 1)
        self._earlier, self._latest, theirs = self._ends(), [], other._ends()
        known = np.flatnonzero(entities[: len(theirs)] >= 0)
        self._earlier[np.ix_(entities[known], self.lacking)] = theirs[np.ix_(known, self.lacking)]
        self.lacking[:] = False

    @property
    def _own_spans(self) -> list[_Spans]:
        return [spans for spans in (self._named, *self._latest) if len(spans.ends)]

    def _meanings(self) -> list[str]:
        return [
            json.dumps([rule.to_plain(), *(sorted(self._model.members(name)) for name in (*rule.source, *rule.until))])
            for rule in self._rules
        ]

    def _make_room(self, entities: int) -> None:
        self._earlier = grown(self._earlier, entities, NEVER)
        self._next_start = grown(self._next_start, entities, FOREVER)
        if self._names and not np.array_equal(codes := self._codes_of(self._names), self._codes):
            names, starts, ends = self._named_rows
            is_known = codes[names] >= 0
            self._codes, self._named = codes, _Spans(codes[names][is_known], starts[is_known], ends[is_known])

    def _expect(self, entity: Ints, starts: Ints) -> None:
        np.minimum.at(self._next_start, entity, starts)
        self.next_due = int(starts.min(initial=self.next_due))

    def _fold(self, ends: Ints) -> Ints:
        for place, spans in enumerate(self._latest):
            np.maximum.at(ends[:, place], spans.starts.entity, spans.ends)
        return ends

    def _ends(self) -> Ints:
        return self._fold(self._earlier.copy())


def _ordered(entity: Ints, time: Ints) -> tuple[Ints | slice, Moments]:
    steps = np.diff(entity)
    is_ordered = ((steps > 0) | ((steps == 0) & (np.diff(time) >= 0))).all()
    order = slice(None) if is_ordered else np.lexsort((time, entity))
    return order, Moments(np.ascontiguousarray(entity[order]), np.ascontiguousarray(time[order]))
