"""What the learner makes of a log: triggers to start rules from, and features to refine them with."""

import glob
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from forewarn.arrays import Bools, offsets
from forewarn.learning.features import HOURS_AFTER, Features, ladder_for
from forewarn.learning.sensing import candidate_signals
from forewarn.learning.trial import Trial
from forewarn.learning.triggers import Trigger, compound_keys, matched, often_before, with_onsets_only
from forewarn.learning.usable import barred_among
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model
from forewarn.patterns.whole_log import outside
from forewarn.signals.language import Signal
from forewarn.signals.stage import derive

_MOST_COUNTED = 40
_MOST_COMPARED = 400
_MOST_IN_A_GROUP = 50
_LEVELS_AS_TRIGGERS = 3
_PACE = 1.3
_MOST_TO_MINE = 500_000


class Material(NamedTuple):
    triggers: list[Trigger]
    features: Features
    signals: list[Signal]
    groups: dict[str, list[str]]


def gather(log: Batch, is_target: Bools, fitted: Trial, base: Model, whole: Batch) -> Material:
    """Choices are made on the fitted time alone. Triggers and features cover all time.

    `log` is the usable part of the `whole`, all of which signals see, as they do in the engine.
    """
    suspensions = fitted.interruptions.suspensions if fitted.interruptions else None
    target, plain = fitted.target, replace(log, readings={})
    rows = slice(*np.searchsorted(log.time, [fitted.start, fitted.end + 1]))
    past = with_onsets_only(plain[rows], is_target[rows], fitted.onsets, target.event)
    events = _by_event(plain[~is_target])
    frequent = often_before(past, fitted.onsets, target)
    counted = _telling(events, frequent, fitted)
    triggers = [Trigger({"steps": {"a": name}}, events[name], may_wait=True) for name in counted]
    if frequent and (keys := compound_keys(_thinned(past), frequent, target)):
        triggers += matched(plain, keys)
    groups, any_other = {}, f"event other than {target.event}"[:200]
    if 2 < len(events) <= _MOST_IN_A_GROUP and any_other not in (*log.events, target.event):
        groups[any_other], events[any_other] = list(map(glob.escape, events)), Moments.union(list(events.values()))
        counted.append(any_other)
        triggers.append(Trigger({"steps": {"a": any_other}}, events[any_other], may_wait=True))
    clears = {name: f"{name}.cleared" for name in counted if f"{name}.cleared" in events}

    signals = candidate_signals(log[rows], fitted.onsets, target) if log.readings else []
    signals = [signal for signal in signals if {*log.events, target.event}.isdisjoint(signal.events)]
    signals = [signal for signal in signals if not barred_among(signal.events, target.averted_by, base)]
    sensed, none = _by_event(outside(derive(whole, signals), suspensions)), Moments.union([])
    for signal in signals:
        is_momentary = signal.slope or signal.shift or signal.states
        for name in (name for name in signal.events[not is_momentary :] if name in sensed):
            triggers += [Trigger({"steps": {"a": name}}, sensed[name])] * (signal.kind not in ("above", "below"))
            events[name] = sensed[name]
            if is_momentary:
                counted.append(name)
            else:
                clears[name], events[signal.events[0]] = signal.events[0], sensed.get(signal.events[0], none)

    triggers += _steady_levels(signals, sensed, fitted)
    asked = {name: events[name] for name in (*counted, *clears, *clears.values())}
    own = {target.event: Moments.ordered(log.entity[is_target], log.time[is_target])}
    ladder = ladder_for(target, fitted.end - fitted.start)
    features = Features.of(own | asked, counted, clears, ladder, int(whole.time[0]), base.timezone)
    if target.logged_within:
        # The hours of what is logged by hand are those of whoever logs it.
        features = replace(features, columns=features.columns[features.columns[:, 0] != HOURS_AFTER])
    return Material(triggers, replace(features, suspensions=suspensions), signals, groups)


def _steady_levels(signals: list[Signal], sensed: dict[str, Moments], fitted: Trial) -> Iterator[Trigger]:
    """For each reading, way and smoothing: the levels that do best together with their neighbours.

    Among hundreds of thresholds the best is partly lucky, and one on a narrow peak will not do so well again. Nor
    will one that only just warns in time, when wear goes a little faster or slower.
    """
    thresholds = [signal for signal in signals if signal.kind in ("above", "below") and signal.events[1] in sensed]
    target = fitted.target
    spans = {"lead": int(target.lead * _PACE), "horizon": int(target.horizon / _PACE)}
    narrower = replace(fitted, target=target.model_copy(update=spans)) if spans["lead"] < spans["horizon"] else fitted
    for _, alike in groupby(thresholds, lambda signal: (signal.reading, signal.kind, signal.smooth)):
        names = [signal.events[1] for signal in alike]
        own = np.array([fitted.worth(sensed[name]) for name in names])
        both = (own + [narrower.worth(sensed[name]) for name in names]) / 2
        steady = np.convolve(np.pad(both, 1, mode="edge"), np.ones(3) / 3, mode="valid")
        for place in np.argsort(-steady, kind="stable")[:_LEVELS_AS_TRIGGERS].tolist():
            luck = max(float(own[place] - steady[place]), 0.0)
            yield Trigger({"steps": {"a": names[place]}}, sensed[names[place]], luck=luck)


def _by_event(log: Batch) -> dict[str, Moments]:
    """By name. The log is in time order."""
    order = np.argsort((log.event + 1) << 32 | log.entity, kind="stable")
    entity, time, starts = (
        log.entity[order],
        log.time[order],
        offsets(np.bincount(log.event + 1, minlength=len(log.events) + 1)),
    )
    parts = {name: slice(starts[code + 1], starts[code + 2]) for code, name in enumerate(log.events)}
    return {name: Moments(entity[part], time[part]) for name, part in sorted(parts.items()) if part.stop > part.start}


def _telling(events: dict[str, Moments], frequent: list[str], fitted: Trial) -> list[str]:
    """The events that often come before onsets, and then those whose age is most unusual there, old or young."""
    onsets, others = fitted.onsets, sorted(events.keys() - {*frequent}, key=lambda name: (-len(events[name]), name))
    if len(events) > _MOST_COUNTED:
        random = np.random.default_rng(0)
        usual = Moments.ordered(onsets.entity.repeat(4), random.integers(fitted.start, fitted.end + 1, 4 * len(onsets)))
        before = onsets.later(-fitted.target.lead - 1)

        def distance(name: str) -> float:
            own, other = (np.sort(at.time - events[name].last_until(at)) for at in (before, usual))
            shares = (np.searchsorted(ages, own, side="right") / len(ages) for ages in (own, other))
            return float(np.abs(np.subtract(*shares)).max())

        others = sorted(others[:_MOST_COMPARED], key=distance, reverse=True)
    return [*frequent, *others][:_MOST_COUNTED]


def _thinned(past: Batch) -> Batch:
    """Enough of a large log to mine: whole stretches of time, spread over it."""
    if len(past) <= _MOST_TO_MINE:
        return past
    return past[np.arange(len(past)) % (len(past) // 10 + 1) < _MOST_TO_MINE // 10]
