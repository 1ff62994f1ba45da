"""Signals learned from history. What is learned is rounded and frozen, so that their events keep their meaning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from forewarn.arrays import Bools, Floats, Ints
from forewarn.durations import format_duration, round_up
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.signals.clusters import are_apart, has_modes, k_means
from forewarn.signals.language import Signal

FEWEST_SAMPLES = 20

_MOST_FOR_STATES = 3_000
_MOST_STATES = 6
_WILD_SHARE = 0.005


@dataclass(frozen=True)
class Series:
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
            # In this form, equal values have exactly that mean.
            sizes, least = np.diff(firsts, append=len(rows)), np.minimum.reduceat(value, firsts)
            value = least + np.add.reduceat(value - least.repeat(sizes), firsts) / sizes
        return cls(entity, time, value, np.diff(entity, prepend=-1) == 0)

    @property
    def varies(self) -> bool:
        return bool(self.follows.sum() >= FEWEST_SAMPLES and np.ptp(self.value) > 0)

    @property
    def intervals(self) -> Ints:
        return np.diff(self.time, prepend=0)[self.follows]

    @cached_property
    def interval(self) -> int:
        """The usual time between samples."""
        return int(np.median(self.intervals))

    @cached_property
    def noise(self) -> float:
        """The standard deviation that successive samples show, leaving out the largest steps as real."""
        steps = np.abs(np.diff(self.value, prepend=0)[self.follows])
        return float(steps.clip(max=np.quantile(steps, 0.95)).mean() * math.sqrt(math.pi) / 2)

    @cached_property
    def ascending(self) -> Floats:
        return np.sort(self.value)

    def smoothed(self, span: int) -> Floats:
        """The values that a signal with that `smooth` compares. It has none in an entity's first span."""
        half_life = pd.Timedelta(microseconds=math.ceil(span * math.log(2)))
        by_entity = pd.Series(self.value).groupby(self.entity)
        means = by_entity.ewm(halflife=half_life, times=pd.Series(self.time.astype("M8[us]"))).mean().to_numpy()
        started = self.time[~self.follows][np.cumsum(~self.follows) - 1]
        return np.asarray(means[self.time - started >= span])


def readable(value: float, within: float) -> float:
    """The value with no more digits than keep it `within` that much.

    >>> readable(47.9123, 0.06), readable(9071.4, 12)
    (47.9, 9070.0)
    """
    return float(round(value, -math.floor(math.log10(2 * within)))) + 0.0 if within > 0 else float(value)


def threshold(series: Series, reading: str, way: str, level: float, smooth: int = 0, delay: int = 0) -> Signal:
    """With a deadband of twice the noise that is left after smoothing, but well inside the reading's range."""
    values, count = series.ascending, len(series.value)
    spread = values[-1 - count // 100] - values[count // 100] or values[-1] - values[0]
    # Rounding moves the level past at most a tenth of the samples outside it, however skewed or stepped they are.
    place = int(np.searchsorted(values, level).clip(1, count - 1))
    slack = min(place, count - place) // 10
    room = 0.9 * min(level - values[place - 1 - slack], values[place + slack] - level)
    level = readable(level, min(room, spread / 200) if room > 0 else spread / 200)
    # It must clear at values that are common, even if the reading rests just inside the level.
    to_common = values[-1 - count // 5] - level if way == "below" else level - values[count // 5]
    noise = series.noise / math.sqrt(1 + 2 * smooth / series.interval)
    deadband = max(min(2 * noise, spread / 8, 0.8 * to_common), 0)
    content = {"reading": reading, way: level, "deadband": readable(deadband, deadband / 5)}
    return Signal.parse(content | {"smooth": format_duration(smooth), "delay": format_duration(delay)})


def fit_limits(log: Batch, reading: str, share: float, smooth: int = 0, delay: int = 0) -> list[Signal]:
    """A `below` and an `above`, each with about that share of the samples outside. A side with none is left out."""
    series = Series.of(log, reading)
    if not series.varies or not len(values := series.smoothed(smooth) if smooth else series.value):
        return []
    limits = (("below", level_below(values, share)), ("above", -level_below(-values, share)))
    return [threshold(series, reading, way, level, smooth, delay) for way, level in limits if not math.isnan(level)]


def level_below(values: Floats, share: float) -> float:
    """Midway between two values, so that a reading that moves in steps never sits on it. NaN if none has few enough."""
    cut = np.quantile(values, share, method="higher")
    lower = values[values < cut]
    return float(cut + lower.max()) / 2 if len(lower) else math.nan


def fit_health(series: Series, reading: str) -> list[Signal]:
    """Silent, and stuck, for several times as long as is usual. A reading that often rests cannot be stuck."""
    if series.follows.sum() < FEWEST_SAMPLES:
        return []
    # A higher quantile would take the faults in the history for usual. Four times this one is rare by chance.
    spans = {"silent": max(4 * int(np.quantile(series.intervals, 0.95)), 5 * series.interval)}
    is_repeat = series.follows & (np.diff(series.value, prepend=0) == 0)
    if is_repeat.sum() < series.follows.sum() / 2:
        starts = np.flatnonzero(~is_repeat)
        repeats = int(np.quantile(np.diff(starts, append=len(is_repeat)), 0.95, method="higher"))
        spans["stuck"] = (4 * repeats + 1) * int(np.quantile(series.intervals, 0.9))
    return [Signal.parse({"reading": reading, kind: format_duration(round_up(span))}) for kind, span in spans.items()]


def fit_states(log: Batch, readings: Sequence[str], count: int | None = None, delay: int | None = None) -> list[Signal]:
    """Operating states by k-means. With no `count`, as many as the data clearly has, which may be none."""
    every = {reading: series for reading in readings if (series := Series.of(log, reading)).varies}
    table = _held_values(every) if every else pd.DataFrame()
    if table.empty:
        return []
    # k-means would rather halve a reading that is only noise than set a rare state apart.
    modal = [] if count else [name for name in table if has_modes(table[name].to_numpy())]
    table = table[modal] if modal else table
    names, means, spreads = list(map(str, table)), table.mean().to_numpy(), table.std().to_numpy()
    points = (table.to_numpy() - means) / spreads
    distinct = len(np.unique(points, axis=0))
    fits = (k_means(points, each) for each in ([count] if count else range(_MOST_STATES, 1, -1)) if each <= distinct)
    if (fit := next((each for each in fits if count or are_apart(points, each)), None)) is None:
        return []
    centres: dict[str, Any] = {}
    # The reading that best tells them apart, or two if one cannot, gives each state a name that says something.
    gaps = np.diff(np.sort(fit, axis=0), axis=0).min(axis=0)
    telling = [gaps.argmax()] if gaps.max() > 0.2 else np.sort(np.argsort(-np.ptp(fit, axis=0))[:2])
    for number, centre in enumerate(sorted(means + fit * spreads, key=lambda each: each[telling[0]]), 1):
        values = dict(zip(names, map(readable, centre, spreads / 100), strict=True))
        words = ", ".join(f"{names[each][:100]} near {values[names[each]]:.12g}" for each in telling)
        centres[f"state {number} ({words})"] = values
    units = dict(zip(names, map(readable, spreads, spreads / 100), strict=True))
    delay = round_up(2 * min(every[name].interval for name in names)) if delay is None else delay
    return [Signal.parse({"states": {"spreads": units, "centres": centres}, "delay": format_duration(delay)})]


def _held_values(every: dict[str, Series]) -> pd.DataFrame:
    """Each reading's last value at some samples of the commonest, if it varies and is known at half of them."""
    base = max(every.values(), key=lambda series: len(series.time))
    # Every nth sample could keep step with a cycle.
    some = np.random.default_rng(0).permutation(len(base.time))[:_MOST_FOR_STATES]
    at, columns = Moments(base.entity, base.time)[np.sort(some)], {}
    for name, series in every.items():
        places = Moments(series.entity, series.time).places_after(at.entity, at.time, 0) - 1
        if (is_known := (places >= 0) & (series.entity[places] == at.entity)).mean() > 0.5:
            # A few error codes would otherwise be a state, and dwarf the others.
            bounds = np.quantile(series.value, [_WILD_SHARE, 1 - _WILD_SHARE], method="nearest")
            columns[name] = np.where(is_known, series.value[places].clip(*bounds), np.nan)
    table = pd.DataFrame(columns).dropna()
    return table.loc[:, table.max() > table.min()]
