"""The starts and ends of alerts, from the samples of ALERTS.

An alert has a sample for each evaluation at which it fires, and a stale marker at the first at which it does not. A
restart or a missed evaluation leaves a gap with no marker, which is an end only if Prometheus ran for long in it.

Invariant: whether something is a start or an end depends only on the day around it, which is always read. So any two
spans agree on the time that they share.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from forewarn.arrays import Ints
from forewarn.durations import DAY, MINUTE
from forewarn.observations.alertmanager import Status, event_name, is_own
from forewarn.observations.batch import Batch
from forewarnd.prometheus.client import MILLISECOND, Client, Labels, Span
from forewarnd.prometheus.entities import EntityRule
from forewarnd.prometheus.progress import Progress, reporter
from forewarnd.prometheus.uptime import Uptime

_FIRING = 'ALERTS{alertstate="firing"}'
# No query returns a marker, but only a marker hides a sample that is less than five minutes old.
_MARKED = f"last_over_time({_FIRING}[270s]) unless {_FIRING}"

_LONGEST_OUTAGE = DAY
# After a restart, an alert that was firing can be pending again for ten minutes.
_GRACE = 15 * MINUTE
_USUAL_INTERVAL = MINUTE
_FINEST_STEP = 100 * MILLISECOND
# Enough that one missed evaluation does not pass for the interval.
_TAIL = 4


@dataclass
class _Stretch:
    """Samples with no marker or long gap between them. `tail` has the times of the last few."""

    first: int
    tail: list[int]
    is_marked: bool = False


class _Trace:
    """What one series has shown so far."""

    def __init__(self, rule_interval: int) -> None:
        self._rule_interval, self._grace = rule_interval, max(_GRACE, 3 * rule_interval)
        self.stretches: list[_Stretch] = []

    def extend(self, times: Ints, marked: Ints) -> None:
        """With the next piece: its samples, and times at which a marker was the latest thing in the series."""
        if self.stretches and not self.stretches[-1].is_marked:
            latest = self.stretches.pop()
            first, times = latest.first, np.concatenate([np.array(latest.tail), times])
        elif len(times):
            first = int(times[0])
        else:
            return
        is_marked = np.diff(np.searchsorted(marked, times), append=len(marked)) > 0
        cuts = np.flatnonzero(is_marked[:-1] | (np.diff(times) > self._grace)) + 1
        for start, end in pairwise([0, *cuts.tolist(), len(times)]):
            tail = times[start:end][-_TAIL:].tolist()
            self.stretches.append(_Stretch(int(times[start]) if start else first, tail, bool(is_marked[end - 1])))

    def changes(self, span: Span, uptime: Uptime) -> Iterator[tuple[int, Status]]:
        goes_on = False
        for stretch, following in zip(self.stretches, [*self.stretches[1:], None], strict=False):
            last = stretch.tail[-1]
            interval = min((b - a for a, b in pairwise(stretch.tail)), default=self._rule_interval)
            # Unless the evaluation before it took place, it may have been firing already.
            before = stretch.first - 3 * interval // 2
            if not goes_on and span.start < stretch.first <= span.end and uptime.ran_just_before(before):
                yield stretch.first, "firing"
            silence = following.first - last if following else _LONGEST_OUTAGE + 1
            has_ended = stretch.is_marked or uptime.between(last, last + min(silence, _LONGEST_OUTAGE)) > self._grace
            goes_on = not has_ended and silence <= _LONGEST_OUTAGE
            # At the first evaluation that found it not firing, which is what Alertmanager is told.
            end = last + min(interval, silence // (2 * MILLISECOND) * MILLISECOND)
            if has_ended and span.start < end <= span.end:
                yield end, "resolved"


def read_alerts(client: Client, span: Span, now: int, rule: EntityRule, progress: Progress) -> Batch:
    around = Span(span.start - _LONGEST_OUTAGE, min(span.end + _LONGEST_OUTAGE, now))
    traces = _read_traces(client, around, reporter(progress, "Alerts", around))
    if not traces:
        return Batch.concatenate([])
    stretches = [stretch for trace in traces.values() for stretch in trace.stretches]
    seen = Span(min(each.first for each in stretches), max(each.tail[-1] for each in stretches))
    uptime = Uptime(client, around, seen, reporter(progress, "Restarts", around))
    rows = sorted(
        (time, rule.entity_of(labels), event_name(labels["alertname"], status))
        for labels, trace in ((dict(key), trace) for key, trace in traces.items())
        for time, status in trace.changes(span, uptime)
    )
    entities: dict[str, int] = {}
    events: dict[str, int] = {}
    coded = [
        (time, entities.setdefault(who, len(entities)), events.setdefault(what, len(events)))
        for time, who, what in rows
    ]
    times, entity, event = np.array(coded, np.int64).reshape(-1, 3).T
    return Batch(times, entity, event, list(entities), list(events))


def _read_traces(client: Client, span: Span, report: Callable[[int], None]) -> dict[Labels, _Trace]:
    rules = [(rule, group) for group in client.rule_groups() for rule in group.rules if rule.type == "alerting"]
    intervals = {rule.name: round(group.interval * 1000) * MILLISECOND for rule, group in rules}
    # ALERTS has no annotations.
    annotations = {rule.name: rule.annotations or {} for rule, _ in rules}
    traces: dict[Labels, _Trace] = {}
    # A marker stands for at least one interval, so it cannot fall between steps that are no longer.
    step, latest, none = min(filter(None, [_USUAL_INTERVAL, *intervals.values()])), span.start, np.empty(0, np.int64)
    for piece, found in client.samples(_FIRING, span):
        fired = {}
        for series in found:
            labels = dict(series.labels)
            if (name := labels.get("alertname")) and not is_own(labels, annotations.get(name, {})):
                traces.setdefault(series.labels, _Trace(intervals.get(name) or _USUAL_INTERVAL))
                fired[series.labels] = series.times
                step, latest = int(np.diff(series.times).min(initial=step)), max(latest, int(series.times[-1]))
        recent = Span(piece.start, min(piece.end, latest + _GRACE))
        marked = _read_markers(client, recent, max(step, _FINEST_STEP)) if traces else {}
        for key in (fired.keys() | marked.keys()) & traces.keys():
            traces[key].extend(fired.get(key, none), marked.get(key, none))
        report(piece.end)
    return traces


def _read_markers(client: Client, span: Span, step: int) -> dict[Labels, Ints]:
    parts: dict[Labels, list[Ints]] = {}
    for _, found in client.evaluations(_MARKED, span, step):
        for series in found:
            parts.setdefault(series.labels | {("__name__", "ALERTS")}, []).append(series.times)
    return {labels: np.concatenate(times) for labels, times in parts.items()}
