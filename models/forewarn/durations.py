"""Durations as people write them, held as whole microseconds."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Final

from forewarn.errors import InputError, quoted

SECOND: Final = 1_000_000
MINUTE: Final = 60 * SECOND
HOUR: Final = 60 * MINUTE
DAY: Final = 24 * HOUR

# Beyond every time and duration, yet small enough that sums of a few do not overflow int64.
FOREVER: Final = 1 << 60
NEVER: Final = -FOREVER

_LONGEST = 36_500 * DAY
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1_000, "us": 1}
_PART = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) ?(ms|us|d|h|m|s) ?")


def parse_duration(value: object) -> int:
    """Read `500ms`, `90s`, `1h30m`, `-2s` or a timedelta.

    >>> parse_duration("1m30s")
    90000000
    """
    if isinstance(value, timedelta):
        length = value // timedelta(microseconds=1)
    else:
        text = str(value).strip()
        parts = text.removeprefix("-")
        if parts != "0" and (not parts or _PART.sub("", parts)):
            raise InputError(f"{quoted(value)} is not a duration. Write it with a unit: 500ms, 90s, 15m, 2h or 44d.")
        length = round(sum(Decimal(number) * _UNITS[unit] for number, unit in _PART.findall(parts)))
        length = length if parts == text else -length
    if abs(length) > _LONGEST:
        raise InputError(f"{quoted(value)} is longer than the limit of 36500d.")
    return length


def format_duration(length: int) -> str:
    """Write a duration exactly, in the largest unit that divides it.

    >>> format_duration(90 * SECOND), format_duration(0)
    ('90s', '0s')
    """
    return next(f"{length // size}{unit}" for unit, size in _UNITS.items() if length % size == 0) if length else "0s"


def describe_duration(length: float) -> str:
    """Write a duration for people, to about three digits.

    >>> describe_duration(754_321_000)
    '12.6m'
    """
    unit = next((unit for unit, size in _UNITS.items() if abs(length) >= size * (2 if size > SECOND else 1)), "s")
    return f"{round(length / _UNITS[unit], 1):g}{unit}"


def round_up(length: int) -> int:
    """The next duration that reads well, at most a tenth longer.

    >>> format_duration(round_up(754_321_000))
    '13m'
    """
    step = readable_step(length)
    return -(-length // step) * step


def round_down(length: int) -> int:
    """The previous duration that reads well, at most a tenth shorter."""
    return length - length % readable_step(length)


def readable_step(length: int) -> int:
    """The largest round duration that is at most a tenth of this one."""
    steps = (DAY, HOUR, 10 * MINUTE, MINUTE, 10 * SECOND, SECOND, 100_000, 10_000, 1_000)
    return next((step for step in steps if 10 * step <= length), 1)
