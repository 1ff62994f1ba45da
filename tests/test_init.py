"""From an export to a first backtest, in two commands."""

import gzip
import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import forewarn as api
from forewarn.api.inputs import read_as_it_is
from forewarn.observations.times import format_time
from forewarnd.config import Config
from tests.daemon.processes import COMMAND, forewarn, lines_in

# The names of its columns, then its rows, and its first and last time.
EXPORTS = {
    "wincc-alarms.csv": ({"time": "TimeString", "event": "MsgText"}, 74, "2019-03-05T08:58:47", "2019-03-08T09:42:09"),
    "turbine-status.csv": ({"time": "Timestamp start"}, 13, "2020-01-01T08:42:37", "2020-01-01T10:46:34"),
    "turbine-log.csv.gz": ({"time": "TimeDetected"}, 62_604, "2017-09-01T00:00:48", "2017-12-31T23:58:58"),
    "failure-logbook.xlsx": ({"time": "Timestamp"}, 16, "2016-03-03T19:00:00", "2016-10-27T16:26:00"),
    "alarm-list.csv": ({"time": "Begin.Date", "dates": "day-first"}, 624, "2016-12-05T02:00:07", "2016-12-05T03:26:18"),
    "air-quality.csv": ({}, 9357, "2004-03-10T18:00:00", "2005-04-04T14:00:00"),
    "sonde-log.csv": (
        {"time": ["Date (MM/DD/YYYY)", "Time (HH:mm:ss)"]},
        10,
        "2020-02-23T12:47:41",
        "2020-02-23T12:47:50",
    ),
    "pump-rig.csv": ({"time": "datetime"}, 1147, "2020-03-09T10:14:33", "2020-03-09T10:34:32"),
    "machine-errors.csv": ({"time": "datetime"}, 3919, "2015-01-01T06:00:00", "2016-01-01T05:00:00"),
    "machine-failures.csv": ({"time": "datetime"}, 761, "2015-01-02T03:00:00", "2015-12-31T06:00:00"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_is_read_whole_by_the_names_of_its_columns_and_by_init(data, name):
    columns, rows, first, last = EXPORTS[name]
    path = data / "exports" / name
    fields = api.init(path, dates=columns.get("dates"))
    fields.pop("end", None)
    for given in (columns, {"fields": fields}):
        log = read_as_it_is(path, given, api.Model(), None)
        assert (len(log), format_time(log.time[0]), format_time(log.time[-1])) == (rows, f"{first}Z", f"{last}Z")


def test_an_ambiguous_date_is_refused_until_its_order_is_given(data, tmp_path):
    refused = forewarn("init", path := data / "exports/alarm-list.csv")
    assert (refused.returncode, "could be 5 December or 12 May" in refused.stderr, list(tmp_path.iterdir())) == (
        2,
        True,
        [],
    )
    assert "from 2016-05-12T02:00:07Z" in forewarn("init", path, "--month-first").stdout
    assert "exists" in forewarn("init", path, "--day-first").stderr
    assert forewarn("run", "forewarn.yaml").returncode == 0


def test_errors_and_failures_in_two_files_give_a_model_that_warns(data):
    files = [shutil.copy(data / f"exports/machine-{kind}.csv", ".") for kind in ("errors", "failures")]
    assert "'comp2': 259 onsets" in forewarn("init", *files).stdout
    [row] = lines_in(forewarn("backtest", *files, "--config", "forewarn.yaml", "--json").stdout)
    assert (row["target"], row["f1"] > 0.9) == ("comp2", True)
    named = "--time", "datetime", "--entity", "machineID", "--event", "errorID", "--event", "failure"
    for options in (("--config", "forewarn.yaml"), (*named, "--target", "comp2")):
        assert forewarn("learn", *files, *options, "--out", "model.yaml").returncode == 0
        assert {"error2", "error3"} <= set(api.Model.load("model.yaml").patterns[0].steps.values())


def test_codes_and_states_in_free_text_survive(data):
    path = data / "exports/turbine-log.csv.gz"
    names = read_as_it_is(path, {"fields": api.init(path)}, api.Model(), None).events
    assert {"Extra info. Err:309 P: #kW", "New SERVICE state: 1, 0", "New SERVICE state: 0, 0"} <= {*names}
    assert len(names) < 400


def test_readings_are_listed_and_ids_labels_and_markers_are_not(tmp_path):
    rng, rows = np.random.default_rng(1), 300
    log = pd.DataFrame({"Unnamed: 0": range(rows), "Zeit": pd.date_range("2026-01-01", periods=rows, freq="min")})
    log = log.assign(AssetID=np.arange(rows) % 3, age=np.arange(rows) % 3 + 20, batch_no=rng.integers(1, 99, rows))
    log = log.assign(**{"Line Pressure": rng.integers(50, 70, rows), "NO2": rng.integers(5, 30, rows)})
    log = log.assign(
        temp=np.where(rng.random(rows) < 0.1, -999, rng.normal(20, 1, rows)), tripped=rng.random(rows) < 0.1
    )
    log.assign(energy_total=np.arange(rows) * 2.5).to_csv("log.csv", index=False, sep=";", decimal=",")
    assert api.init("log.csv") == {
        "time": "Zeit",
        "entity": "AssetID",
        "decimal": ",",
        "missing": [-999],
        "readings": ["Line Pressure", "NO2", "temp", "energy_total"],
        "flags": ["tripped"],
        "counters": ["energy_total"],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ts,Tag,Value\n2026-01-01 10:00,TI-1,2.5\n2026-01-01 10:00,PI-2,3\n", {"tag": "Tag", "value": "Value"}),
        (
            "When,Unit,Alarm,State\n"
            + "2026-01-01 10:00,u,hot,Active\n2026-01-01 10:01,u,hot,RTN\n2026-01-01 10:02,u,hot,Ack\n",
            {"event": "Alarm", "state": {"column": "State", "raise": ["Active"], "clear": ["RTN"], "ignore": ["Ack"]}},
        ),
        (
            '{"ts": 1767225600000, "asset": {"id": "p"}, "code": "A"}\n' * 2,
            {"time": "ts", "entity": "asset.id", "event": "code"},
        ),
        ('{"host": "h", "items": [{"time": "2026-01-01", "event": "A"}]}\n' * 2, {"each": "items", "entity": "host"}),
        ("Date,Event\n46023.5,A\n46023.6,A\n", {"time": "Date", "time_unit": "excel"}),
        ("time,entity,event\n1,007,A\n2,007,B\n", {"time": "time", "entity": "entity", "event": "event"}),
        ("mem,host=a used=1i 1767225600000000000\n", {"format": "influx"}),
        ('{"name": "mem", "tags": {}, "fields": {"used": 1}, "timestamp": 1767225600}\n', {"format": "telegraf"}),
    ],
)
def test_the_usual_shapes_are_recognised(tmp_path, text, expected):
    (tmp_path / "log").write_text(text)
    assert api.init("log").items() >= expected.items()


def test_names_that_two_kinds_of_file_share_are_told_apart(tmp_path):
    (tmp_path / "maintenance.csv").write_text("time,machine,comp\n1,m,seal\n2,m,seal\n")
    (tmp_path / "failures.csv").write_text("time,machine,failure\n3,m,seal\n4,m,seal\n")
    assert "share the names 'seal'" in forewarn("init", "maintenance.csv", "failures.csv").stdout
    fields = Config.load(tmp_path / "forewarn.yaml").fields
    assert read_as_it_is(["maintenance.csv", "failures.csv"], {"fields": fields}, api.Model(), None).events == [
        "maintenance.seal",
        "seal",
    ]


def test_awkward_names_stay_text_in_the_report_and_the_configuration(tmp_path):
    name, column = 'a"b: #x\x1b[31m \\ Öl 温度', "Temp: [°C] # {1}"
    pd.DataFrame({"time": np.arange(12) * 9000, "event": name, column: np.arange(12) / 7}).to_csv(
        "log.csv", index=False
    )
    result = forewarn("init", "log.csv")
    config = Config.load(tmp_path / "forewarn.yaml")
    assert ("\x1b" in result.stdout, config.targets[0].event, config.fields.readings) == (False, name, (column,))


def test_standard_input_is_a_file(tmp_path):
    text = gzip.compress(b"time,entity,event\n1,p,A\nsoon,p,A\n2,p,B\n")
    command = [*COMMAND, "mine", "sequences", "-", "--support", "1", "--json", "--skip-bad-rows"]
    result = subprocess.run(command, input=text, capture_output=True, timeout=200)
    assert [["A"], ["B"]] in [json.loads(line)["pattern"] for line in result.stdout.splitlines()]
    assert b"standard input: skipped 1 bad line. The first is line 3" in result.stderr


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("time,entity,event", ["{t},a,x,", "{t},b,y,"], {"entity": "entity", "event": "event"}),
        ("time,entity,event\nUTC,-,-", ["{t},a,x", "{t},b,y"], {"time": "time"}),
        ("time,entity,event,entity_type", ["{t},a,1.1,p", "{t},a,1.2,q"], {"entity": "entity", "event": "event"}),
        ("time,machine,alarm", ["{t},a,x"] * 99 + ["{t},,y"], {"entity": "machine"}),
        ("AckTime,AlarmTime,alarm", ["{t},{t},x"], {"time": "AlarmTime"}),
        ("Date,Start,End,alarm", ["2026-04-03,10:00,10:05,x"], {"time": ["Date", "Start"], "end": ["Date", "End"]}),
        ("time,alarm,alarm_state", ["{t},x,Active", "{t},x,Cleared"], {"event": "alarm"}),
        ("time,message,alarm_priority", ["{t},x,High", "{t},y,Low"], {"event": "message"}),
        ("time,Tag,Text,State,Value", ["{t},P1,High,ALM,1", "{t},P2,High,RTN,2"], {"event": ["Tag", "Text"]}),
        ("time,tag,value,unit", ["{t},P,1.5,bar", "{t},T,2.5,degC"], {"tag": "tag", "entity": None}),
    ],
)
def test_ordinary_tables_get_the_columns_that_a_person_would_choose(tmp_path, header, rows, expected):
    (tmp_path / "in.csv").write_text("\n".join([header, *rows * 10]).format(t="2026-04-03 10:00:00"))
    fields = api.init("in.csv", skip_bad_rows=True)
    assert {key: fields.get(key) for key in expected} == expected


def test_an_indented_answer_of_an_api_is_one_record(tmp_path):
    (tmp_path / "in.json").write_text(json.dumps({"data": [{"time": "2026-04-03T10:00", "event": "A"}]}, indent=2))
    assert api.init("in.json")["each"] == "data"
