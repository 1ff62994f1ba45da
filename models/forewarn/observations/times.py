"""Times as text or numbers, to and from microseconds since the epoch.

A time that could mean two things is a fault, never a guess. In a stream, no row's time depends on another row.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forewarn.arrays import Bools, Floats, Ints
from forewarn.durations import DAY, MINUTE, NEVER
from forewarn.errors import InputError, quoted
from forewarn.observations import zones
from forewarn.observations.date_order import AmbiguousDates as AmbiguousDates
from forewarn.observations.date_order import follows, settle_order, way_out
from forewarn.observations.numbers import filled, holds_numbers, parse_readings
from forewarn.observations.shapes import Column, as_text, decoded, in_one_piece, is_text, sample_of, shapes_of
from forewarn.observations.spellings import expression_for, is_time_of_day
from forewarn.observations.written_times import NO_DAY, ORDERS, Written, read_written

DateOrder: TypeAlias = Literal["day-first", "month-first", "year-first"]

_ORDER_NAMES: tuple[DateOrder, ...] = ("day-first", "month-first", "year-first")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST, _LATEST = ((datetime(year, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND for year in (1000, 9000))

# An epoch number is in seconds below the first of these, then in milliseconds, microseconds and nanoseconds.
_EPOCH_UNIT_LIMITS = np.array([10**11, 10**14, 10**17])
_NANOSECONDS_IN_UNIT = np.array([10**9, 10**6, 10**3, 1])
_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_EXCEL_DAY_OF_1970 = 25569
_FIRST_SOUND_EXCEL_DAY = 61  # Before it, Excel counts a 29 February 1900.

_ROWS_TO_JUDGE = 500
_COMPACT_DATE = (
    r"^\s*(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])[0-5]\d([0-5]\d(\d{3}|[.,]\d+)?)?)?\s*$"
)
_COMPACT_WIDTHS = (8, 12, 14, 17)
# An epoch number of these widths is past the year 2286, so one row is enough to tell.
_WIDTHS_OF_NO_EPOCH, _YEAR_2286 = (14, 17), 10**16
_HOW_TO_WRITE = "Write it as ISO 8601 (2026-04-03T10:02:11Z) or as an epoch number, or give `format` under `fields`."
_OUT_OF_RANGE = "is not a time between the years 1000 and 9000."


@dataclass(frozen=True)
class TimeRules:
    """What the user has said about a column of times. It `is_whole` unless it is one batch of a stream."""

    timezone: str = "UTC"
    dates: DateOrder | None = None
    format: str | None = None
    unit: Literal["s", "ms", "us", "ns", "excel"] | None = None
    repeated_hour: Literal["earlier", "later"] | None = None
    is_whole: bool = True

    def __post_init__(self) -> None:
        if self.format:
            expression_for(self.format)


def parse_times(
    column: Column, rules: TimeRules | str, entity: Ints | None = None, near: Ints | None = None
) -> tuple[Ints, dict[int, str]]:
    """Return the times, and what is wrong with each row that has none.

    A zone's name alone infers nothing: no order of day and month, and every number is an epoch number. `entity` and
    `near` (when each row arrived, or NEVER) serve only to settle the hour that is repeated when summer time ends.
    """
    if pa.types.is_duration(column.type) or isinstance(column.type, pa.BaseExtensionType):
        raise InputError(f"the time column holds {column.type}. Convert it to timestamps.")
    column = decoded(column)
    if isinstance(rules, str):
        reading = _Reading(column, TimeRules(rules, is_whole=False), ())
    else:
        reading = _Reading(column, rules, _compact_widths(column, rules))
    reading.read()
    reading.move_to_utc(entity, near)
    return reading.times, reading.faults()


def order_shown_by(column: Column, witnesses: Iterable[Column], rules: TimeRules) -> DateOrder | None:
    """The order of dates that other columns of the same rows show, if they show one and none disagrees."""
    written = read_written(_text_of(column))
    fits = (written.days != NO_DAY).sum(axis=1)
    if not fits.any():
        return None
    # An order that a few rows rule out stays in play, since those may be typing errors.
    orders = [order for order in range(len(ORDERS)) if 2 * fits[order] > fits.max()]
    if np.array_equal(written.days[0], written.days[1]) and 1 in orders:
        orders.remove(1)
    times = {order: _local_and_utc(written.in_order(order), rules.timezone) for order in orders}
    shown = set()
    for witness in map(decoded, witnesses):
        if holds_numbers(witness):
            numbers, _ = parse_readings({"": witness}, None, ())[""]
            followed = [order for order in orders if any(follows(numbers, each) for each in times[order])]
            shown.update(followed if len(followed) == 1 else [])
        elif is_text(witness) and _date_styles(read_written(_filled_sample(witness))) & _date_styles(written):
            texts = as_text(witness)
            with suppress(AmbiguousDates):
                order, row = settle_order(read_written(texts), texts)
                shown.update([] if row is None else [order])
    return _ORDER_NAMES[shown.pop()] if len(shown) == 1 and shown <= set(orders) else None


def has_only_times_of_day(column: Column) -> bool:
    """Judged by most of a sample, so that a bad row is later reported as one."""
    if pa.types.is_nested(column.type):
        return False
    shapes = shapes_of(_filled_sample(decoded(column)))
    count = np.array(list(map(is_time_of_day, shapes.distinct)), np.bool_)[shapes.of_row].sum()
    return bool(2 * count > len(shapes.of_row))


def has_only_dates(column: Column) -> bool:
    """Whether most of a sample are dates, and none has a time of day other than midnight."""
    if pa.types.is_nested(column.type):
        return False
    sample = _filled_sample(decoded(column))
    written = read_written(sample, None, _compact_widths(sample, TimeRules()))
    times = written.times[written.times != NEVER]
    count = len(times) - (written.days == NO_DAY).all(axis=0).sum()
    return bool(2 * count > len(sample) and not (times % DAY).any())


def joined(dates: Column, times: Column) -> pa.Array:
    """One column for `parse_times`. A row that lacks either part has no time."""
    days, clocks = (filled(_text_of(decoded(column))) for column in (dates, times))
    # Spreadsheets and databases fill the part that a cell lacks with midnight, or with their first day.
    if pc.match_substring(days, ":").true_count:
        days = pc.replace_substring_regex(days, r"[T ]+(0?0:00(:00(\.0+)?)?|12:00(:00)? ?AM)Z?$", "")
    if pc.match_substring(clocks, "-").true_count:
        clocks = pc.replace_substring_regex(clocks, r"^(1899-12-3[01]|19(00|04|70)-01-01)[T ]", "")
    # As a number, 09:02:11 has lost its first zero.
    is_number = pc.ascii_is_decimal(clocks)
    if pc.and_(is_number, pc.greater(pc.binary_length(clocks), 4)).true_count:
        clocks = pc.if_else(is_number, pc.utf8_lpad(clocks, 6, "0"), clocks)
    return pc.binary_join_element_wise(days, clocks, " ")


def spelling_of(column: Column, rules: TimeRules) -> str:
    """How the column is read, in a few words for a report."""
    column = decoded(column)
    if pa.types.is_temporal(column.type):
        return "dates" if pa.types.is_date(column.type) else "timestamps"
    if rules.format:
        return f"in the format {rules.format}"
    sample, widths = _filled_sample(column), _compact_widths(column, rules)
    written = read_written(sample, None, widths)
    if not written.spellings:
        return "not times"
    spelling, rows = max(written.spellings, key=lambda group: len(group[1]))
    if spelling.needs_order:
        return _order_of(_text_of(column), rules)
    if spelling.kind in ("integer", "decimal"):
        size = abs(float(sample[int(rows[0])].as_py().replace(",", ".")))
        unit = rules.unit or list(_UNITS)[int(np.searchsorted(_EPOCH_UNIT_LIMITS, size, side="right"))]
        return "Excel day numbers" if unit == "excel" else f"epoch {_UNITS[unit]}"
    if spelling.month:
        return "with month names"
    return "ISO 8601" if spelling.mark == "-" or spelling.kind == "week" else "year first"


def _order_of(texts: pa.Array, rules: TimeRules) -> str:
    if rules.dates:
        return f"{_in_words(ORDERS.index(rules.dates))}, as given"
    written = read_written(texts)
    if not (written.days != NO_DAY).any():
        return "not times"
    if rules.is_whole:
        with suppress(AmbiguousDates):
            order, row = settle_order(written, texts)
            if row is None:
                return "the same with day or month first"
            spelling = next(spelling for spelling, rows in written.spellings if row in rows)
            date = texts[row].as_py().encode()[spelling.digits["first"][0] : spelling.digits["last"][1]]
            return f"{_in_words(order)}, settled by {date.decode()}"
    return "day and month in an unknown order"


def _local_and_utc(shown: Ints, timezone: str) -> list[Ints]:
    """A column of numbers may count either, and they differ across a change of clocks."""
    is_real = (shown >= _EARLIEST) & (shown < _LATEST)
    local, utc = np.where(is_real, shown, NEVER), np.full(len(shown), NEVER)
    earlier, later = zones.instants(shown[is_real], timezone)
    utc[is_real] = np.where(earlier == later, earlier, NEVER)
    return [local] if timezone == "UTC" else [local, utc]


def _date_styles(written: Written) -> set[tuple[str, bool]]:
    return {(spelling.mark, spelling.width("last") == 4) for spelling, _ in written.spellings if spelling.needs_order}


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


class _Reading:
    """One column on its way to UTC. A row without a time holds NEVER, and the first cause given for it stands."""

    def __init__(self, column: Column, rules: TimeRules, compact_widths: tuple[int, ...]) -> None:
        self._column, self._rules, self._compact_widths = column, rules, compact_widths
        self.times: Ints = np.empty(0, np.int64)
        self._is_local: Bools = np.zeros(len(column), np.bool_)
        self._causes: list[tuple[Ints, str]] = []

    def read(self) -> None:
        try:
            self.times, self._is_local[:] = _cast(self._column, self._rules, self._compact_widths)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            self.times, self._is_local = self._read_text(_text_of(self._column), None)
        else:
            latest = _YEAR_2286 if self._compact_widths else _LATEST
            rest = np.flatnonzero((self.times < _EARLIEST) | (self.times >= latest))
            if len(rest) and not pa.types.is_temporal(self._column.type):
                self.times = self.times.copy()
                self.times[rest], self._is_local[rest] = self._read_text(_text_of(self._column.take(rest)), rest)
        self._refuse_out_of_range()

    def move_to_utc(self, entity: Ints | None, near: Ints | None) -> None:
        rules = self._rules
        if rules.timezone == "UTC" or not self._is_local.any():
            return
        is_local = self._is_local & (self.times != NEVER)
        if is_local.all():
            earlier, later = zones.instants(self.times, rules.timezone)
        else:
            earlier, later = self.times.copy(), self.times.copy()
            earlier[is_local], later[is_local] = zones.instants(self.times[is_local], rules.timezone)
        self.times = earlier
        if earlier is later or np.array_equal(earlier, later):
            return
        if rules.is_whole:
            self.times = zones.by_order_of_rows(earlier, later, entity)
        else:
            self.times = np.where(earlier == later, earlier, NEVER)
        rows = np.flatnonzero((earlier < later) & (self.times == NEVER))
        if rules.repeated_hour:
            self.times[rows] = (earlier if rules.repeated_hour == "earlier" else later)[rows]
        if near is not None:
            first, second, arrival = earlier[rows], later[rows], near[rows]
            closer = np.where(arrival <= (first + second) // 2, first, second)
            # A backlog that arrives hours later is always closer to the second, which shows nothing.
            is_shown = (closer - (second - first) <= arrival) & (arrival <= closer + (second - first))
            self.times[rows[is_shown]] = closer[is_shown]
        when = f"when clocks change in {rules.timezone}"
        self._causes += [
            (rows, f"is repeated {when}. Add its UTC offset, or --repeated-hour earlier or later."),
            (np.flatnonzero(earlier > later), f"is skipped {when}. Check the time zone, or add its UTC offset."),
        ]

    def faults(self) -> dict[int, str]:
        rows = np.flatnonzero(self.times == NEVER)
        if not len(rows):
            return {}
        fits = f"does not fit the time format {quoted(self._rules.format)}." if self._rules.format else ""
        causes = [*(cause for _, cause in self._causes), fits or f"is not a time. {_HOW_TO_WRITE}"]
        cause_of = np.full(len(rows), len(self._causes))
        for place, (faulty, _) in reversed(list(enumerate(self._causes))):
            cause_of[np.isin(rows, faulty)] = place
        texts = pc.utf8_trim_whitespace(_text_of(self._column.take(rows))).fill_null("").dictionary_encode()
        pairs, pair_of = np.unique(texts.indices.to_numpy() * np.int64(len(causes)) + cause_of, return_inverse=True)
        shown = texts.dictionary.take(pairs // len(causes)).to_pylist()
        messages = [
            f"{quoted(text)} {causes[cause]}" if text else "the time is missing."
            for text, cause in zip(shown, (pairs % len(causes)).tolist(), strict=True)
        ]
        return dict(zip(rows.tolist(), np.array(messages, object)[pair_of].tolist(), strict=True))

    def _refuse_out_of_range(self) -> None:
        rows = np.flatnonzero((self.times < _EARLIEST) | (self.times >= _LATEST))
        if len(rows := rows[self.times[rows] != NEVER]):
            self.times = self.times.copy()
            self.times[rows] = NEVER
            self._causes.append((rows, _OUT_OF_RANGE))

    def _read_text(self, texts: pa.Array, places: Ints | None) -> tuple[Ints, Bools]:
        """The times of the rows at `places` (default: all), and which of them are still in local time."""
        rules, causes = self._rules, list[tuple[Ints, str]]()
        written = read_written(texts, rules.format, self._compact_widths)
        times, is_local = _in_settled_order(written, texts, rules, causes), np.zeros(len(texts), np.bool_)
        numbers: dict[str, list[Ints]] = {}
        for spelling, rows in written.spellings:
            if spelling.kind != "date":
                numbers.setdefault(spelling.kind, []).append(rows)
                continue
            shown = times[rows]
            is_real = (shown >= _EARLIEST) & (shown < _LATEST)
            if not is_real.all():
                unreal, rows = rows[~is_real], rows[is_real]
                causes.append((unreal[times[unreal] == NEVER], "is not a time: there is no such date or time of day."))
            if not spelling.zone:
                is_local[rows] = not spelling.offset_sign
            elif spelling.zone != "Z":
                times[rows] = _in_named_zone(times[rows], spelling.zone, rules.timezone)
                cause = "has a zone that is unknown, or that does not give one time. Name the zone with --timezone"
                causes.append((rows[times[rows] == NEVER], f"{cause}, or write its UTC offset."))
        for kind, parts in numbers.items():
            rows = np.concatenate(parts)
            if kind != "week" and 8 in self._compact_widths:
                causes.append((rows, "is not a date such as 20260403. For epoch numbers, give `unit` under `fields`."))
            elif kind == "week":
                times[rows] = _one_by_one(texts.take(rows), rules.timezone)
            else:
                times[rows], is_local[rows] = _from_number_text(texts.take(rows), kind, rules), rules.unit == "excel"
                causes.append((rows[times[rows] == NEVER], _OUT_OF_RANGE))
        self._causes += [(rows if places is None else places[rows], cause) for rows, cause in causes if len(rows)]
        return times, is_local


def _in_settled_order(written: Written, texts: pa.Array, rules: TimeRules, causes: list[tuple[Ints, str]]) -> Ints:
    fits = written.days != NO_DAY
    is_date = fits.any(axis=0)
    if not is_date.any():
        return written.in_order(None)
    if rules.dates:
        order = ORDERS.index(rules.dates)
        cause = f"is not a date with the {_in_words(order)}. Correct it, or the order given for dates."
    elif rules.is_whole:
        order, row = settle_order(written, texts)
        example = "most rows" if row is None else f"{quoted(texts[row].as_py().strip())} and most other rows"
        cause = f"contradicts {example}, which have the {_in_words(order)}. Write all dates in one order."
    else:
        causes.append(
            (written.open_rows[is_date], f"is not a time until the order of dates is given. {way_out([0, 1])}")
        )
        return written.in_order(None)
    causes.append((written.open_rows[is_date & ~fits[order]], cause))
    return written.in_order(order)


def _in_words(order: int) -> str:
    return ORDERS[order].replace("-", " ")


def _in_named_zone(shown: Ints, name: str, timezone: str) -> Ints:
    if zone := zones.zone_named(name):
        earlier, later = zones.instants(shown, zone)
        return np.where(earlier == later, earlier, NEVER)
    return zones.from_abbreviation(shown, name, timezone)


def _compact_widths(column: Column, rules: TimeRules) -> tuple[int, ...]:
    """The numbers of digits with which a number is a date such as 20260403."""
    if rules.unit or rules.format or pa.types.is_temporal(column.type):
        return ()
    if not rules.is_whole and rules.dates != "year-first":
        return _WIDTHS_OF_NO_EPOCH
    if not rules.is_whole:
        return _COMPACT_WIDTHS
    sample = _filled_sample(column).unique()
    return _COMPACT_WIDTHS if 2 * pc.match_substring_regex(sample, _COMPACT_DATE).true_count > len(sample) else ()


def _filled_sample(column: Column) -> pa.Array:
    sample = filled(_text_of(sample_of(column, _ROWS_TO_JUDGE))).drop_null()
    return sample if len(sample) else sample_of(filled(_text_of(column)).drop_null(), _ROWS_TO_JUDGE)


def _text_of(column: Column) -> pa.Array:
    if pa.types.is_floating(column.type):
        # Arrow would write a large whole number with an exponent.
        column = in_one_piece(column).cast(pa.float64())
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        return pc.coalesce(as_text(pc.if_else(is_whole, column, None).cast(pa.int64())), as_text(column))
    return as_text(column)


def _cast(column: Column, rules: TimeRules, compact_widths: tuple[int, ...]) -> tuple[Ints, bool]:
    """The times of a column that Arrow can take whole, and whether they are in local time."""
    if not pa.types.is_temporal(column.type) and (rules.format or 8 in compact_widths):
        raise pa.ArrowInvalid("the digits are to be read one by one")
    if is_text(column):
        column = column.cast(_type_of_text(column))
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _from_epoch(column.to_numpy(zero_copy_only=False), rules.unit), rules.unit == "excel"
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("us"))
    if not pa.types.is_timestamp(column.type):
        raise pa.ArrowInvalid("not a column of times")
    times = column.to_numpy(zero_copy_only=False).astype("datetime64[us]").view(np.int64)
    if column.null_count:
        times[column.is_null().to_numpy(zero_copy_only=False)] = NEVER
    return times, column.type.tz is None


def _type_of_text(column: Column) -> pa.DataType:
    """The type that a sample fits. A failing cast of the whole column would cost more than a good one."""
    sample = sample_of(column, _ROWS_TO_JUDGE)
    for candidate in (pa.int64(), pa.float64(), *(pa.timestamp(u, z) for u in ("us", "ns") for z in ("UTC", None))):
        try:
            sample[:4].cast(candidate)
            sample.cast(candidate)
        except pa.ArrowInvalid:
            continue
        return candidate
    raise pa.ArrowInvalid("the times have no one type")


def _from_number_text(texts: pa.Array, kind: str, rules: TimeRules) -> Ints:
    if kind == "integer":
        with suppress(pa.ArrowInvalid):
            return _from_epoch(texts.cast(pa.int64()).to_numpy(), rules.unit)
    texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), ",", ".")
    times = _from_epoch(texts.cast(pa.float64()).to_numpy(), rules.unit)
    if rules.unit != "excel" and len(rest := np.flatnonzero(times == NEVER)):
        times[rest] = _one_by_one(texts.take(rest), "UTC", rules.unit)
    return times


def _one_by_one(texts: pa.Array, timezone: str, unit: str | None = None) -> Ints:
    """For the rare values that need Python: ISO weeks, and numbers with more digits than a float has."""
    encoded = texts.dictionary_encode()
    times = np.full(len(encoded.dictionary), NEVER)
    for place, text in enumerate(encoded.dictionary.to_pylist()):
        with suppress(InputError, ArithmeticError):
            times[place] = _from_decimal(Decimal(text), unit) if unit else parse_time(text, timezone)
    return times.take(encoded.indices.to_numpy())


def _from_decimal(number: Decimal, unit: str | None) -> int:
    place = list(_UNITS).index(unit) if unit else sum(abs(number) >= limit for limit in _EPOCH_UNIT_LIMITS.tolist())
    # Digits past the microsecond are dropped, but a float's last digits are only its rounding error.
    exact = max(min(number, Decimal("1e21")), Decimal("-1e21")) * int(_NANOSECONDS_IN_UNIT[place])
    return int(exact) // 1000 if number == int(exact) else round(exact / 1000)


def _from_epoch(numbers: Ints | Floats, unit: str | None) -> Ints:
    """NEVER where a number is not finite, is far out of range, or is a float too large to be exact."""
    whole = numbers.dtype.kind != "f"
    size = np.abs(numbers, dtype=np.float64)
    if unit == "excel":
        usable = (numbers >= _FIRST_SOUND_EXCEL_DAY) & (size < 1e7)
        days = np.where(usable, size, 0) - _EXCEL_DAY_OF_1970
        return np.where(usable, np.rint(days * (DAY // 1000)).astype(np.int64) * 1000, NEVER)
    nanoseconds = _NANOSECONDS_IN_UNIT[list(_UNITS).index(unit)] if unit else 1
    usable = size < min(9e18 if whole else 2**53, 9e20 / nanoseconds)
    given = np.where(usable, numbers, 0).astype(np.int64 if whole else np.float64)
    if not unit:
        nanoseconds = _NANOSECONDS_IN_UNIT[np.searchsorted(_EPOCH_UNIT_LIMITS, np.abs(given), side="right")]
    scale = nanoseconds // 1000
    times = np.where(scale, given * scale, given // 1000)
    return np.where(usable, times if whole else np.rint(times).astype(np.int64), NEVER)
