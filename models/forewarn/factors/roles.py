"""From counts at each lag to the lags at which a reading is a factor: at most one before and one after."""

from collections.abc import Callable, Iterable

import numpy as np

from forewarn.arrays import Floats, Ints
from forewarn.factors.bends import Codes
from forewarn.factors.counts import Anchors, Counts, count_by_time, surprise

# A peak is sought this far beyond the reach, so that its flank is not taken for a peak within it.
_MARGIN = 4
# Among very many samples, the slightest artefact of spacing or of an entity's ends would be significant.
_LEAST_EFFECT = 1.5
# An entity's last bend also gets the spikes and steps that would have been dated a sample later.
_EXCESS_AT_AN_END = 1.5
_ERRORS_ABOVE_LAG_0 = 3
_ERRORS_OF_A_LEAN = 4
_LEAST_SECOND_PEAK = 0.25

_LONGEST_CYCLE = 400
_ECHO_OF_A_CYCLE = 0.75
_ECHO_AT_DECOYS = 0.3
_ENOUGH_TRIED = 300


def span_for(reach: int) -> int:
    """The lags to count: enough to mirror any within reach about any peak."""
    return reach + 2 * (reach + _MARGIN)


def evidence_of(counts: Counts, reach: int) -> Floats:
    """The surprise at each lag where a peak is sought."""
    is_sought = np.abs(np.arange(counts.hits.shape[-1]) - span_for(reach)) <= reach + _MARGIN
    at_ends = np.maximum(-np.diff(counts.tried, append=0), 0) / np.maximum(counts.tried, 1)
    expected = counts.expected * (1 + _EXCESS_AT_AN_END * at_ends)
    is_large = counts.hits >= _LEAST_EFFECT * expected
    return np.where(is_sought & is_large, surprise(counts.hits, counts.tried, expected), 0)


def paper_lags(counts: Counts, reach: int) -> list[int]:
    """Where the count exceeds that at lag 0, by however little."""
    hits, middle = counts.hits, len(counts.hits) // 2
    return [lag for lag in _best(reach, lambda lag: hits[middle + lag]) if hits[middle + lag] > hits[middle]]


def tested_lags(counts: Counts, reach: int, needed: float) -> list[int]:
    """Where the count peaks beyond chance, clearly above lag 0, and not as a side lobe of the highest peak."""
    middle, evidence = span_for(reach), evidence_of(counts, reach)
    tried, top = np.maximum(counts.tried, 1), int(evidence.argmax())
    excess = (counts.hits - counts.expected) / tried

    def is_factor(at: int) -> bool:
        if evidence[at] < needed or evidence[at] < evidence[at - 1 : at + 2].max():
            return False
        # Where failures end their entities' records, there is little or nothing at lag 0 to compare with.
        is_above_0 = 4 * tried[middle] < tried[at] or _errors_between(counts, [at], [middle]) >= _ERRORS_ABOVE_LAG_0
        # A broad peak is hardly above lag 0, but more of it lies on its own side.
        side = np.sign(at - middle) * np.arange(1, reach + _MARGIN)
        leans = at == top and _errors_between(counts, middle + side, middle - side) >= _ERRORS_OF_A_LEAN
        if not (is_above_0 or leans):
            return False
        # The reference's own rhythm puts equal lobes on both sides of a peak.
        lobe = max(excess[2 * top - at], 0)
        beyond_lobe = surprise(counts.hits[at], tried[at], counts.expected[at] + lobe * tried[at])
        return at == top or bool(beyond_lobe >= needed and excess[at] - lobe >= _LEAST_SECOND_PEAK * excess[top])

    return [lag for lag in _best(reach, lambda lag: evidence[middle + lag]) if is_factor(middle + lag)]


def is_cyclic(counts: Counts, reach: int, anchors: Anchors, grades: Codes, grade: int, ticks: Floats) -> bool:
    """Whether the highest peak comes again on both sides. Readings on one cycle do that, whatever their phases."""
    top = int(evidence_of(counts, reach).argmax())
    lag, span = top - span_for(reach), reach + _LONGEST_CYCLE
    tried, hits = np.zeros((2, 2 * span + 1))
    count_by_time(anchors, grades, grade, ticks, tried, hits)
    # Among so many lags, some have a hit or two by chance.
    shares = np.where(tried >= min(counts.tried[top] / 3, _ENOUGH_TRIED), (hits - 2) / np.maximum(tried, 1), 0)
    echo = min(shares[: span + lag - _MARGIN].max(), shares[span + lag + _MARGIN + 1 :].max())
    return _part_of_peak(counts.at(top), echo) >= _ECHO_OF_A_CYCLE


def is_scheduled(counts: Counts, reach: int, around_decoys: Counts, needed: float) -> bool:
    """Whether the highest peak is there around the decoys too, or too little above them to be told from chance."""
    top = int(evidence_of(counts, reach).argmax())
    peak, share = counts.at(top), around_decoys.hits[top] / max(around_decoys.tried[top], 1)
    is_faint = surprise(peak.hits, peak.tried, share * peak.tried) < needed
    return bool(is_faint) or _part_of_peak(peak, share) >= _ECHO_AT_DECOYS


def _errors_between(counts: Counts, some: Ints | list[int], others: Ints | list[int]) -> float:
    """By how many standard errors bends are more common at some lags than at others."""
    hits, tried = (np.array([each[some].sum(), each[others].sum()]) for each in (counts.hits, counts.tried))
    pooled = hits.sum() / tried.sum()
    if not (tried.all() and 0 < pooled < 1):
        return 0
    return float(np.subtract(*hits / tried) / np.sqrt(pooled * (1 - pooled) * (1 / tried).sum()))


def _part_of_peak(peak: Counts, share: float) -> float:
    return float((share * peak.tried - peak.expected) / (peak.hits - peak.expected))


def _best(reach: int, score: Callable[[int], float]) -> Iterable[int]:
    """On each side, the nearest lag with the highest score."""
    return (max(range(side, side * (reach + 1), side), key=score) for side in (-1, 1))
