"""TOM4L's measures of a relation (Benayadi and Le Goc, 2010), and the bounds of its delay."""

import math
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import rel_entr

from forewarn.arrays import Floats, Ints, offsets

DelayRule: TypeAlias = Literal["typical", "range", "mean"]

_TYPICAL_SHARE = 0.9


class Table(NamedTuple):
    """The 2×2 tables of many relations: the paper's a, b, c and d."""

    both: Floats
    source_only: Floats
    follower_only: Floats
    neither: Floats

    @classmethod
    def of_transitions(cls, count: Floats, from_source: Floats, to_follower: Floats, total: float, names: int) -> Self:
        """Set each pair against the average other name."""
        others = max(names - 1, 1)
        neither = (total - from_source - to_follower + count) / others**2
        return cls(count, (from_source - count) / others, (to_follower - count) / others, neither)

    def bjl(self) -> Floats:
        """How far, in bits, knowing the source moves the odds of the follower."""
        source, follower, total = self._margins()
        return divergence(share(self.both, source), share(follower, total)) / math.log(2)

    def m(self) -> Floats:
        """1 where the pair is as frequent as its margins allow, ½ at independence, 0 where it is as rare."""
        source, follower, total = self._margins()
        attracts = self.both * total >= source * follower
        extreme = np.where(attracts, np.minimum(source, follower), np.maximum(source + follower - total, 0))
        strength = np.minimum(share(self._bjm(self.both), self._bjm(extreme)), 1)
        return np.where(self.both > 0, 0.5 + np.where(attracts, 0.5, -0.5) * strength, 0.0)

    def product(self) -> Floats:
        """P(follower | source) × P(source | follower)."""
        source, follower, _ = self._margins()
        return share(self.both**2, source * follower)

    def _margins(self) -> tuple[Floats, Floats, Floats]:
        source = self.both + self.source_only
        return source, self.both + self.follower_only, source + self.follower_only + self.neither

    def _bjm(self, both: Floats) -> Floats:
        source, follower, total = self._margins()
        forwards = divergence(share(both, source), share(follower, total))
        return np.hypot(forwards, divergence(share(both, follower), share(source, total)))


def share(part: Floats, whole: Floats) -> Floats:
    """part / whole, and 0 of nothing."""
    shares: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return shares


def divergence(seen: Floats, expected: Floats | float) -> Floats:
    """Kullback and Leibler's, between two Bernoulli laws, in nats."""
    seen = seen.clip(0, 1)
    nats = rel_entr(seen, expected) + rel_entr(1 - seen, 1 - expected)
    # An expected share of 0 or 1 forces the same share seen, so only rounding makes this infinite.
    return np.where(np.isfinite(nats), np.maximum(nats, 0), 0.0)


def delay_bounds(delays: Ints, copies: Ints, rule: DelayRule) -> tuple[int, int]:
    """Bound delays that were each seen `copies` times.

    >>> delays = np.array([*range(10, 19), 500])
    >>> [delay_bounds(delays, np.ones(10, np.int64), rule) for rule in ("typical", "range", "mean")]
    [(10, 18), (10, 500), (0, 125)]
    """
    if not len(delays):
        return 0, 0
    if rule == "range":
        return int(delays.min()), int(delays.max())
    if rule == "mean":
        return 0, round(2 * float(np.average(delays, weights=copies)))
    order = np.argsort(delays)
    delays, before = delays[order], offsets(copies[order])
    last = np.searchsorted(before, before[:-1] + int(np.ceil(_TYPICAL_SHARE * before[-1]))) - 1
    last = last[last < len(delays)]
    first = np.argmin(delays[last] - delays[: len(last)])
    return int(delays[first]), int(delays[last[first]])
