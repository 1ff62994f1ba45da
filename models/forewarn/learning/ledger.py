"""Recent alerts and onsets, so that a failure that is logged late, or struck out, can correct the scorecards.

Invariants:
- The cards hold what the engine decided, plus each account's `correction`.
- A correction is the score of an account's alerts against all that is now known, less that against the engine's onsets.
  So it does not depend on the order in which entries come and go.
- Nothing before `_floor` is corrected any more, and at most `_MOST_KEPT` alerts and events are kept for long.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from forewarn.arrays import State, places_in
from forewarn.durations import DAY, FOREVER, NEVER, SECOND
from forewarn.learning.scorecards import NOTICES_KEPT, Scorecards
from forewarn.observations.batch import Batch
from forewarn.observations.times import parse_time
from forewarn.patterns.lines import Line, Outcome
from forewarn.patterns.model import Model, Target
from forewarn.patterns.suspensions import Suspensions
from forewarn.patterns.whole_log import is_any_of

_KEPT_FOR = 30 * DAY
_MOST_KEPT = 50_000
_SWEEPS_IN_A_SPAN = 16

_COUNTS = "hits", "false_alarms", "misses"


class _Alert(NamedTuple):
    """`end` is the last time at which an onset would confirm it."""

    pattern: str
    end: int
    status: str


class _Result(NamedTuple):
    """`kind` is one of `_COUNTS`. A miss has no pattern, only a hit has a notice, and a shadow's is its own."""

    time: int
    kind: str
    pattern: str = ""
    notice: int = 0
    is_shadow: bool = False


@dataclass
class _Account:
    """Of one target on one entity. `events` counts the target's events by time.

    `alerts` are by opening time and the name of the shadow pattern, which is empty for the target's own.
    """

    alerts: dict[tuple[int, str], _Alert] = field(default_factory=dict)
    onsets: set[int] = field(default_factory=set)
    events: Counter[int] = field(default_factory=Counter)
    is_amended: bool = False
    correction: Counter[_Result] = field(default_factory=Counter)
    suspended: set[int] = field(default_factory=set)

    def results(self, onsets: Collection[int], lead: int) -> Iterator[_Result]:
        yield from self._results_of("", onsets, lead)
        for shadow in sorted({shadow for _, shadow in self.alerts if shadow}):
            own = self._results_of(shadow, onsets, lead)
            yield from (result._replace(is_shadow=True) for result in own if result.pattern)

    def _results_of(self, shadow: str, onsets: Collection[int], lead: int) -> Iterator[_Result]:
        left = sorted(onsets, reverse=True)
        for (opened, _), (pattern, end, status) in sorted(each for each in self.alerts.items() if each[0][1] == shadow):
            while left and left[-1] < opened:
                yield _Result(left.pop(), "misses")
            if not left or left[-1] > end:
                yield from [_Result(end, "false_alarms", pattern)] * (status in ("confirmed", "expired"))
            elif (onset := left.pop()) - opened >= lead:
                yield _Result(onset, "hits", pattern, onset - opened)
            else:
                yield from (_Result(onset, "false_alarms", pattern), _Result(onset, "misses"))
        yield from (_Result(onset, "misses") for onset in left)

    def true_onsets(self, quiet: int, start: int, now: int) -> list[int]:
        if not self.is_amended:
            return list(self.onsets)
        times = sorted(time for time, count in self.events.items() if count > 0 and time <= now)
        times = [time for time in times if time not in self.suspended]
        return [time for before, time in pairwise([NEVER, *times]) if time - before >= quiet and time >= start]

    def times(self) -> list[int]:
        return [*(alert.end for alert in self.alerts.values()), *self.events]

    def forget_before(self, floor: int, quiet: int) -> None:
        self.alerts = {key: alert for key, alert in self.alerts.items() if alert.end >= floor}
        self.onsets = {time for time in self.onsets if time >= floor - quiet}
        self.events = Counter({time: count for time, count in self.events.items() if time >= floor - quiet})


class Ledger:
    """It keeps accounts for every target if there is a logbook, and otherwise for those with `logged_within`.

    `withdrawn` is all that has been taken off the cards, by ("target" or "pattern", name, count).
    """

    def __init__(self, cards: Scorecards, has_logbook: bool, start: int = NEVER) -> None:
        self.withdrawn = Counter[tuple[str, str, str]]()
        self._cards, self._has_logbook = cards, has_logbook
        self._accounts: dict[tuple[str, str], _Account] = {}
        self._changed: set[tuple[str, str]] = set()
        # By entity, the events that start or end suspended time: the engine remembers only the latest span.
        self._marks: dict[str, list[tuple[int, str]]] = {}
        # Before the ledger's start or the stream's, nothing was being watched, so no failure was missed.
        self._start = self._floor = self._now = start
        self._first_observation = FOREVER if start == NEVER else start
        self._settled: dict[str, int] = {}
        self._swept, self._added = NEVER, 0

    @property
    def _watched_from(self) -> int:
        return max(self._start, self._first_observation)

    def note_events(self, batch: Batch, model: Model) -> None:
        """From the stream, and in time. Even one that is no onset keeps an entry soon after it from being one."""
        self._first_observation = int(batch.time.min(initial=self._first_observation))
        for key, time in self._events_in(batch, model):
            self._account(key).events[time] += 1
        if model.suspend and len(batch) and self._targets(model):
            names = [name for rule in model.suspend for name in (*rule.source, *rule.until)]
            marks = batch[is_any_of(batch, model.events_like(names, batch.events))]
            for time, entity, event in zip(marks.time.tolist(), marks.entity, marks.event, strict=True):
                self._marks.setdefault(marks.entities[entity], []).append((time, marks.events[event]))

    def amend(self, entries: Batch, model: Model, by: int) -> None:
        """Entries of a logbook that have come (`by` 1), whether or not the engine took them, or have gone (-1)."""
        for key, time in self._events_in(entries, model):
            account = self._account(key)
            if time >= self._floor and account.events[time] + by >= 0:
                account.events[time] += by
                account.is_amended = True

    def take(self, outcome: Outcome, lines: list[Line], model: Model, now: int) -> None:
        """After the cards have taken the same."""
        self._now = now
        if not (targets := self._targets(model)):
            self._accounts, self._marks = {}, {}
            self._start = self._floor = now
            return
        ends = outcome.ends() if lines else {}
        for line in lines:
            if line["target"] in targets:
                self._note_line(line, ends.get(line["id"], FOREVER))
        for target, entity, time in outcome.onsets():
            if target in targets:
                account = self._account((target, entity))
                account.onsets.add(time)
                # One that a signal made was in no batch.
                account.events.setdefault(time, 1)
                account.is_amended |= time < self._watched_from
        changed, self._changed = self._changed, set()
        for key in sorted(changed):
            if key[0] in targets and key in self._accounts and (account := self._accounts[key]).is_amended:
                account.suspended = self._suspended_among([*account.events], key[1], model)
                self._correct(account, targets[key[0]])
                self._changed.update([key] * (max(account.events, default=NEVER) > now))
        span = min(target.logged_within or _KEPT_FOR for target in targets.values())
        if now - self._swept > span // _SWEEPS_IN_A_SPAN or self._added > _MOST_KEPT // 10:
            self._sweep(targets)

    def figures(self, model: Model) -> dict[str, list[dict[str, Any]]]:
        """The cards', each with how much of it is `provisional`."""
        figures, counts, targets = self._cards.figures(model), Counter[tuple[str, str, str]](), self._targets(model)
        for (name, _), account in self._accounts.items():
            if (target := targets.get(name)) and target.logged_within:
                for result in self._results(account, target):
                    if result.time > self._now - target.logged_within:
                        counts["target", name, result.kind] += not result.is_shadow
                        counts["pattern", result.pattern, result.kind] += 1
        for kind, own in (("target", _COUNTS), ("pattern", _COUNTS[:2])):
            for card in figures[f"{kind}s"]:
                card["provisional"] = {count: counts[kind, card[kind], count] for count in own}
        return figures

    def state(self) -> State:
        accounts = [
            [
                *key,
                [*own.alerts.items()],
                [*own.onsets],
                [*own.events.items()],
                own.is_amended,
                [*own.correction.items()],
            ]
            for key, own in self._accounts.items()
        ]
        times: State = {
            "start": self._start,
            "floor": self._floor,
            "now": self._now,
            "settled": [*self._settled.items()],
        }
        times["marks"] = [(entity, [*marks]) for entity, marks in self._marks.items()]
        return times | {"first": self._first_observation, "accounts": accounts, "withdrawn": [*self.withdrawn.items()]}

    def restore(self, state: State) -> None:
        self._start, self._floor, self._now = state["start"], state["floor"], state["now"]
        self._first_observation, self._settled = state["first"], dict(state["settled"])
        self.withdrawn = Counter({(kind, name, count): taken for (kind, name, count), taken in state["withdrawn"]})
        self._marks = {entity: [(time, name) for time, name in marks] for entity, marks in state["marks"]}
        for target, entity, alerts, onsets, events, is_amended, correction in state["accounts"]:
            self._accounts[target, entity] = _Account(
                {(opened, shadow): _Alert(*alert) for (opened, shadow), alert in alerts},
                set(onsets),
                Counter(dict(events)),
                is_amended,
                Counter({_Result(*result): count for result, count in correction}),
            )
        self._changed = set(self._accounts)

    def _targets(self, model: Model) -> dict[str, Target]:
        return {name: each for name, each in model.all_targets.items() if self._has_logbook or each.logged_within}

    def _account(self, key: tuple[str, str]) -> _Account:
        self._changed.add(key)
        self._added += 1
        return self._accounts.setdefault(key, _Account())

    def _events_in(self, batch: Batch, model: Model) -> Iterator[tuple[tuple[str, str], int]]:
        for target in self._targets(model) if len(batch) else ():
            if members := {*model.events_of(target, batch.events)}:
                rows = np.array([*(name in members for name in batch.events), False])[batch.event]
                for entity, time in zip(batch.entity[rows].tolist(), batch.time[rows].tolist(), strict=True):
                    yield (target, batch.entities[entity]), time

    def _note_line(self, line: Line, end: int) -> None:
        alerts = self._account((line["target"], line["entity"])).alerts
        key = parse_time(line["opened"]), "" if line.get("notify", True) else line["pattern"]
        if line["status"] != "firing":
            # Should its onset be struck out, a confirmed alert has its whole window again.
            whole = alerts[key].end if line["status"] == "confirmed" and key in alerts else FOREVER
            end = whole if whole < FOREVER else parse_time(line["time"])
        alerts[key] = _Alert(line["pattern"], end, line["status"])

    def _suspended_among(self, times: list[int], entity: str, model: Model) -> set[int]:
        if not model.suspend:
            return set()
        marks = sorted(self._marks.get(entity, ()))
        at, names = np.array([time for time, _ in marks], np.int64), [name for _, name in marks]
        events, asked = sorted({*names}), np.array(times, np.int64)
        spans = Suspensions.of(Batch(at, np.zeros_like(at), places_in(names, events), [entity], events), model)
        return set(asked[spans.cover(np.zeros_like(asked), asked)].tolist()) if spans else set()

    def _results(self, account: _Account, target: Target) -> Iterator[_Result]:
        return account.results(account.true_onsets(target.quiet, self._watched_from, self._now), target.lead)

    def _correction(self, account: _Account, target: Target) -> Counter[_Result]:
        correction = Counter(self._results(account, target))
        correction.subtract(account.results(account.onsets, target.lead))
        return Counter({result: count for result, count in correction.items() if count})

    def _correct(self, account: _Account, target: Target) -> None:
        before, account.correction = account.correction, self._correction(account, target)
        change = account.correction.copy()
        change.subtract(before)
        for result, by in change.items():
            cards = {} if result.is_shadow else {("target", target.event): self._cards.targets[target.event]}
            cards |= {("pattern", result.pattern): self._cards.patterns[result.pattern]} if result.pattern else {}
            for (kind, name), card in cards.items() if by else ():
                setattr(card, result.kind, getattr(card, result.kind) + by)
                self.withdrawn[kind, name, result.kind] += max(-by, 0)
                if result.kind == "hits" and by > 0:
                    card.notices[:] = [*card.notices, result.notice / SECOND][-NOTICES_KEPT:]
                elif result.kind == "hits" and result.notice / SECOND in card.notices:
                    card.notices.remove(result.notice / SECOND)

    def _sweep(self, targets: dict[str, Target]) -> None:
        self._swept, self._added = self._now, 0
        self._accounts = {key: account for key, account in self._accounts.items() if key[0] in targets}
        kept_for = max(_KEPT_FOR, *(2 * (target.logged_within or 0) for target in targets.values()))
        times = sorted(time for account in self._accounts.values() for time in account.times())
        crowded = min(times[-_MOST_KEPT], self._now) if len(times) > _MOST_KEPT else NEVER
        self._floor = max(self._floor, self._now - kept_for, crowded)
        oldest = self._floor - _KEPT_FOR
        recent = ((entity, [mark for mark in marks if mark[0] >= oldest]) for entity, marks in self._marks.items())
        self._marks = {entity: marks for entity, marks in recent if marks}
        for target in targets.values():
            if target.logged_within:
                self._settle(target, max(self._now - target.logged_within, self._floor))
        for key, account in list(self._accounts.items()):
            account.forget_before(self._floor, targets[key[0]].quiet)
            if not account.times():
                del self._accounts[key]
            elif account.is_amended:
                # What was corrected before the floor stays so.
                account.correction = self._correction(account, targets[key[0]])

    def _settle(self, target: Target, until: int) -> None:
        """Tell the detector of drift about the outcomes that are no longer provisional."""
        since = self._settled.get(target.event, NEVER)
        self._settled[target.event] = max(since, until)
        accounts = (account for (name, _), account in self._accounts.items() if name == target.event)
        results = (result for account in accounts for result in self._results(account, target))
        for result in sorted(result for result in results if since < result.time <= until and not result.is_shadow):
            if result.pattern:
                self._cards.outcomes.add(f"the precision of {result.pattern}", result.kind == "hits")
            if result.kind != "false_alarms":
                self._cards.outcomes.add(f"the recall of {target.event}", result.kind == "hits")
