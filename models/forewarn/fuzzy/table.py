"""The table of regressors: a row for each sample of the output, and a column for each reading and lag.

It follows the soft sensor's rule (`signals.language.Predicted`), so a model fitted here means the same live.
Nothing in it depends on the order of the input's rows or columns.
"""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from forewarn.arrays import Bools, Floats, Ints, ranges
from forewarn.durations import SECOND, format_duration, round_up
from forewarn.errors import InputError, listed, quoted
from forewarn.observations.batch import Batch

# Columns of the table, in rising order.
Structure: TypeAlias = tuple[int, ...]

FEWEST_ROWS = 50
_MOST_ROWS = 12_000
_MOST_CELLS = 24_000_000
_MOST_REGRESSORS = 10_000
_STRETCH = 60
_HELD_OUT = 0.3

_log = logging.getLogger(__name__)


class Regressor(NamedTuple):
    reading: str
    lag: int

    def __str__(self) -> str:
        return f"{self.reading}(k-{self.lag})" if self.lag else f"{self.reading}(k)"


@dataclass(frozen=True)
class Table:
    """Rows are by entity, then time. `sample` rises by 1 only from a sample to its entity's next."""

    output: str
    regressors: list[Regressor]
    gap: int
    values: Floats
    target: Floats
    time: Ints
    sample: Ints

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return replace(
            self, values=self.values[rows], target=self.target[rows], time=self.time[rows], sample=self.sample[rows]
        )

    @property
    def follows(self) -> Bools:
        """Whether each row is the sample right after the row before."""
        return np.equal(np.diff(self.sample, prepend=self.sample[:1]), 1)

    def split(self) -> tuple[Self, Self]:
        """The earlier rows, to learn from, and the later ones, which are held out."""
        order, cut = np.argsort(self.time, kind="stable"), round(len(self) * (1 - _HELD_OUT))
        return self[np.sort(order[:cut])], self[np.sort(order[cut:])]

    def thinned(self, most: int) -> Self:
        return self[_stretches(len(self), most)]

    def own_lags(self, structure: Structure) -> dict[int, int]:
        """The lags of the output itself, by their places in the structure."""
        chosen = (self.regressors[column] for column in structure)
        return {place: lag for place, (reading, lag) in enumerate(chosen) if reading == self.output}


class _Instants:
    """The instants of a log, by entity's name and then time."""

    def __init__(self, log: Batch) -> None:
        entity = np.argsort(np.argsort(np.array(log.entities, object)))[log.entity]
        self._order = np.lexsort((log.time, entity))
        entity, time = entity[self._order], log.time[self._order]
        is_new = (np.diff(entity, prepend=-1) != 0) | (np.diff(time, prepend=0) != 0)
        self._of_row, self.entity, self.time = np.cumsum(is_new) - 1, entity[is_new], time[is_new]

    def having(self, reading: Floats) -> tuple[Ints, Floats]:
        """Those with a value of the reading, and the mean there."""
        values = reading[self._order]
        instant, values = self._of_row[np.isfinite(values)], values[np.isfinite(values)]
        starts = np.flatnonzero(np.diff(instant, prepend=-1))
        if len(starts) == len(values):
            return instant, values
        # Sums round differently in another order, and equal values must have exactly that mean.
        values, sizes = values[np.lexsort((values, instant))], np.diff(starts, append=len(values))
        return instant[starts], values[starts] + np.add.reduceat(values - values[starts].repeat(sizes), starts) / sizes

    def held(self, reading: Floats, at: Ints) -> Floats:
        """The entity's latest value at each of those instants, or NaN before its first."""
        instants, values = self.having(reading)
        latest = np.searchsorted(instants, at, side="right") - 1
        is_own = np.append(self.entity[instants], -1)[latest] == self.entity[at]
        return np.where(is_own, np.append(values, np.nan)[latest], np.nan)


def build_table(log: Batch, output: str, lags: range, gap: int | None = None) -> Table:
    """Only complete rows are kept, and only columns that vary."""
    regressors = [Regressor(name, lag) for name in sorted(log.readings) for lag in lags if lag or name != output]
    if not regressors:
        raise InputError(f"With no lags, {quoted(output)} needs another reading to be predicted from.")
    if len(regressors) > _MOST_REGRESSORS:
        raise InputError(
            f"{len(regressors):,} readings and lags are over the limit of {_MOST_REGRESSORS:,}. "
            "Name fewer readings (--reading), or lower --max-lag."
        )
    instants = _Instants(log)
    samples, target = instants.having(log.readings[output])
    time, is_first = instants.time[samples], np.diff(instants.entity[samples], prepend=-1) != 0
    intervals = np.diff(time, prepend=0)
    gap = _usual_gap(intervals[~is_first]) if gap is None else gap
    restarts = is_first | (intervals > gap)
    rows = np.flatnonzero(places_in_stretches(restarts) >= lags[-1])
    rows = rows[_stretches(len(rows), min(_MOST_ROWS, _MOST_CELLS // len(regressors)))]
    lagged = samples[rows[:, None] - np.array(lags)]
    values = np.hstack(
        [
            instants.held(log.readings[name], lagged)[:, int(name == output and 0 in lags) :]
            for name in sorted(log.readings)
        ]
    )
    table = Table(output, regressors, gap, values, target[rows], time[rows], rows + np.cumsum(restarts)[rows])
    table = _complete(table) if len(table) >= FEWEST_ROWS else table
    if len(table) < FEWEST_ROWS:
        advice = f" A sample needs {lags[-1]} before it, at most {format_duration(gap)} apart (--max-lag, --gap)."
        raise InputError(
            f"{quoted(output)} has {len(table)} usable samples of {len(samples):,}, and it takes {FEWEST_ROWS}."
            + advice * (len(samples) >= FEWEST_ROWS and lags[-1] > 0)
        )
    _log.info(f"Using {len(table):,} of {len(samples):,} samples, and {len(table.regressors):,} candidate regressors.")
    return table


def places_in_stretches(starts: Bools) -> Ints:
    """How many rows each is after the latest start."""
    rows = np.arange(len(starts))
    return rows - np.maximum.accumulate(rows * starts)


def _usual_gap(intervals: Ints) -> int:
    if not len(intervals):
        return SECOND
    usual, long = np.quantile(intervals, [0.5, 0.9])
    # On a regular clock one missed sample shifts every lag, so it counts as a gap.
    is_regular = np.mean(np.abs(intervals - usual) <= usual / 10) > 0.7
    return round_up(int(1.5 * usual if is_regular else 3 * long))


def _stretches(rows: int, most: int) -> Ints:
    """At most that many rows, in evenly spread stretches, since a free run needs consecutive ones."""
    if rows <= most:
        return np.arange(rows)
    starts = np.linspace(0, rows - _STRETCH, most // _STRETCH).astype(np.int64)
    return ranges(starts, np.full(len(starts), _STRETCH))


def _complete(table: Table) -> Table:
    """Give up the readings with the most holes, where keeping them would cost over half of the rows."""
    holes, names = _is_unusable(table.values), np.array([each.reading for each in table.regressors])
    holes_of = {name: holes[:, names == name].any(axis=1) for name in dict.fromkeys(names.tolist())}
    lost, sparse = _is_unusable(table.target[:, None])[:, 0], []
    for name in sorted(holes_of, key=lambda name: int(holes_of[name].sum())):
        if np.mean(lost | holes_of[name]) > 0.5:
            sparse.append(name)
        else:
            lost |= holes_of[name]
    if sparse:
        _log.warning(f"Left out, because too many samples lack them: {listed(sparse)}.")
    table = table[~lost]
    columns = np.flatnonzero(~np.isin(names, sparse) & (table.values != table.values[:1]).any(axis=0))
    return replace(table, values=table.values[:, columns], regressors=[table.regressors[each] for each in columns])


def _is_unusable(values: Floats) -> Bools:
    """Missing, or as wild as a sensor's error code: one such value would decide any least-squares fit."""
    is_missing = ~(np.abs(values) < 1e100)
    ordered, last = np.sort(np.where(is_missing, np.nan, values), axis=0), (~is_missing).sum(axis=0) - 1
    low, high = np.take_along_axis(ordered, np.array([last // 100, last - last // 100]), axis=0)
    reach = np.where(high > low, 10 * (high - low), np.inf)
    unusable: Bools = is_missing | (values < low - reach) | (values > high + reach)
    return unusable
