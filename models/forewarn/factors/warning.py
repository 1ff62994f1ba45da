"""Factors for a learner: live slope signals whose events come before a target's onsets."""

import math
from typing import NamedTuple

import numpy as np

from forewarn.arrays import Bools, Floats
from forewarn.factors.bends import PAPER_RATE, Curve, floors_of
from forewarn.factors.counts import SIGNIFICANCE, surprise
from forewarn.factors.samples import Samples
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.signals.language import Signal, Slope
from forewarn.signals.slopes import NO_BEND

_SHARES = (0.05, 0.01, 0.002)

# Normal noise bends by this many times its median once in about 20,000 samples.
_ABOVE_NOISE = 6


class Predisposing(NamedTuple):
    """The signal's events precede an onset `effect` times as often as they do any sample of its entity."""

    reading: str
    signal: Signal
    effect: float
    p_value: float


def fit_slope(samples: Samples, reading: str) -> Signal:
    """A signal for the changes of slope that are clear of the reading's noise."""
    curve = Curve.of(samples, reading)
    return _signal(reading, _floors(curve, curve.measure(PAPER_RATE)[0])[0])


def predisposing_readings(log: Batch, onsets: Moments, reach: int) -> list[Predisposing]:
    """The readings that bend within `reach` microseconds before onsets beyond chance, surest first.

    Only what a live signal would have emitted before the onset counts. The log is in time order.
    """
    samples, found = Samples(log), []
    instants, onsets = samples.instants, samples.recoded(onsets)
    # Onsets that share a window would count one bend twice.
    onsets = onsets[~_is_preceded(onsets, onsets, reach) & _is_preceded(onsets, instants, reach)]
    lengths, onsets_of = np.diff(samples.starts), np.bincount(onsets.entity, minlength=len(log.entities))
    is_watched = onsets_of[samples.entity] > 0
    watched = instants[is_watched]
    for reading in sorted(log.readings) if len(onsets) else ():
        curve, trials = Curve.of(samples, reading), []
        sizes, ways = curve.measure(PAPER_RATE)
        for least in (floors := _floors(curve, sizes)):
            # A bend is known at the next sample.
            events = instants[curve.places[np.flatnonzero((ways != NO_BEND) & (sizes > least)) + 1]]
            usual = np.bincount(watched.entity, _is_preceded(watched, events, reach), len(lengths))
            hits = _is_preceded(onsets, events, reach).sum()
            # One more hit than was seen keeps the chance above 0.
            expected = ((usual + 1) / (lengths + 1) * onsets_of).sum()
            trials.append((float(surprise(*np.array([hits, len(onsets), expected]))), hits / expected, least))
        evidence, effect, least = max(trials)
        if (p_value := math.exp(-evidence) * len(floors) * len(log.readings)) <= SIGNIFICANCE:
            found.append(Predisposing(reading, _signal(reading, least), float(effect), p_value))
    return sorted(found, key=lambda each: (each.p_value, -each.effect))


def _is_preceded(moments: Moments, by: Moments, reach: int) -> Bools:
    first, end = by.places_after_each(moments.entity, moments.time, np.array([-reach - 1, -1]))
    return np.asarray(end > first)


def _floors(curve: Curve, sizes: Floats) -> list[float]:
    """The noise floor, then those that shares of the samples exceed, to three digits."""
    median, *others = floors_of(sizes, (0.5, *_SHARES))
    # A reading that mostly stands still flickers by its last digit, which is not news if it is common.
    noise = _ABOVE_NOISE * median if median > curve.rounding else others[0]
    return [float(f"{max(floor, curve.rounding) * 1.005:.3g}") for floor in (noise, *others)]


def _signal(reading: str, least: float) -> Signal:
    return Signal(reading=reading, slope=Slope(least=least))
