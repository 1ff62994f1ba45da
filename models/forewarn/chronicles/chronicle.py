"""A chronicle, as an ordinary pattern, and the cases in which the recogniser finds it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from string import ascii_lowercase
from typing import Any, NamedTuple, Self

import numpy as np

from forewarn.arrays import Bools
from forewarn.durations import format_duration, readable_step
from forewarn.labelled.cases import Cases
from forewarn.observations.batch import Batch
from forewarn.observations.rows import ENTITY, EVENT, TIME
from forewarn.patterns.language import Pattern
from forewarn.patterns.model import Model
from forewarn.patterns.whole_log import match_moments
from forewarn.patterns.wording import describe_pattern

_MATCHES_AT_ONCE = 1 << 21

# Rounding widens each side of a bound by at most this share of its width.
_ROUNDING = 0.02


class Bound(NamedTuple):
    """On step `to` minus step `source`, in a reading or, for None, in microseconds."""

    source: int
    to: int
    reading: str | None
    low: float
    high: float

    def rounded(self) -> Self:
        if not 1e-100 < (width := self.high - self.low) < 1e100:
            return self
        if self.reading is None:
            step = readable_step(int(10 * _ROUNDING * width))
            return self._replace(low=self.low // step * step, high=-(-self.high // step) * step)
        digits = -math.floor(math.log10(_ROUNDING * width))
        # A difference of two typed numbers is off by a hair, which must not cost a whole digit.
        low, high = (round(value * 10.0**digits, 9) for value in (self.low, self.high))
        low, high = (round(value / 10.0**digits, digits) for value in (math.floor(low), math.ceil(high)))
        return self._replace(low=low, high=high)


@dataclass(frozen=True)
class Chronicle:
    """`events` are sorted, and steps of one name are in time order."""

    events: tuple[str, ...]
    bounds: tuple[Bound, ...] = ()
    within: int | None = None

    def __str__(self) -> str:
        return describe_pattern(self.pattern)

    @property
    def specificity(self) -> float:
        """The share of its pairs of steps that have a bound."""
        return len({bound[:2] for bound in self.bounds}) / max(math.comb(len(self.events), 2), 1)

    def rounded(self) -> Self:
        within = self.within and int(Bound(0, 0, None, 0, self.within).rounded().high)
        return replace(self, bounds=tuple(bound.rounded() for bound in self.bounds), within=within)

    @cached_property
    def pattern(self) -> Pattern:
        """Its steps are in the order in which they tend to come."""
        bounds = self._with_order()
        order = _in_time_order(len(self.events), bounds)
        constraints: dict[tuple[int, int], dict[str, Any]] = {}
        for source, to, reading, low, high in bounds:
            source, to = order.index(source), order.index(to)
            if source > to:
                source, to, low, high = to, source, -high, -low
            own = constraints.setdefault((to, source), {"from": ascii_lowercase[source], "to": ascii_lowercase[to]})
            if reading is None:
                own["delay"] = [_delay(low, math.ceil), _delay(high, math.floor)]
            else:
                own.setdefault("change", {})[reading] = [None if math.isinf(x) else x + 0.0 for x in (low, high)]
        content = {
            "name": "chronicle",
            "scope": "run",
            "steps": {letter: self.events[step] for letter, step in zip(ascii_lowercase, order, strict=False)},
            "constraints": [constraints[pair] for pair in sorted(constraints, key=lambda pair: (pair[0], -pair[1]))],
        }
        pattern = Pattern.parse(content)
        if self.within is None or pattern.span <= self.within:
            return pattern
        return Pattern.parse(content | {"within": format_duration(self.within)})

    def _with_order(self) -> list[Bound]:
        """Its bounds, and the order of like steps wherever the bounds tell them apart."""
        bounds = {bound[:3]: bound for bound in self.bounds}
        bounded = {self.events[step] for bound in self.bounds for step in bound[:2]}
        for one, other in pairwise(range(len(self.events))):
            if self.events[one] == self.events[other] and self.events[one] in bounded:
                own = bounds.get((one, other, None), Bound(one, other, None, 0, math.inf))
                bounds[one, other, None] = own._replace(low=max(own.low, 0))
        return list(bounds.values())


def presence(chronicles: Sequence[Chronicle], cases: Cases) -> Bools:
    """Whether the recogniser finds each chronicle (row) in each case (column)."""
    found = np.zeros((len(chronicles), len(cases)), np.bool_)
    time, case, event = (cases.rows[:, column] for column in (TIME, ENTITY, EVENT))
    readings = dict(zip(cases.readings, cases.values.T, strict=True))
    log = Batch(time, case, event, list(map(str, range(len(cases)))), cases.events, readings)
    counts = dict(zip(cases.events, np.bincount(event, minlength=len(cases.events)).tolist(), strict=True))
    parts = np.cumsum([sum(counts[name] for name in each.events) for each in chronicles]) // _MATCHES_AT_ONCE
    for part in np.unique(parts):
        places = np.flatnonzero(parts == part).tolist()
        patterns = [chronicles[place].pattern.model_copy(update={"name": str(place)}) for place in places]
        used = {name for place in places for name in chronicles[place].events}
        own = log[np.array([name in used for name in cases.events])[event]].in_time_order()
        for name, matches in match_moments(own, Model.model_construct(patterns=patterns)).items():
            found[int(name), matches.entity] = True
    return found


def _delay(bound: float, inwards: Callable[[float], int]) -> str | None:
    return None if math.isinf(bound) else format_duration(inwards(bound))


def _in_time_order(steps: int, bounds: list[Bound]) -> list[int]:
    """Steps that delays join stay together, ordered by the middles of those delays."""
    place: dict[int, tuple[int, float]] = {}
    for first in range(steps):
        place.setdefault(first, (first, 0.0))
        for source, to, reading, low, high in bounds * steps:
            if reading is None and (source in place) != (to in place):
                middle = float(np.mean([side for side in (low, high) if math.isfinite(side)] or 0))
                known, new, delay = (source, to, middle) if source in place else (to, source, -middle)
                place[new] = place[known][0], place[known][1] + delay
    return sorted(range(steps), key=place.__getitem__)
