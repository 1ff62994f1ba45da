"""The days and clock times that a column of text spells, before day order and zones are settled."""

from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forewarn.arrays import Bools, Ints
from forewarn.durations import DAY, NEVER, SECOND
from forewarn.observations.shapes import bytes_of, shapes_of
from forewarn.observations.spellings import Spelling, spelling_for

SmallInts: TypeAlias = NDArray[np.int32]

ORDERS = ("day-first", "month-first", "year-first")
NO_DAY = -(2**31)

_FIRST_YEAR_OF_1900S = 69  # As in POSIX.
_ROWS_IN_CACHE = 1 << 14


class Written(NamedTuple):
    """`times` is what the clock showed, less any offset, or NEVER.

    For the `open_rows`, whose date depends on the order, it counts from midnight, and `days` has a line for each of
    ORDERS, with the days since 1970 or NO_DAY. `spellings` has the rows of each spelling.
    """

    times: Ints
    open_rows: Ints
    days: SmallInts
    spellings: list[tuple[Spelling, Ints]]

    def in_order(self, order: int | None) -> Ints:
        if not len(self.open_rows):
            return self.times
        times = self.times.copy()
        days = np.full(len(self.open_rows), NO_DAY) if order is None else self.days[order].astype(np.int64)
        clock = times[self.open_rows]
        times[self.open_rows] = np.where((days == NO_DAY) | (clock == NEVER), NEVER, days * DAY + clock)
        return times


def read_written(texts: pa.Array, pattern: str | None = None, compact_widths: tuple[int, ...] = ()) -> Written:
    shapes = shapes_of(texts)
    found = [spelling_for(shape, pattern, compact_widths) for shape in shapes.distinct]
    times, spellings = np.full(len(texts), NEVER), []
    open_rows, open_days = [np.empty(0, np.int64)], [np.empty((len(ORDERS), 0), np.int32)]
    starts, content = bytes_of(texts)
    for spelling, rows in _rows_of_each(found, shapes.of_row):
        spellings.append((spelling, rows))
        if spelling.kind != "date":
            continue
        width = max(end for _, end in spelling.digits.values())
        # A record at every byte, so that one gather copies whole rows.
        records: NDArray[np.void] = np.ndarray(len(content) - width + 1, f"V{width}", content, strides=(1,))
        for start in range(0, len(rows), _ROWS_IN_CACHE):
            part = rows[start : start + _ROWS_IN_CACHE]
            parts = _numbers_in(records[starts[part]].view(np.uint8).reshape(-1, width), spelling)
            clock, is_real = _clock(parts, spelling)
            if spelling.needs_order:
                open_rows.append(part)
                open_days.append(_days_in_each_order(parts, spelling))
            else:
                days = _days(parts, spelling)
                is_real &= days != NO_DAY
                clock += days * np.int64(DAY)
            clock[~is_real] = NEVER
            times[part] = clock
    rows, days = np.concatenate(open_rows), np.concatenate(open_days, axis=1)
    in_sequence = np.argsort(rows, kind="stable")
    return Written(times, rows[in_sequence], days.take(in_sequence, axis=1), spellings)


def _rows_of_each(spellings: list[Spelling | None], shape_of_row: SmallInts) -> list[tuple[Spelling, Ints]]:
    known = [(shape, spelling) for shape, spelling in enumerate(spellings) if spelling]
    if len(known) <= 8:
        groups = [(spelling, np.flatnonzero(shape_of_row == shape)) for shape, spelling in known]
    else:
        by_shape = np.argsort(shape_of_row.astype(np.min_scalar_type(len(spellings))), kind="stable")
        rows = np.split(by_shape, np.cumsum(np.bincount(shape_of_row, minlength=len(spellings))))
        groups = [(spelling, rows[shape]) for shape, spelling in known]
    return [group for group in groups if len(group[1])]


def _numbers_in(characters: NDArray[np.uint8], spelling: Spelling) -> dict[str, SmallInts]:
    numbers = {}
    digits = characters - np.uint8(ord("0"))
    for part, (start, end) in spelling.digits.items():
        number = digits[:, start].astype(np.int32)
        for place in range(start + 1, min(end, start + 6)):
            number *= 10
            number += digits[:, place]
        numbers[part] = number
    return numbers


def _clock(parts: dict[str, SmallInts], spelling: Spelling) -> tuple[Ints, Bools]:
    """The time since midnight less the offset, and whether a clock can show it."""
    zero = np.zeros_like(next(iter(parts.values())))
    hour, minute, second, fraction = (parts.get(part, zero) for part in ("hour", "minute", "second", "fraction"))
    is_real = (minute < 60) & (second < 60)
    if spelling.half:
        is_real &= (hour <= 12) & (hour >= (spelling.half == "p"))
        hour = hour % 12 + 12 * (spelling.half == "p")
    seconds = (hour * 60 + minute) * 60 + second
    is_real &= (hour < 24) | ((seconds == DAY // SECOND) & (fraction == 0))
    if spelling.offset_sign:
        hour, minute, second = (parts.get(f"offset_{part}", zero) for part in ("hour", "minute", "second"))
        is_real &= (hour < 24) & (minute < 60) & (second < 60)
        seconds -= spelling.offset_sign * ((hour * 60 + minute) * 60 + second)
    clock = seconds.astype(np.int64)
    clock *= SECOND
    if "fraction" in parts:
        clock += fraction * 10 ** max(6 - spelling.width("fraction"), 0)
    return clock, is_real


def _days(parts: dict[str, SmallInts], spelling: Spelling) -> SmallInts:
    year = _full_year(parts["year"], spelling.width("year"))
    if "day_of_year" not in parts:
        return _days_since_1970(year, parts.get("month", np.full_like(year, spelling.month)), parts["day"])
    one = np.ones_like(year)
    days = _days_since_1970(year, one, one) + parts["day_of_year"] - 1
    return np.where((parts["day_of_year"] > 0) & (days <= _days_since_1970(year, 12 * one, 31 * one)), days, NO_DAY)


def _days_in_each_order(parts: dict[str, SmallInts], spelling: Spelling) -> SmallInts:
    first, last = parts["first"], parts["last"]
    middle = parts.get("middle", np.full_like(first, spelling.month))
    days = np.full((len(ORDERS), len(first)), NO_DAY, np.int32)
    if spelling.width("last") > 1:
        year = _full_year(last, spelling.width("last"))
        days[0] = _days_since_1970(year, middle, first)
        days[1] = days[0] if spelling.month else _days_since_1970(year, first, middle)
    if spelling.width("first") == 2 and spelling.width("last") <= 2:
        days[2] = _days_since_1970(_full_year(first, 2), middle, last)
    return days


def _full_year(year: SmallInts, width: int) -> SmallInts:
    return year if width == 4 else year + np.where(year < _FIRST_YEAR_OF_1900S, np.int32(2000), np.int32(1900))


def _days_since_1970(year: SmallInts, month: SmallInts, day: SmallInts) -> SmallInts:
    starts, place = _month_starts(), (year * 12 + month - 1).astype(np.int64)
    days = starts.take(place, mode="clip") + day - 1
    days[(month < 1) | (month > 12) | (day < 1) | (year < 1) | (days >= starts[1:].take(place, mode="clip"))] = NO_DAY
    return days


@cache
def _month_starts() -> SmallInts:
    return (np.arange(12 * 10_000 + 1) - 12 * 1970).astype("datetime64[M]").astype("datetime64[D]").astype(np.int32)
