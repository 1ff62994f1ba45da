"""The life of alerts: a match opens one, and an onset, an averting or `until` event, a run's end or time ends it.

Invariants:
- One alert is open for each (entity, subject). The subject is the predicted event, or else the pattern.
- A pattern in shadow mode is a subject of its own. Whatever ends its target's alert ends its alert too.
- Every open alert with an end has a timer at or before that end.
- Within an instant the order is matches, onsets, averting events, expiries, which is the order of rules in the plan.
"""

import json
from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np

from forewarn.agenda import Agenda, Clock
from forewarn.arrays import Bools, Ints, State, ranges, renumbered, widened
from forewarn.durations import FOREVER
from forewarn.hashtable import EMPTY, KEY, build_table, locate
from forewarn.jit import kernel
from forewarn.observations.rows import ENTITY, TIME
from forewarn.patterns.language import DEFAULT_HOLD, Pattern
from forewarn.patterns.plan import RULE, Lists, Plan

STATUSES = ("firing", "confirmed", "expired", "averted")
FIRING: Final = 0
CONFIRMED: Final = 1
EXPIRED: Final = 2
AVERTED: Final = 3

# Columns of an alert. A change of status is a copy of that row, with a time in place of the key.
STATUS: Final = 2
OPENED: Final = 3
END: Final = 4
MATCHES: Final = 5
_LAST_MATCH: Final = 6
FLAGS: Final = 7
OPENING: Final = 8  # The opening match's rule and evidence, then the latest match's.

# Bits of an alert's flags.
_ENDS_WITH_RUN: Final = 1
UNDER_WAY: Final = 2  # Its target had already begun when it opened.

# Columns of what a rule does to its subject's alert.
_BECOMES: Final = 0
_SUBJECT: Final = 1
_LASTS: Final = 2
_EXTENDS: Final = 3
_OF_A_RUN: Final = 4  # It opens an alert that ends with its run, or ends only such an alert.

# Columns of a timer, after its time and entity.
_TIMED_SUBJECT: Final = 2
_TIMED_OPENING: Final = 3


class Label(NamedTuple):
    """What an alert says of the pattern behind it. It is saved with the alert, which may outlive the pattern."""

    pattern: str
    steps: tuple[str, ...]
    target: str | None
    soonest: int
    lead: int
    probability: float | None = None
    right: tuple[int, int] | None = None  # So many times, of so many.
    latest: int | None = None
    notify: bool = True

    @property
    def subject(self) -> tuple[str, str]:
        if not self.notify:
            return "shadow", json.dumps([self.pattern, self.target])
        return ("pattern", self.pattern) if self.target is None else ("target", self.target)


class _Book(NamedTuple):
    table: Ints
    usage: Ints  # rows of the table in use, changes written
    changes: Ints


class Alerts:
    def __init__(self, plan: Plan) -> None:
        self.labels = [_label(plan, pattern) for pattern in plan.patterns]
        self._subjects: dict[tuple[str, str], int] = {}
        effects = [
            (
                FIRING,
                self._subject(label.subject),
                _lasts(plan, pattern),
                label.target is None,
                plan.model.predicts_its_end(pattern),
            )
            for label, pattern in zip(self.labels, plan.patterns, strict=True)
        ]
        effects += [(CONFIRMED, self._subject(("target", target.event)), 0, False, False) for target in plan.targets]
        ends = [self._subject(("target", event)) for event in plan.model.predicted_ends]
        effects += [(CONFIRMED, subject, 0, False, True) for subject in ends]
        effects += [(AVERTED, self._subject(("target", event)), 0, False, False) for event, _ in plan.averting]
        effects += [(EXPIRED, self._subject(_label(plan, each).subject), 0, False, False) for each in plan.cleared]
        effects += [(EXPIRED, subject, 0, False, True) for subject in ends]
        self._own_effects = np.array(effects, np.int64).reshape(-1, 5)
        self._lay_out_effects()
        self._timers = Agenda(4)
        self._use(np.empty((0, OPENING + 2 * (plan.match_width - RULE)), np.int64))

    @property
    def next_due(self) -> int:
        return self._timers.next_due

    def advance(self, matches: Ints, clock: Clock, suspended: Ints | None = None) -> Ints:
        """Take matches by time and rule. Return the changes of status up to the clock, each alert's in order.

        At each (time, entity) in `suspended`, every alert of that entity ends: as averted, if it has a score to spoil.
        """
        if suspended is not None and len(suspended):
            endings = widened(suspended, matches.shape[1])
            endings[:, RULE] = len(self._own_effects)
            matches = np.concatenate([matches, endings])
            matches = self._spread(matches[np.argsort(matches[:, TIME], kind="stable")])
        elif self._has_shadows:
            matches = self._spread(matches)
        parts, done = [np.empty((0, self._table.shape[1]), np.int64)], 0
        while done < len(matches):
            if 2 * (self._usage[0] + 1) > len(self._table):
                self._use(self._open())
            book = self._book(2 * min(len(matches), 1 << 15))
            done = _apply(book, self._effects, matches, done)
            parts.append(book.changes[: book.usage[1]].copy())
        for changes in parts[1:]:
            self._set_timers(changes[changes[:, STATUS] == FIRING])
        if len(timers := self._timers.take_due(clock)):
            book, reached = self._book(len(timers)), clock.of(timers[:, ENTITY])
            _expire(book, timers, reached)
            self._timers.add(timers[(timers[:, TIME] > reached) & (timers[:, TIME] < FOREVER)])
            parts.append(book.changes[: book.usage[1]])
        return np.concatenate(parts)

    def flag_under_way(self, changes: Ints, is_under_way: Callable[[Ints], Bools]) -> None:
        """Flag the openings among `changes`, and their alerts. `is_under_way` takes rows (time, entity, rule)."""
        if len(opened := np.flatnonzero(changes[:, STATUS] == FIRING)):
            flagged = opened[is_under_way(changes[opened[:, None], [TIME, ENTITY, OPENING]])]
            changes[flagged, FLAGS] |= UNDER_WAY
            _copy_flags(self._table, self._effects, changes[flagged])

    def openings(self) -> Ints:
        """The change of status that opened each alert that is still firing."""
        alerts = self._open()
        alerts[:, TIME] = alerts[:, OPENED]
        return alerts

    def has_open_alert(self, entities: Ints) -> Bools:
        return np.isin(entities, self._open()[:, ENTITY])

    def state(self) -> State:
        alerts = self._open()
        rule_columns = [OPENING, latest_column(alerts)]
        rules, alerts[:, rule_columns] = renumbered(alerts[:, rule_columns])
        return {"open": alerts, "labels": [self.labels[rule]._asdict() for rule in rules]}

    def restore(self, state: State, now: int) -> None:
        """Alerts keep their end. One that only a removed `until` could have ended expires at once."""
        saved = [Label(**label | {"steps": tuple(label["steps"])}) for label in state["labels"]]
        alerts, latest = state["open"], latest_column(state["open"])
        width = max(latest, latest_column(self._table)) - OPENING
        alerts = np.hstack(
            [alerts[:, :OPENING], widened(alerts[:, OPENING:latest], width), widened(alerts[:, latest:], width)]
        )
        subjects = np.array([self._subject(label.subject) for label in saved], np.int64)[alerts[:, OPENING]]
        alerts[:, KEY] = alerts[:, ENTITY] << 32 | subjects
        alerts[:, [OPENING, OPENING + width]] += len(self.labels)
        self.labels += saved
        self._lay_out_effects()
        can_be_cleared = np.isin(subjects, self._cleared)
        alerts[(alerts[:, END] == FOREVER) & ~can_be_cleared, END] = now + 1
        self._use(alerts)
        self._set_timers(alerts)

    def _lay_out_effects(self) -> None:
        """A rule's own effect has the rule's number. Effects on shadow alerts come next, then a suspension's."""
        effects = self._own_effects.tolist()
        shadows: dict[int, set[int]] = {}
        for label in self.labels:
            if label.target and not label.notify:
                shadows.setdefault(self._subject(("target", label.target)), set()).add(self._subject(label.subject))
        by_rule = [[rule] for rule in range(len(effects))]
        for own, (becomes, subject, *rest) in zip(by_rule, self._own_effects.tolist(), strict=True):
            for shadow in sorted(shadows.get(subject, ())) if becomes != FIRING else ():
                own.append(len(effects))
                effects.append([becomes, shadow, *rest])
        self._cleared = [subject for becomes, subject, *_ in effects if becomes == EXPIRED]
        endings = {self._subject(label.subject): AVERTED if label.target else EXPIRED for label in self.labels}
        by_rule.append(list(range(len(effects), len(effects) + len(endings))))
        effects += [[becomes, subject, 0, False, False] for subject, becomes in endings.items()]
        self._effects, self._has_shadows = np.array(effects, np.int64).reshape(-1, 5), bool(shadows)
        self._effects_of = Lists.of(by_rule)

    def _spread(self, matches: Ints) -> Ints:
        """A row for each effect of each match, with the effect in place of the rule."""
        starts, effects = self._effects_of
        sizes = np.diff(starts)[matches[:, RULE]]
        spread = matches.repeat(sizes, axis=0)
        spread[:, RULE] = effects[ranges(starts[matches[:, RULE]], sizes)]
        return spread

    def _open(self) -> Ints:
        return self._table.compress((self._table[:, KEY] != EMPTY) & (self._table[:, STATUS] == FIRING), axis=0)

    def _subject(self, subject: tuple[str, str]) -> int:
        return self._subjects.setdefault(subject, len(self._subjects))

    def _use(self, alerts: Ints) -> None:
        self._table = build_table(alerts, len(alerts) + 512)
        self._usage = np.array([len(alerts), 0])

    def _book(self, room: int) -> _Book:
        self._usage[1] = 0
        return _Book(self._table, self._usage, np.empty((room, self._table.shape[1]), np.int64))

    def _set_timers(self, alerts: Ints) -> None:
        alerts = alerts[alerts[:, END] < FOREVER]
        rules, rule_of = renumbered(alerts[:, OPENING])
        subjects = np.array([self._subjects[self.labels[rule].subject] for rule in rules.tolist()], np.int64)
        self._timers.add(np.stack([alerts[:, END], alerts[:, ENTITY], subjects[rule_of], alerts[:, OPENED]], axis=1))


def latest_column(alerts: Ints) -> int:
    """Where the latest match's rule and evidence start."""
    return int(OPENING + alerts.shape[1]) // 2


def _label(plan: Plan, pattern: Pattern) -> Label:
    if pattern.predicts and (after := plan.model.expected_after(pattern)):
        target = plan.model.all_targets[pattern.predicts.event]
        label = Label(pattern.name, tuple(pattern.steps), target.event, after[0], target.lead, notify=pattern.notify)
        if not (record := pattern.record):
            return label
        label = label._replace(probability=record.probability, right=(record.hits, record.hits + record.false_alarms))
        soonest, _, latest = (min(max(each, after[0]), after[1]) for each in record.notice or (0, 0, FOREVER))
        return label._replace(soonest=soonest, latest=latest if latest < FOREVER else None)
    return Label(pattern.name, tuple(pattern.steps), None, 0, 0, notify=pattern.notify)


def _lasts(plan: Plan, pattern: Pattern) -> int:
    if after := plan.model.expected_after(pattern):
        return after[1]
    if pattern.hold is not None:
        return pattern.hold
    return FOREVER if pattern.until else DEFAULT_HOLD


@kernel
def _apply(book: _Book, effects: Ints, matches: Ints, start: int) -> int:
    """Return the first match for which there was no room."""
    table, latest = book.table, (OPENING + book.table.shape[1]) // 2
    for match in range(start, len(matches)):
        if 2 * (book.usage[0] + 1) > len(table) or book.usage[1] + 2 > len(book.changes):
            return match
        time, entity, rule = matches[match, TIME], matches[match, ENTITY], matches[match, RULE]
        key = entity << 32 | effects[rule, _SUBJECT]
        alert = locate(table, key)
        is_open = table[alert, KEY] == key and table[alert, STATUS] == FIRING
        if is_open and table[alert, END] < time:
            _change(book, alert, EXPIRED, table[alert, END])
            is_open = False
        if effects[rule, _BECOMES] != FIRING:
            if is_open and table[alert, FLAGS] & _ENDS_WITH_RUN >= effects[rule, _OF_A_RUN]:
                _change(book, alert, effects[rule, _BECOMES], time)
            continue
        if not is_open or effects[rule, _EXTENDS]:
            table[alert, END] = FOREVER if effects[rule, _LASTS] == FOREVER else time + effects[rule, _LASTS]
        if not is_open or time > table[alert, _LAST_MATCH]:
            table[alert, _LAST_MATCH] = time
            for column in range(matches.shape[1] - RULE):
                table[alert, latest + column] = matches[match, RULE + column]
        if is_open:
            table[alert, MATCHES] += 1
            continue
        book.usage[0] += table[alert, KEY] == EMPTY
        table[alert, KEY], table[alert, ENTITY], table[alert, OPENED], table[alert, MATCHES] = key, entity, time, 1
        table[alert, FLAGS] = _ENDS_WITH_RUN * effects[rule, _OF_A_RUN]
        for column in range(latest - OPENING):
            table[alert, OPENING + column] = table[alert, latest + column]
        _change(book, alert, FIRING, time)
    return len(matches)


@kernel
def _expire(book: _Book, timers: Ints, reached: Ints) -> None:
    """Each timer whose alert has been held longer moves to its new end."""
    table = book.table
    for timer in range(len(timers)):
        key = timers[timer, ENTITY] << 32 | timers[timer, _TIMED_SUBJECT]
        alert = locate(table, key)
        if (
            table[alert, KEY] == key
            and table[alert, STATUS] == FIRING
            and table[alert, OPENED] == timers[timer, _TIMED_OPENING]
        ):
            timers[timer, TIME] = table[alert, END]
            if table[alert, END] <= reached[timer]:
                _change(book, alert, EXPIRED, table[alert, END])


@kernel
def _copy_flags(table: Ints, effects: Ints, openings: Ints) -> None:
    for opening in range(len(openings)):
        key = openings[opening, ENTITY] << 32 | effects[openings[opening, OPENING], _SUBJECT]
        alert = locate(table, key)
        if table[alert, KEY] == key and table[alert, OPENED] == openings[opening, OPENED]:
            table[alert, FLAGS] = openings[opening, FLAGS]


@kernel
def _change(book: _Book, alert: int, status: int, time: int) -> None:
    book.table[alert, STATUS] = status
    for column in range(book.table.shape[1]):
        book.changes[book.usage[1], column] = book.table[alert, column]
    book.changes[book.usage[1], TIME] = time
    book.usage[1] += 1
