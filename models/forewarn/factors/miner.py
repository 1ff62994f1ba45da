"""Find the readings that bend shortly before a reference, or shortly after it.

No one noise floor or smoothing suits every pair of readings. So the default counts at several of each, judges by the
clearest, and corrects for all that it tried.
"""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from forewarn.arrays import Ints
from forewarn.durations import DAY
from forewarn.errors import InputError
from forewarn.factors.bends import PAPER_RATE, SHARES, Bends, Codes, View, every_bend, graded_bends
from forewarn.factors.counts import SIGNIFICANCE, Anchors, Counts
from forewarn.factors.decoys import Decoys
from forewarn.factors.roles import evidence_of, is_cyclic, is_scheduled, paper_lags, span_for, tested_lags
from forewarn.factors.samples import Samples
from forewarn.limits import MAX_LAG
from forewarn.moments import Moments
from forewarn.schema import Section
from forewarn.signals.slopes import ACCELERATING, DECELERATING

_Finding: TypeAlias = tuple[Anchors, Counts, int]

_WAYS = {"accelerating": ACCELERATING, "decelerating": DECELERATING}
_MOST_OF_A_GRADE = 4_000
_MOST_THREADS = 4

# Once smoothed, a reading meets the paper's rate only where it turns round, which dates a slow movement sharply.
_VIEWS: Sequence[View] = (View(), View(1), View(1, PAPER_RATE), View(4), View(4, PAPER_RATE))


class FactorMining(Section):
    """`bare` is the paper's rule, and `rate` its δ."""

    max_lag: int = Field(default=2, ge=1, le=MAX_LAG)
    directed: bool = False
    bare: bool = False
    rate: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rate is not None and not self.bare:
            raise InputError("--rate belongs to the paper's rule. Add --bare, or drop --rate.")
        return self


class Factor(NamedTuple):
    """Of `tried` moments of the reference, `hits` have a bend `lag` samples later; it is negative for one before."""

    reading: str
    direction: str
    lag: int
    delay: float
    hits: int
    tried: int
    effect: float
    p_value: float | None


def mine(samples: Samples, reference: str | Moments, readings: Sequence[str], settings: FactorMining) -> list[Factor]:
    """`reference` is a reading, or the moments of an event. Those that come before it are first, then by strength."""
    search = _Search(samples, reference, len(readings), settings)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        found = [factor for factors in pool.map(search.factors_of, readings) for factor in factors]
    return sorted(found, key=lambda each: (each.lag > 0, each.p_value or 0, -each.effect, each.reading, each.direction))


class _Search:
    def __init__(self, samples: Samples, reference: str | Moments, readings: int, settings: FactorMining) -> None:
        self._samples, self._settings, self._reach = samples, settings, settings.max_lag
        self._ticks = (samples.time - samples.time.min()) / samples.usual_interval
        self._decoys = Decoys(samples.instants)
        self._anchors: dict[str, list[Anchors]]
        if isinstance(reference, Moments):
            # Smoothing would move a reading's response to before an event, which cannot be smoothed alike.
            self._views = _VIEWS[:1]
            entity, places = np.unique(samples.places_of(samples.recoded(reference)), axis=1)
            self._anchors = {"any": [self._anchored(entity, places, np.ones_like(places))]}
        else:
            self._views = _VIEWS
            bends = list(self._bends_of(reference))
            directions = _WAYS if settings.directed else ["any"]
            self._anchors = {name: [self._anchors_at(each, name) for each in bends] for name in directions}
        levels = len(SHARES) ** (1 if isinstance(reference, Moments) else 2)
        self._trials = readings * len(self._anchors) * len(self._views) * levels * 2 * self._reach
        self._needed = math.log(self._trials / SIGNIFICANCE)

    def factors_of(self, reading: str) -> list[Factor]:
        grades = [bends.grades for bends in self._bends_of(reading)]
        judge = self._bare if self._settings.bare else self._tested
        return [
            self._factor(reading, direction, *finding)
            for direction, anchors in self._anchors.items()
            for finding in judge(anchors, grades)
        ]

    def _bare(self, anchors: list[Anchors], grades: list[Codes]) -> list[_Finding]:
        counts = Counts.around(anchors[0], grades[0], span_for(self._reach), 1).at(0, 0)
        return [(anchors[0], counts, lag) for lag in paper_lags(counts, self._reach)]

    def _tested(self, anchors: list[Anchors], grades: list[Codes]) -> list[_Finding]:
        needed, span, clearest = self._needed, span_for(self._reach), []
        for view in range(len(self._views)):
            counts = Counts.around(anchors[view], grades[view], span, len(SHARES))
            evidence = evidence_of(counts, self._reach).max(axis=-1)
            own, level = divmod(int(evidence.argmax()), len(SHARES))
            if evidence.max() >= needed:
                clearest.append((-evidence.max(), view, own, level, counts.at(own, level)))
        answers: list[list[_Finding]] = []
        for _, view, own, level, counts in sorted(clearest):
            chosen = anchors[view].take(anchors[view].grade > own)
            # Smoothing merges peaks that are close, so the unsmoothed view is heard even if another is clearer.
            if not (answers and view) and not self._follows_the_clock(counts, chosen, grades[view], level):
                answers.append([(chosen, counts, lag) for lag in tested_lags(counts, self._reach, needed)])
        return max(answers, key=len, default=[])

    def _follows_the_clock(self, counts: Counts, anchors: Anchors, grades: Codes, level: int) -> bool:
        samples, reach = self._samples, self._reach
        if is_cyclic(counts, reach, anchors, grades, level + 1, self._ticks):
            return True
        # A daily cycle gets a check of its own, which also sees one that is faint, or as long as the record.
        if not samples.usual_interval <= DAY / 4 <= self._decoys.usual_span:
            return False
        places = np.minimum(anchors.place, anchors.end - 1)
        apart = span_for(reach) * samples.usual_interval
        entity, time, exists = self._decoys.of(samples.entity[places], samples.time[places], apart)
        entity, places = samples.places_of(Moments.ordered(entity[exists], time[exists]))
        decoys = self._anchored(entity, places, np.ones_like(places))
        return is_scheduled(
            counts, reach, Counts.around(decoys, grades, span_for(reach), len(SHARES)).at(0, level), self._needed
        )

    def _factor(self, reading: str, direction: str, anchors: Anchors, counts: Counts, lag: int) -> Factor:
        at, time = span_for(self._reach) + lag, self._samples.time
        places = anchors.place[(anchors.start <= anchors.place + lag) & (anchors.place + max(lag, 0) < anchors.end)]
        delay = np.median(np.abs(time[places + lag] - time[places])) if len(places) else None
        tried, hits, expected = counts.at(at)
        return Factor(
            reading=reading,
            direction=direction,
            lag=lag,
            delay=abs(lag) * self._samples.usual_interval if delay is None else float(delay),
            hits=int(hits),
            tried=int(tried),
            effect=float(hits / expected),
            p_value=None if self._settings.bare else self._trials * math.exp(-evidence_of(counts, self._reach)[at]),
        )

    def _bends_of(self, reading: str) -> Iterator[Bends]:
        if not self._settings.bare:
            return graded_bends(self._samples, reading, self._views)
        rate = self._settings.rate
        return iter([every_bend(self._samples, reading, PAPER_RATE if rate is None else rate)])

    def _anchors_at(self, bends: Bends, direction: str) -> Anchors:
        places = np.flatnonzero(bends.grades > 0)
        if direction in _WAYS:
            places = places[bends.ways[places] == _WAYS[direction]]
        return self._anchored(self._samples.entity[places], places, bends.grades[places].astype(np.int64))

    def _anchored(self, entity: Ints, places: Ints, grades: Ints) -> Anchors:
        anchors = Anchors(places, grades, self._samples.starts[entity], self._samples.starts[entity + 1])
        if self._settings.bare:
            return anchors
        # An even spread of each grade says as much as all of them.
        by_grade = (np.flatnonzero(grades == grade + 1) for grade in range(len(SHARES)))
        return anchors.take(np.concatenate([rows[:: len(rows) // _MOST_OF_A_GRADE + 1] for rows in by_grade]))
