"""A reading's changes of slope over a whole log, measured by the kernel of the live signal and graded by size."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from forewarn.arrays import Floats, Ints
from forewarn.factors.samples import Samples
from forewarn.jit import kernel
from forewarn.signals.slopes import NO_BEND, SLOPE_MEMORY, measure_bend

Codes: TypeAlias = NDArray[np.int8]

PAPER_RATE = 1.5
UNMEASURED: Final = -1

# A bend's grade is how many of these shares of the reading's largest bends it is among. No bend has grade 0.
SHARES = (0.5, 0.12, 0.03, 0.008, 0.002)

_ENOUGH_FOR_QUANTILES = 50_000
_MOST_SMOOTHED = 150_000
_ROUNDING = 1e-12
_CLEARLY_STRAIGHTER = 0.95
_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16

# A step bends twice, equally, and a spike three times, with the middle twice the others. Letting the later of two
# bends win from this share of the earlier on dates both at the first sample that moved.
_LATER_WINS = 0.75


class View(NamedTuple):
    """One way to look at a reading."""

    smoothings: int = 0
    rate: float = 0.0


class Bends(NamedTuple):
    """For each sample, the grade of the bend there or UNMEASURED, and its way."""

    grades: Codes
    ways: Codes


class Curve(NamedTuple):
    """The samples that have a reading. A bend below `rounding` is an artefact of floating point."""

    places: Ints
    intervals: Floats
    values: Floats
    rounding: float

    @classmethod
    def of(cls, samples: Samples, reading: str) -> "Curve":
        values, intervals = samples.values(reading), samples.intervals
        places = np.flatnonzero(~np.isnan(values))
        if len(places) < len(values):
            values, intervals = values[places], samples.intervals_of(places)
        return cls(places, intervals, values, _ROUNDING * floors_of(np.abs(values), [0.01])[0])

    def measure(self, rate: float) -> tuple[Floats, Codes]:
        """The size and way of the bend at each sample. The size is NaN at an entity's ends."""
        sizes, ways = np.full(len(self.values), np.nan), np.full(len(self.values), NO_BEND, np.int8)
        _measure(self.intervals, self.values, rate, np.full(SLOPE_MEMORY, np.nan), sizes, ways)
        return sizes, ways

    def on_its_clock(self) -> "Curve":
        """Uneven times may be when the values held, or only when they were logged: then they would add false bends."""
        evenly = self._replace(intervals=self.intervals * 0 + np.diff(self.places, prepend=0))
        by_time, by_place = (np.nansum(np.sqrt(curve.measure(0)[0])) for curve in (self, evenly))
        return self if by_time < _CLEARLY_STRAIGHTER * by_place else evenly

    def seen(self, view: View) -> "Curve":
        kept = slice(_MOST_SMOOTHED if view.smoothings else None)
        intervals, values = self.intervals[kept], self.values[kept]
        for _ in range(view.smoothings):
            # Smoothing the times too keeps a line straight, and spreads the NaN that parts two entities.
            intervals, values = _smoothed(intervals), _smoothed(values)
        return Curve(self.places[kept], intervals, values, self.rounding)


def floors_of(sizes: Floats, shares: Sequence[float]) -> Floats:
    """The sizes that those shares of the samples exceed."""
    if len(sizes) > _ENOUGH_FOR_QUANTILES:
        sizes = sizes[np.random.default_rng(0).integers(len(sizes), size=_ENOUGH_FOR_QUANTILES)]
    sizes = sizes[~np.isnan(sizes)]
    return np.quantile(sizes, 1 - np.array(shares), method="lower") if len(sizes) else np.zeros(len(shares))


def graded_bends(samples: Samples, reading: str, views: Sequence[View]) -> Iterator[Bends]:
    """In each view, the bends that stand out from their neighbours, so that one movement is one bend."""
    whole = Curve.of(samples, reading)
    whole = whole.on_its_clock() if samples.is_uneven else whole
    for view in views:
        curve, bends = whole.seen(view), _unmeasured(len(samples))
        sizes, ways = curve.measure(view.rate)
        if view.rate:
            sizes *= ways != NO_BEND
        # Just below each floor, so that rounding does not split bends of one size.
        floors = np.maximum(floors_of(sizes, SHARES) * (1 - 1e-6), curve.rounding)
        _grade_peaks(sizes, ways, floors, 1.0 if view.smoothings else _LATER_WINS, curve.places, bends)
        yield bends


def every_bend(samples: Samples, reading: str, rate: float) -> Bends:
    """The paper's events, all of grade 1."""
    curve, bends = Curve.of(samples, reading), _unmeasured(len(samples))
    sizes, ways = curve.measure(rate)
    bends.grades[curve.places] = np.where(np.isnan(sizes), UNMEASURED, (ways != NO_BEND) & (sizes > curve.rounding))
    bends.ways[curve.places] = ways
    return bends


def _unmeasured(length: int) -> Bends:
    return Bends(np.full(length, UNMEASURED, np.int8), np.full(length, NO_BEND, np.int8))


def _smoothed(values: Floats) -> Floats:
    return np.convolve(np.pad(values, 3, constant_values=np.nan), _BINOMIAL, "valid")[1:-1]


@kernel
def _measure(intervals: Floats, values: Floats, rate: float, memory: Floats, sizes: Floats, ways: Codes) -> None:
    for place in range(len(values)):
        way, size = measure_bend(memory, 0, intervals[place], values[place], rate)
        if place:
            ways[place - 1], sizes[place - 1] = way, size


@kernel
def _grade_peaks(sizes: Floats, ways: Codes, floors: Floats, later_wins: float, places: Ints, bends: Bends) -> None:
    for place in range(1, len(sizes) - 1):
        size, before, after = sizes[place], sizes[place - 1], sizes[place + 1]
        # At an end, a stand-in for the missing neighbour keeps peaks about as likely as elsewhere.
        if np.isnan(after) and place >= 2:
            after = sizes[place - 2]
        if np.isnan(size + before + after):
            continue
        grade = 0
        for floor in floors:
            grade += size > floor
        is_peak = (size >= later_wins * before) & (after < later_wins * size)
        bends.grades[places[place]], bends.ways[places[place]] = grade * is_peak, ways[place]
