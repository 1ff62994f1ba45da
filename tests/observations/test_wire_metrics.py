"""Influx line protocol and Telegraf's JSON."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn.observations.cells import TOO_LARGE
from forewarn.observations.wire.influx import read_influx
from forewarn.observations.wire.telegraf import read_telegraf


def rows(cells, *names):
    return list(zip(*(cells.columns[name].to_pylist() for name in names or ("reading", "value")), strict=True))


def test_a_reading_is_named_by_its_measurement_field_and_other_tags():
    record = b"mem,host=db1 used_percent=41.5 17\ndisk,path=/,host=db1,device=sda1 used_percent=9\n"
    cells = read_influx([record, b"load one=2"], (), ())
    assert rows(cells, "time", "entity", "reading", "value", "event") == [
        (17, "db1", "mem.used_percent", 41.5, None),
        (None, "db1", "disk.used_percent{device=sda1,path=/}", 9, None),
        (None, None, "load.one", 2, None),
    ]
    assert cells.places.tolist() == [0, 0, 1]


def test_tags_that_name_the_entity_leave_the_reading():
    cells = read_influx([b"io,host=db1,name=sda,site=n reads=1"], ["tags.name", "site", "name"], ["tags.name", "site"])
    assert rows(cells, "reading", "tags.name", "site", "name") == [("io.reads{host=db1}", "sda", "n", "io")]


@pytest.mark.parametrize(
    ("text", "value"),
    {"-3i": -3, "3u": 3, "-1.5E+2": -150, ".5": 0.5, "1.": 1, "007": 7, "t": 1, "FALSE": 0, "1e999": None}.items(),
)
def test_each_way_to_write_a_value(text, value):
    assert rows(read_influx([f"m a={text},b={text}".encode()], (), ())) == [("m.a", value), ("m.b", value)]


def test_escapes_strings_comments_and_windows_line_ends():
    record = '\ufeff# a note\r\n\r\nmy\\ unit,path=\\C:,a\\=b=c\\,d say="1,x=2 \\"é\\"\n\\\\",up=true 5\r\n'.encode()
    cells = read_influx([record], ["measurement", "path", "tags.a=b", "fields.say", "up", "absent"], ())
    assert rows(cells) == [(r"my unit.up{a\=b=c\,d,path=\\C:}", 1)]
    assert rows(cells, *list(cells.columns)[5:]) == [("my unit", "\\C:", "c,d", '1,x=2 "é"\n\\', "true", None)]


def test_a_metric_of_only_strings_gives_a_row_if_something_in_it_is_wanted():
    records = [b'log message="disk full"', b"", b"# only a note"]
    assert rows(read_influx(records, ["message"], ()), "reading", "value", "message") == [(None, None, "disk full")]
    for wanted in ((), ["other"]):
        cells = read_influx(records, wanted, ())
        assert (rows(cells), cells.rejections) == ([], {})


@pytest.mark.parametrize(
    ("read", "record", "cause"),
    [
        (read_influx, b"m a=1\nm", "line 2 has nothing where it needs a tag"),
        (read_influx, b"m,host= a=1", "',host= a=1' where it needs a tag"),
        (read_influx, b"m a=1,b=on", "'b=on' where it needs a field"),
        (read_influx, b"m a=1.5i", "'a=1.5i' where it needs a field"),
        (read_influx, b'm a="open', "needs a field"),
        (read_influx, b"m a=1 12:00", "'12:00' where it needs a time"),
        (read_influx, b"m a=\xff", "byte 5 is not UTF-8"),
        (read_influx, b'{"name": "m"}', "looks like JSON"),
        (read_influx, b"m,t=" + b"x" * 1024 + b" a=1", "limit of 1 KiB"),
        (read_influx, b"#" * (1 << 20) + b"#", TOO_LARGE.message),
        (read_telegraf, b"m a=1", "malformed"),
        (read_telegraf, b'{"name": "m"}', "no `fields`"),
        (read_telegraf, b'{"metrics": [{"name": "m", "fields": {"a": 1}}, {}]}', "no `name`"),
        (read_telegraf, b'{"name": "m", "fields": {"a": [1]}}', "$.fields"),
        (read_telegraf, b"\0\0\0\0\1\2", "Avro"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_rejected_whole_and_alone(read, record, cause):
    good = b"m a=1" if read is read_influx else b'{"name": "m", "fields": {"a": 1}}'
    cells = read([good, record, good], (), ())
    assert cells.places.tolist() == [0, 2]
    assert list(cells.rejections) == [1] and cause in cells.rejections[1].message


def test_times_of_different_kinds_in_one_poll_become_text():
    stamps = [17, 17.5, "2026-04-03T10:02:11Z", None]
    records = [json.dumps({"name": "m", "fields": {"a": 1}, "timestamp": stamp}).encode() for stamp in stamps]
    assert read_telegraf(records, (), ()).columns["time"].to_pylist() == ["17", "17.5", stamps[2], None]


def test_a_long_text_is_held_once_for_all_its_rows():
    record = f'm note="{"x" * 500_000}",{",".join(f"f{n}=1" for n in range(20_000))}'.encode()
    assert sum(column.nbytes for column in read_influx([record], ["note"], ()).columns.values()) < 3_000_000


# Line protocol has no way to write a backslash at the end of a name.
NAMES = st.text('aiu1é ,="\\.{}', min_size=1, max_size=4).map(lambda name: re.sub(r"\\$", r"\\a", name))
VALUES = st.floats(-1e300, 1e300) | st.integers(-(2**63), 2**64) | st.booleans() | st.text('a ,="\\\n', max_size=4)
METRICS = st.fixed_dictionaries(
    {
        "name": NAMES,
        "tags": st.dictionaries(NAMES | st.just("host"), NAMES, max_size=3),
        "fields": st.dictionaries(NAMES, VALUES, min_size=1, max_size=3),
        "timestamp": st.none() | st.integers(-(2**62), 2**62),
    }
)


def line_of(metric):
    def escaped(text, marks=" ,="):
        return "".join("\\" * (letter in marks) + letter for letter in text)

    def written(value):
        if isinstance(value, str):
            return '"' + escaped(value, '"\\') + '"'
        return f"{value}{'ui'[value < 2**63]}" if type(value) is int else str(value).lower()

    tags = "".join(f",{escaped(key)}={escaped(value)}" for key, value in metric["tags"].items())
    fields = ",".join(f"{escaped(key)}={written(value)}" for key, value in metric["fields"].items())
    return (
        f"{escaped(metric['name'], ' ,')}{tags} {fields} {'' if metric['timestamp'] is None else metric['timestamp']}"
    )


def series_in(name):
    """The measurement, field and tags, read back a letter at a time."""
    parts, letters = [""], iter(name)
    for letter in letters:
        if letter in "{},=" or (letter == "." and len(parts) == 1):
            parts.append("")
        else:
            parts[-1] += next(letters) if letter == "\\" else letter
    return parts[0], parts[1], dict(zip(parts[2:-1:2], parts[3::2], strict=True))


@settings(max_examples=150)
@given(st.lists(METRICS, max_size=3))
def test_both_formats_give_the_same_cells_and_a_name_tells_its_series(metrics):
    wanted = [f"{part}.{key}" for metric in metrics for part in ("tags", "fields") for key in metric[part]]
    influx = read_influx(["\n".join(map(line_of, metrics)).encode()], wanted, ())
    telegraf = read_telegraf([json.dumps({"metrics": metrics}).encode()], wanted, ())
    assert influx.rejections == telegraf.rejections == {}
    assert rows(influx, *influx.columns) == rows(telegraf, *telegraf.columns)
    assert [(series_in(name), value) for name, value in rows(influx) if name] == [
        ((metric["name"], field, {key: tag for key, tag in metric["tags"].items() if key != "host"}), float(value))
        for metric in metrics
        for field, value in metric["fields"].items()
        if not isinstance(value, str)
    ]
