from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn.errors import InputError
from forewarn.observations.times import (
    AmbiguousDates,
    TimeRules,
    format_time,
    has_only_dates,
    has_only_times_of_day,
    joined,
    order_shown_by,
    parse_time,
    parse_times,
    spelling_of,
)

PARIS = "Europe/Paris"


def read(cells, entity=None, near=None, **rules):
    """Each row's time in UTC, or its fault."""
    column = pa.array(cells) if isinstance(cells, list) else cells
    times, faults = parse_times(column, TimeRules(**rules), entity and np.array(entity), near and np.array(near))
    return [faults.get(row) or format_time(time).removesuffix("Z") for row, time in enumerate(times)]


@pytest.mark.parametrize(
    "text",
    [
        "2026-04-03T14:02:11Z",
        " 2026-04-03 16:02:11 ",
        "2026-04-03t16:02:11,000+02",
        "2026-04-03 16:02:11:000",
        "2026-04-03_16-02-11",
        "2026-04-03 16:02:11 +0200 CEST",
        "2026-04-03T16:02:11+02:00[Europe/Paris]",
        "2026-04-03 10:02:11 America/New_York",
        "2026-04-03 10:02:11 EDT",
        "2026-04-03 15:02:11 CET",
        "2026-04-03 19:32:11 GMT+5:30",
        "2026-W14-5T16:02:11",
        "20260403T140211Z",
        "20260403160211",
        "20260403160211000",
        "20260403140211Z",
        "2026/4/3 16:02:11",
        "3/4/2026 4:02:11 PM",
        "3/4/2026, 4:02:11\u202fp.m.",
        "03.04.2026 16.02.11",
        "16:02:11 03.04.26",
        "03-APR-26 04.02.11.000000000 PM",
        "3. April 2026 16:02:11",
        "3 avr. 2026 16:02:11",
        "April 3rd, 2026 at 4:02:11 pm",
        "Apr 3, 2026 @ 16:02:11.000",
        "Fri, 03 Apr 2026 14:02:11 GMT",
        "Fri Apr  3 16:02:11 CEST 2026",
        "03/Apr/2026:16:02:11 +0200",
        "1775224931",
        "1775224931,0",
    ],
)
def test_spellings_of_one_time(text):
    assert read([text], timezone=PARIS, dates="day-first") == ["2026-04-03T14:02:11"]


@pytest.mark.parametrize(
    ("cells", "rules", "last"),
    [
        (["2026-04-03 24:00"], {}, "2026-04-04T00:00:00"),
        (["4/13/2026 12:30 AM"], {}, "2026-04-13T00:30:00"),
        (["13/04/2026", "03/04/2026"], {}, "2026-04-03T00:00:00"),
        (["04.13.2026", "03.04.2026"], {}, "2026-03-04T00:00:00"),
        (["04/04/2026", "5/5/2026"], {}, "2026-05-05T00:00:00"),
        (["13/04/99", "03/04/01"], {}, "2001-04-03T00:00:00"),
        (["99/04/13", "01/04/03"], {}, "2001-04-03T00:00:00"),
        ([20260402, 20260403], {}, "2026-04-03T00:00:00"),
        ([20260403100211.0], {}, "2026-04-03T10:02:11"),
        (["5", "20260403100211"], {"is_whole": False}, "2026-04-03T10:02:11"),
        (["5", "20260403"], {}, "1970-08-23T11:53:23"),
        (["20260403"], {"unit": "s"}, "1970-08-23T11:53:23"),
        (["x", "1500"], {"unit": "ms"}, "1970-01-01T00:00:01.500"),
        (["46115,5"], {"unit": "excel", "timezone": PARIS}, "2026-04-03T10:00:00"),
        ([30426], {"format": "%y%j"}, "no such date"),
        (["0304261002"], {"format": "%d%m%y%H%M"}, "2026-04-03T10:02:00"),
        (["2026-03-04"], {"format": "%Y-%d-%m"}, "2026-04-03T00:00:00"),
        (["2026-01-03 10:00 CST"], {"timezone": "America/Chicago"}, "2026-01-03T16:00:00"),
        (["2026-01-03 10:00 CST"], {"timezone": "Asia/Shanghai"}, "2026-01-03T02:00:00"),
        (["2050-07-01 12:00"], {"timezone": PARIS}, "2050-07-01T10:00:00"),
        (["2026-01-03 10:00 IST"], {"timezone": PARIS}, "--timezone"),
        (["0x10"], {}, "is not a time"),
        (["2026-04-03", "2026-04-04", "03/04/2026"], {}, "--day-first"),
        (["2026-02-29"], {}, "no such date"),
        (["2026-04-03 24:01"], {}, "no such date or time"),
        (["2026-04-03 10:02:11:45"], {}, "is not a time"),
        (["0001-01-01"], {"timezone": PARIS}, "between the years"),
        (["2026-04-03", None], {}, "missing"),
        ([datetime(2026, 4, 3, tzinfo=UTC), None], {}, "missing"),
        (["20260403", "20260404", "2026045"], {}, "such as 20260403"),
        (["13/04/2026", "14/04/2026", "04/15/2026"], {}, "contradicts '13/04/2026'"),
        (["04/15/2026"], {"dates": "day-first"}, "with the day first"),
        (["13/04/2026"], {"is_whole": False}, "`dates`"),
        (["2026-03-29 02:30"], {"timezone": PARIS, "repeated_hour": "later"}, "is skipped"),
    ],
)
def test_the_last_row_is_read_or_refused(cells, rules, last):
    assert last in read(cells, **rules)[-1]


@pytest.mark.parametrize(
    ("cells", "row", "message"),
    [
        (["04/04/2026", "03/04/2026"], 1, "'03/04/2026' could be 3 April or 4 March, and no row settles it. Add --day"),
        (["13/04/26"], 0, "13 April 2026 or 26 April 2013.*--day-first or --year-first"),
        (["03-Apr-26"], 0, "3 April 2026 or 26 April 2003"),
        (["13/04/2026", "04/13/2026"], 0, "contradict each other"),
        (["04/03/2026"] * 4 + ["14/03/2026"] + ["04/03/2026", "04/05/2026"], 0, "'14/03/2026'.* typing error"),
    ],
)
def test_an_order_is_never_guessed(cells, row, message):
    with pytest.raises(AmbiguousDates, match=message) as refusal:
        read(cells)
    assert refusal.value.row == row


def test_one_row_in_its_place_settles_the_order():
    cells = ["12/04/2026"] * 200 + ["13/04/2026"]
    assert read(cells)[0] == read(cells[::-1])[-1] == "2026-04-12T00:00:00"


@pytest.mark.parametrize("pattern", ["%H:%M", "%Y-%m-%d %Q", "%Y-%m-%d %d", "%Y-%m-%d %I:%M", "%Y-%m-01"])
def test_a_format_that_cannot_work_is_refused(pattern):
    with pytest.raises(InputError, match="time format"):
        TimeRules(format=pattern)


def test_other_columns_can_show_the_order():
    moments = [datetime(2026, 3, day, hour, 7 * day, tzinfo=UTC) for day in (5, 7) for hour in (8, 9, 15)]
    column = pa.array([f"{moment:%d/%m/%Y %H:%M:%S}" for moment in moments])
    serials = pa.array([f"{moment.timestamp() / 0.0864 + 3:.4f}".replace(".", ",") for moment in moments])
    ends, counts, rules = pa.array(["03/13/2026"] * 6), pa.array(range(6)), TimeRules()
    assert order_shown_by(column, [counts, serials], rules) == "day-first"
    assert order_shown_by(column, [ends], rules) == "month-first"
    assert order_shown_by(column, [ends, serials], rules) is None
    assert order_shown_by(column, [counts, pa.array(["13.03.2026"] * 6), column], rules) is None
    assert order_shown_by(pa.array([f"01/0{month}/2026" for month in range(1, 7)]), [counts], rules) is None


@pytest.mark.parametrize(
    ("shown", "entity", "expected"),
    [
        ("01:50 02:10 02:40 02:10 03:00", None, "23:50 00:10 00:40 01:10 02:00"),
        ("01:00 02:00 02:00 03:00", None, "23:00 00:00 01:00 02:00"),
        ("01:50 02:40 02:10 03:00", [0, 1, 0, 1], "23:50 00:40 01:10 02:00"),
        ("01:00 02:40 02:10 01:30 02:50 02:20", [0, 0, 0, 1, 1, 1], "23:00 00:40 01:10 23:30 00:50 01:20"),
        ("01:00 02:40 02:10 03:00", [0, 0, 1, 1], "23:00 ? ? 02:00"),
        ("01:50 02:10 02:40 03:00", None, "23:50 ? ? 02:00"),
        ("01:50 02:10 02:10 03:00", None, "23:50 ? ? 02:00"),
        ("01:50 02:40 02:10 02:30 02:20 03:00", None, "23:50 ? ? ? ? 02:00"),
        ("02:40 02:10", None, "? ?"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_the_order_of_rows_settles_the_repeated_hour(shown, entity, expected, step):
    times = read([f"2026-10-25 {clock}" for clock in shown.split()][::step], entity and entity[::step], timezone=PARIS)
    assert ["?" if "--repeated-hour" in time else time[11:16] for time in times][::step] == expected.split()


def test_a_stream_settles_the_repeated_hour_by_arrival_unless_that_is_much_later():
    near = [parse_time(f"2026-10-25T{clock}Z") for clock in ("00:31", "01:31", "09:00")]
    cells, rules = ["2026-10-25 02:30"] * 3, {"timezone": PARIS, "is_whole": False}
    assert "--repeated-hour" in read(cells, near=near, **rules)[2]
    times = read(cells, near=near, repeated_hour="earlier", **rules)
    assert [time[11:16] for time in times] == ["00:30", "01:30", "00:30"]


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("2026-04-13", "09:02:11"),
        ("13/04/2026", "9.02.11"),
        ("4/13/2026 12:00:00 AM", "9:02:11 AM"),
        ("2026-04-13 00:00:00", "1899-12-30 09:02:11"),
        (date(2026, 4, 13), time(9, 2, 11)),
        (20260413, 90211),
    ],
)
def test_date_and_time_in_two_columns(day, clock):
    days, clocks = pa.array([day, day]), pa.array([clock, None])
    assert read(joined(days, clocks)) == ["2026-04-13T09:02:11", "the time is missing."]
    assert has_only_dates(days)
    assert not has_only_dates(joined(days, clocks))
    assert not has_only_times_of_day(days)


@pytest.mark.parametrize(
    ("text", "expected"), [("10:02", True), ("18.00.00", True), ("31.12.26", False), ("1.5", False)]
)
def test_times_of_day_are_told_from_dates_and_numbers(text, expected):
    assert has_only_times_of_day(pa.array([text, ""])) == expected


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["12/03/2004 10:00", "13/03/2004 10:00"], "day first, settled by 13/03/2004"),
        (["12/03/2004"], "day and month in an unknown order"),
        (["2026-04-03T10:00Z"], "ISO 8601"),
        ([1700000000000], "epoch milliseconds"),
    ],
)
def test_a_report_says_how_times_are_read(cells, words):
    assert spelling_of(pa.array(cells), TimeRules()) == words


FORMATS = st.tuples(
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%d.%m.%y", "%d-%b-%Y", "%B %d, %Y", "%a, %d %b %Y", "%Y%m%d"]
    ),
    st.sampled_from([" %H:%M:%S.%f", "T%H:%M:%S,%f", " %I:%M:%S.%f %p", " %H.%M.%S.%f", " %H%M%S.%f"]),
    st.sampled_from(["", "%z", " %z"]),
).map("".join)
ZONES = st.sampled_from(["UTC", PARIS, "America/Sao_Paulo", "Australia/Lord_Howe"])
MOMENTS = st.integers(10**15, 3 * 10**15).map(lambda n: datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=n))


@given(st.lists(MOMENTS, min_size=1, max_size=5), FORMATS, ZONES, st.booleans())
def test_a_formatted_time_is_read_back(moments, pattern, zone, is_given):
    shown = [moment.astimezone(ZoneInfo(zone)) for moment in moments]
    rules = TimeRules(zone, "day-first", pattern if is_given else None)
    column = pa.chunked_array([pa.array(["x", f"{moment:{pattern}}"])[1:] for moment in shown])
    times, faults = parse_times(column, rules, near=np.array(expected := list(map(parse_time, moments))))
    assert (times.tolist(), faults) == (expected, {})


@settings(max_examples=60)
@given(MOMENTS, FORMATS | st.just("%s"), st.lists(st.text("0123456789-/:. TZx", max_size=22), max_size=4))
def test_in_a_stream_a_row_does_not_depend_on_its_neighbours(moment, pattern, others):
    cells, rules = [f"{moment:{pattern}}", *others], {"timezone": PARIS, "dates": "day-first", "is_whole": False}
    assert read(cells, **rules) == [read([cell], **rules)[0] for cell in cells]
