"""Whether the day, the month or the year comes first. Only what is impossible counts, never what is likely."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forewarn.arrays import Bools, Floats, Ints
from forewarn.durations import DAY, NEVER, SECOND
from forewarn.errors import InputError, quoted
from forewarn.observations.written_times import NO_DAY, ORDERS, SmallInts, Written

_MOST_TYPING_ERRORS = 3
_FEWEST_IN_SEQUENCE = 5
_MOST_FOR_ONE_ROW_TO_SETTLE = 100
_TOLERANCE = 2 * SECOND
_LEAST_SPAN_IN_A_DAY = 60 * SECOND
_MONTHS = "January February March April May June July August September October November December"


class AmbiguousDates(InputError):
    """`row` is the one that the message quotes, and `orders` are those that the column allows."""

    def __init__(self, message: str, row: int = 0, orders: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.row, self.orders = row, orders


class Settled(NamedTuple):
    """A place in ORDERS, and a row that shows it. There is no such row if the order changes nothing."""

    order: int
    row: int | None


def settle_order(written: Written, texts: pa.Array) -> Settled:
    """The order that the most rows allow."""
    days, rows = written.days, written.open_rows
    fits = days != NO_DAY
    counts = fits.sum(axis=1)
    best, *others = np.argsort(-counts, kind="stable").tolist()
    rivals = [order for order in others if counts[order] and not np.array_equal(days[order], days[best])]
    if tied := [order for order in rivals if counts[order] == counts[best]]:
        cause = "no row settles it"
        if (fits[best] != fits[tied[0]]).any():
            one, other = (int(rows[np.argmax(fits[a] & ~fits[b])]) for a, b in ((best, tied[0]), (tied[0], best)))
            cause = f"{_shown(texts, one)} and {_shown(texts, other)} contradict each other"
        raise _ambiguous(
            written, texts, [order for order in range(len(ORDERS)) if counts[order] == counts[best]], cause
        )
    for rival in rivals:
        shows = fits[best] & ~fits[rival]
        matters = (fits[best] & fits[rival] & (days[best] != days[rival])).any()
        if matters and _may_be_typing_errors(days[best, fits[best]], shows[fits[best]]):
            cause = f"{_shown(texts, int(rows[np.argmax(shows)]))}, which would settle it, may be a typing error"
            raise _ambiguous(written, texts, sorted([best, rival]), cause)
    shows = fits[best] & ~fits[rivals[:1]].any(axis=0)
    is_shown = shows.any() and (bool(rivals) or not np.array_equal(days[0], days[1]) or best == 2)
    return Settled(best, int(rows[np.argmax(shows)]) if is_shown else None)


def way_out(orders: list[int]) -> str:
    return f"Add {' or '.join(f'--{ORDERS[order]}' for order in orders)}, or `dates` under `fields`."


def follows(numbers: Floats, times: Ints) -> bool:
    """Whether the numbers are the times on another scale.

    A count of rows follows monthly dates read as daily ones, so the scale must also hold within a day.
    """
    usable = np.isfinite(numbers) & (times != NEVER)
    if 2 * usable.sum() <= len(times):
        return False
    in_sequence = np.argsort(times[usable], kind="stable")
    numbers, times = numbers[usable][in_sequence], times[usable][in_sequence]
    firsts = np.flatnonzero(np.diff(times // DAY, prepend=NEVER // DAY))
    spans = np.maximum.reduceat(times, firsts) - times[firsts]
    if spans.max() < _LEAST_SPAN_IN_A_DAY or np.count_nonzero(np.diff(times)) < 2 or numbers.min() == numbers.max():
        return False
    scaled = numbers / np.abs(numbers).max()
    scaled, elapsed = scaled - scaled.mean(), (times - times[0]) - (times - times[0]).mean()
    slope = (scaled * elapsed).sum() / (scaled * scaled).sum()
    return bool(np.abs(elapsed - slope * scaled).max() <= _TOLERANCE)


def _may_be_typing_errors(days: SmallInts, shows: Bools) -> bool:
    """Whether the rows that show an order are very few, and break the sequence of the others."""
    if shows.sum() > _MOST_TYPING_ERRORS or (~shows).sum() < _FEWEST_IN_SEQUENCE:
        return False
    rest = days[~shows].astype(np.int64)
    steps = np.diff(rest)
    up, down = (steps > 0).sum(), (steps < 0).sum()
    if 10 * min(up, down) > len(steps):
        return bool(shows.sum() == 1 and len(days) > _MOST_FOR_ONE_ROW_TO_SETTLE)
    for direction in [1] * int(up >= down) + [-1] * int(down >= up):
        padded = np.concatenate(([NO_DAY], direction * rest, [-NO_DAY]))
        places = np.flatnonzero(shows) - np.arange(shows.sum())
        before, day, after = padded[places], direction * days[shows], padded[places + 1]
        # Where the others start again, as for the next machine, it is enough to continue one side.
        if np.where(before <= after, (before <= day) & (day <= after), (before <= day) | (day <= after)).any():
            return False
    return True


def _ambiguous(written: Written, texts: pa.Array, orders: list[int], cause: str) -> AmbiguousDates:
    days = written.days[orders]
    differs = (days != days[0]).any(axis=0)
    place = int(np.argmax(differs.astype(np.int8) + (differs & (days != NO_DAY).all(axis=0))))
    row = int(written.open_rows[place])
    order_of = {day: order for order, day in reversed(list(zip(orders, days[:, place].tolist(), strict=True)))}
    dates = [date(1970, 1, 1) + timedelta(day) for day in sorted(order_of, key=order_of.__getitem__) if day != NO_DAY]
    if len(dates) > 1:
        has_years = len({day.year for day in dates}) > 1
        meanings = [f"{day.day} {_MONTHS.split()[day.month - 1]}{f' {day.year}' * has_years}" for day in dates]
        cause = f"{_shown(texts, row)} could be {' or '.join(meanings)}, and {cause}"
        orders = sorted(order_of.values())
    return AmbiguousDates(f"{cause}. {way_out(orders)}", row, tuple(ORDERS[order] for order in orders))


def _shown(texts: pa.Array, row: int) -> str:
    return quoted(texts[row].as_py().strip())
