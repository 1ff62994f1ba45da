"""Epoch numbers, and single times, as microseconds since the epoch."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forewarn.arrays import Floats, Ints
from forewarn.durations import DAY, NEVER
from forewarn.errors import InputError, quoted
from forewarn.observations.shapes import bytes_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
EARLIEST, LATEST = ((datetime(year, 1, 1, tzinfo=UTC) - _EPOCH) // MICROSECOND for year in (1000, 9000))

# An epoch number is in seconds below the first of these, then in milliseconds, microseconds and nanoseconds.
_EPOCH_UNIT_LIMITS = np.array([10**11, 10**14, 10**17])
_NANOSECONDS_IN_UNIT = np.array([10**9, 10**6, 10**3, 1])
UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_EXCEL_DAY_OF_1970 = 25569
_FIRST_SOUND_EXCEL_DAY = 61  # Before it, Excel counts a 29 February 1900.


def parse_time(value: object, timezone: str = "UTC") -> int:
    """Read one ISO 8601 time, datetime or epoch number.

    >>> parse_time("1970-01-01T01:00:02+01:00"), parse_time("2")
    (2000000, 2000000)
    """
    text = "" if value is None else str(value).strip()
    if not text:
        raise InputError("the time is missing.")
    try:
        time = _from_decimal(Decimal(text), None)
    except ArithmeticError:
        time = (_parse_iso(text, timezone) - _EPOCH) // MICROSECOND
    if not EARLIEST <= time < LATEST:
        raise InputError(f"{quoted(text)} is not a time between the years 1000 and 9000.")
    return time


def _parse_iso(text: str, timezone: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    except ValueError:
        raise InputError(
            f"{quoted(text)} is not a time. Write it as ISO 8601 (2026-04-03T10:02:11Z) or as an epoch number."
        ) from None
    if moment.tzinfo:
        return moment
    moment = moment.replace(tzinfo=ZoneInfo(timezone))
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise InputError(f"{quoted(text)} is skipped or repeated when clocks change in {timezone}. Add its UTC offset.")
    return moment


def unit_of(number: float) -> str:
    return list(UNITS)[int(np.searchsorted(_EPOCH_UNIT_LIMITS, abs(number), side="right"))]


def from_number_text(texts: pa.Array, kind: str, unit: str | None) -> Ints:
    if kind == "integer":
        with suppress(pa.ArrowInvalid):
            return from_epoch(texts.cast(pa.int64()).to_numpy(), unit)
    content = bytes_of(texts)[1]
    # Padding and commas lie outside this range of bytes.
    if content.min() < ord("-") or content.max() > ord("e"):
        texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), ",", ".")
    times = from_epoch(texts.cast(pa.float64()).to_numpy(), unit)
    if unit != "excel" and len(rest := np.flatnonzero(times == NEVER)):
        times[rest] = one_by_one(texts.take(rest), "UTC", unit)
    return times


def one_by_one(texts: pa.Array, timezone: str, unit: str | None = None) -> Ints:
    """For the rare values that need Python: ISO weeks, and numbers with more digits than a float has."""
    encoded = texts.dictionary_encode()
    times = np.full(len(encoded.dictionary), NEVER)
    for place, text in enumerate(encoded.dictionary.to_pylist()):
        with suppress(InputError, ArithmeticError):
            times[place] = _from_decimal(Decimal(text), unit) if unit else parse_time(text, timezone)
    return np.asarray(times.take(encoded.indices.to_numpy()))


def _from_decimal(number: Decimal, unit: str | None) -> int:
    place = list(UNITS).index(unit) if unit else sum(abs(number) >= limit for limit in _EPOCH_UNIT_LIMITS.tolist())
    # Digits past the microsecond are dropped, but a float's last digits are only its rounding error.
    exact = max(min(number, Decimal("1e21")), Decimal("-1e21")) * int(_NANOSECONDS_IN_UNIT[place])
    return int(exact) // 1000 if number == int(exact) else round(exact / 1000)


def from_epoch(numbers: Ints | Floats, unit: str | None) -> Ints:
    """NEVER where a number is not finite, is far out of range, or is a float too large to be exact."""
    whole = numbers.dtype.kind != "f"
    size = np.abs(numbers, dtype=np.float64)
    if unit == "excel":
        usable = (numbers >= _FIRST_SOUND_EXCEL_DAY) & (size < 1e7)
        days = np.where(usable, size, 0) - _EXCEL_DAY_OF_1970
        return np.where(usable, np.rint(days * (DAY // 1000)).astype(np.int64) * 1000, NEVER)
    nanoseconds = _NANOSECONDS_IN_UNIT[list(UNITS).index(unit)] if unit else 1
    usable = size < min(9e18 if whole else 2**53, 9e20 / nanoseconds)
    given = np.where(usable, numbers, 0).astype(np.int64 if whole else np.float64)
    if not unit:
        nanoseconds = _NANOSECONDS_IN_UNIT[np.searchsorted(_EPOCH_UNIT_LIMITS, np.abs(given), side="right")]
    scale = nanoseconds // 1000
    times = np.where(scale, given * scale, given // 1000)
    return np.where(usable, times if whole else np.rint(times).astype(np.int64), NEVER)
