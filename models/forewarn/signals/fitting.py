"""Signals learned from history. What is learned is rounded and frozen, so that their events keep their meaning."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from forewarn.arrays import Bools, Floats, Ints
from forewarn.durations import format_duration, round_up
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.signals.language import Signal

_FEWEST_SAMPLES = 20
_MOST_FOR_STATES = 20_000
_MOST_STATES = 6
_CLEAR_STATES = 0.6  # The silhouette from which clusters are states, and not slices of one cloud.


class Series(NamedTuple):
    """One reading's values, by entity and time. `follows` marks those with an earlier one on their entity."""

    entity: Ints
    time: Ints
    value: Floats
    follows: Bools

    @classmethod
    def of(cls, log: Batch, reading: str) -> "Series":
        rows = np.flatnonzero(~np.isnan(log.readings[reading]))
        rows = rows[np.argsort(log.entity[rows], kind="stable")]
        entity, time, value = log.entity[rows], log.time[rows], log.readings[reading][rows]
        firsts = np.flatnonzero((np.diff(entity, prepend=-1) != 0) | (np.diff(time, prepend=0) != 0))
        if len(firsts) < len(rows):
            entity, time = entity[firsts], time[firsts]
            value = np.add.reduceat(value, firsts) / np.diff(firsts, append=len(rows))
        return cls(entity, time, value, np.diff(entity, prepend=-1) == 0)

    @property
    def varies(self) -> bool:
        return bool(self.follows.sum() >= _FEWEST_SAMPLES and np.ptp(self.value) > 0)

    @property
    def intervals(self) -> Ints:
        return np.diff(self.time, prepend=0)[self.follows]

    @property
    def interval(self) -> int:
        """The usual time between samples."""
        return int(np.median(self.intervals))

    @property
    def noise(self) -> float:
        """The standard deviation that successive samples show, leaving out the largest steps as real."""
        steps = np.abs(np.diff(self.value, prepend=0)[self.follows])
        return float(steps.clip(max=np.quantile(steps, 0.95)).mean() * math.sqrt(math.pi) / 2)


def readable(value: float, within: float) -> float:
    """The value with no more digits than keep it `within` that much.

    >>> readable(47.9123, 0.06), readable(9071.4, 12)
    (47.9, 9070.0)
    """
    return float(round(value, -math.floor(math.log10(2 * within)))) + 0.0 if within > 0 else float(value)


def threshold(series: Series, reading: str, way: str, level: float, smooth: int = 0) -> Signal:
    """With a deadband of twice the noise that is left after smoothing, but well inside the reading's range."""
    noise = series.noise / math.sqrt(1 + 2 * smooth / series.interval)
    spread = float(np.subtract(*np.quantile(series.value, [0.99, 0.01])) or np.ptp(series.value))
    deadband = min(2 * noise, spread / 8)
    content = {"reading": reading, way: readable(level, spread / 200), "deadband": readable(deadband, deadband / 5)}
    return Signal.parse(content | {"smooth": format_duration(smooth)})


def fit_limits(log: Batch, reading: str, share: float) -> list[Signal]:
    """A `below` and an `above`, each with about that share of the samples outside. A side with none is left out."""
    series = Series.of(log, reading)
    if not series.varies:
        return []
    limits = (("below", level_below(series.value, share)), ("above", -level_below(-series.value, share)))
    return [threshold(series, reading, way, level) for way, level in limits if not math.isnan(level)]


def level_below(values: Floats, share: float) -> float:
    """Midway between two values, so that a reading that moves in steps never sits on it. NaN if none has few enough."""
    cut = np.quantile(values, share, method="higher")
    lower = values[values < cut]
    return float(cut + lower.max()) / 2 if len(lower) else math.nan


def fit_health(series: Series, reading: str) -> list[Signal]:
    """Stuck, and silent, for several times as long as is ever usual. A reading that often rests cannot be stuck."""
    if not series.varies:
        return []
    spans = {"silent": max(3 * int(np.quantile(series.intervals, 0.999)), 5 * series.interval)}
    is_repeat = series.follows & (np.diff(series.value, prepend=0) == 0)
    if is_repeat.mean() < 0.5:
        starts = np.flatnonzero(~is_repeat)
        rests = series.time[np.append(starts[1:], len(is_repeat)) - 1] - series.time[starts]
        spans["stuck"] = max(3 * int(np.quantile(rests, 0.99)), 10 * series.interval)
    return [Signal.parse({"reading": reading, kind: format_duration(round_up(span))}) for kind, span in spans.items()]


def fit_states(log: Batch, readings: Sequence[str], count: int | None = None) -> list[Signal]:
    """Operating states by k-means. With no `count`, as many as the data clearly has, which may be none."""
    from sklearn.cluster import KMeans  # It takes a second to import.
    from sklearn.metrics import silhouette_score

    every = {reading: series for reading in readings if (series := Series.of(log, reading)).varies}
    points = _held_values(list(every.values())) if every else np.empty((0, 0))
    spreads = points.std(axis=0) if len(points) else np.empty(0)
    names, points, spreads = np.array(list(every))[spreads > 0].tolist(), points[:, spreads > 0], spreads[spreads > 0]
    distinct = len(np.unique(points, axis=0)) if names else 0
    counts = [each for each in ([count] if count else range(2, _MOST_STATES + 1)) if each <= distinct]
    fits = [KMeans(each, n_init=3, random_state=0).fit(points / spreads) for each in counts]
    if not count:
        sample = slice(None, None, len(points) // 1000 + 1)
        usable = [fit for fit in fits if 1 < len(set(fit.labels_[sample])) < len(fit.labels_[sample])]
        scores = [silhouette_score(points[sample] / spreads, fit.labels_[sample]) for fit in usable]
        fits = [usable[int(np.argmax(scores))]] if max(scores, default=0) >= _CLEAR_STATES else []
    if not fits:
        return []
    centres: dict[str, Any] = {}
    # The reading that best tells them apart gives each state a name that says something.
    telling = int(np.argmax(np.diff(np.sort(fits[0].cluster_centers_, axis=0), axis=0).min(axis=0)))
    for number, centre in enumerate(sorted(fits[0].cluster_centers_ * spreads, key=lambda each: each[telling]), 1):
        values = dict(zip(names, map(readable, centre, spreads / 100), strict=True))
        centres[f"state {number} ({names[telling][:100]} near {values[names[telling]]:g})"] = values
    units = dict(zip(names, map(readable, spreads, spreads / 100), strict=True))
    delay = format_duration(round_up(2 * max(every[name].interval for name in names)))
    return [Signal.parse({"states": {"spreads": units, "centres": centres}, "delay": delay})]


def _held_values(every: list[Series]) -> Floats:
    """Every reading's last value, at some of the samples of the commonest. Moments that lack one are left out."""
    base = max(every, key=lambda series: len(series.time))
    at = Moments(base.entity, base.time)[np.arange(0, len(base.time), len(base.time) // _MOST_FOR_STATES + 1)]
    columns = []
    for series in every:
        places = Moments(series.entity, series.time).places_after(at.entity, at.time, 0) - 1
        columns.append(np.where((places >= 0) & (series.entity[places] == at.entity), series.value[places], np.nan))
    points = np.column_stack(columns)
    # In an order that the numbering of entities cannot change.
    return np.asarray(np.array(sorted(points[~np.isnan(points).any(axis=1)].tolist())).reshape(-1, len(every)))
