"""Times as text or numbers, to and from microseconds since the epoch."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forewarn.arrays import Floats, Ints
from forewarn.durations import DAY, MINUTE, NEVER
from forewarn.errors import InputError, quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST, _LATEST = ((datetime(year, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND for year in (1000, 9000))

# An epoch number is in seconds below the first of these, then in milliseconds, microseconds and nanoseconds.
_EPOCH_UNIT_LIMITS = np.array([10**11, 10**14, 10**17])
_NANOSECONDS_IN_UNIT = np.array([10**9, 10**6, 10**3, 1])


def parse_times(column: pa.Array, timezone: str) -> tuple[Ints, dict[int, str]]:
    """Return the times, and what is wrong with each row that has none."""
    if pa.types.is_duration(column.type) or isinstance(column.type, pa.BaseExtensionType):
        raise InputError(f"the time column holds {column.type}. Convert it to timestamps.")
    try:
        times = _parse_column(column, timezone)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        times = np.full(len(column), NEVER)
    # Whatever Arrow cannot take whole (mixed spellings, a bad row) is read one value at a time.
    faults = {}
    rest = np.flatnonzero((times < _EARLIEST) | (times >= _LATEST))
    if len(rest):
        for row, value in zip(rest.tolist(), column.take(rest).cast(pa.string()).to_pylist(), strict=True):
            try:
                times[row] = parse_time(value, timezone)
            except InputError as error:
                faults[row] = str(error)
    return times, faults


def parse_time(value: object, timezone: str = "UTC") -> int:
    """Read one ISO 8601 time, datetime or epoch number.

    >>> parse_time("1970-01-01T01:00:02+01:00"), parse_time("2")
    (2000000, 2000000)
    """
    text = "" if value is None else str(value).strip()
    if not text:
        raise InputError("the time is missing.")
    try:
        number = Decimal(text)
        unit = sum(abs(number) >= limit for limit in _EPOCH_UNIT_LIMITS.tolist())
        # Digits past the microsecond are dropped, but a float's last digits are only its rounding error.
        exact = max(min(number, Decimal("1e21")), Decimal("-1e21")) * int(_NANOSECONDS_IN_UNIT[unit])
        time = int(exact) // 1000 if number == int(exact) else round(exact / 1000)
    except ArithmeticError:
        time = (_parse_iso(text, timezone) - _EPOCH) // _MICROSECOND
    if not _EARLIEST <= time < _LATEST:
        raise InputError(f"{quoted(text)} is not a time between the years 1000 and 9000.")
    return time


def format_times(times: Ints) -> list[str]:
    """ISO 8601 in UTC, with no more decimals than each time needs: none, three or six."""
    texts = np.datetime_as_string(times.astype("datetime64[us]")).tolist()
    return [text.removesuffix("000").removesuffix(".000") + "Z" for text in texts]


def format_time(time: int) -> str:
    return format_times(np.array([time]))[0]


def times_of_day(times: Ints, timezone: str) -> Ints:
    """What a clock on the wall in that zone shows, in microseconds since midnight."""
    minutes, minute_of = np.unique(times // MINUTE, return_inverse=True)
    zone = ZoneInfo(timezone)
    offsets = [datetime.fromtimestamp(60 * minute, zone).utcoffset() or timedelta() for minute in minutes.tolist()]
    local: Ints = times + np.array([offset // _MICROSECOND for offset in offsets], np.int64)[minute_of]
    return local % DAY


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


def _parse_column(column: pa.Array, timezone: str) -> Ints:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.string(), pa.large_string()):
        column = column.cast(_type_of_text(column))
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _from_epoch(column.to_numpy(zero_copy_only=False))
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("us"))
    if not pa.types.is_timestamp(column.type):
        raise pa.ArrowInvalid("not a column of times")
    if column.type.tz is None and timezone != "UTC":
        column = pc.assume_timezone(column, timezone)
    return np.asarray(column.to_numpy(zero_copy_only=False).astype("datetime64[us]").view(np.int64))


def _type_of_text(column: pa.Array) -> pa.DataType:
    """The type that a sample fits. A failing cast of the whole column would cost more than a good one."""
    sample = column[:64]
    for candidate in (pa.int64(), pa.float64(), *(pa.timestamp(u, z) for u in ("us", "ns") for z in ("UTC", None))):
        try:
            sample.cast(candidate)
        except pa.ArrowInvalid:
            continue
        return candidate
    raise pa.ArrowInvalid("the times have no one type")


def _from_epoch(numbers: Ints | Floats) -> Ints:
    """NEVER where a number is not finite, or is a float too large to be exact."""
    whole = numbers.dtype.kind != "f"
    usable = np.abs(numbers, dtype=np.float64) < (9e18 if whole else 2**53)
    given = np.where(usable, numbers, 0).astype(np.int64 if whole else np.float64)
    scale = _NANOSECONDS_IN_UNIT[np.searchsorted(_EPOCH_UNIT_LIMITS, np.abs(given), side="right")] // 1000
    times = np.where(scale, given * scale, given // 1000)
    return np.where(usable, times if whole else np.rint(times).astype(np.int64), NEVER)
