import json
import time
import urllib.request

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn import InputError
from forewarn.durations import DAY, SECOND
from forewarn.observations.alertmanager import flatten
from forewarn.observations.times import format_time, parse_time
from tests.daemon.processes import wait_until
from tests.servers import fetch


def alert(start=0, end=None, **changes):
    return {
        "status": "firing" if end is None else "resolved",
        "labels": {"alertname": "DiskFull"},
        "startsAt": format_time(start),
        "endsAt": "" if end is None else format_time(end),
        "fingerprint": "f1",
    } | changes


def body_of(*alerts, **changes):
    return json.dumps({"version": "4", "alerts": alerts} | changes).encode()


def test_a_real_alertmanager_tells_of_a_start_and_an_end_and_ours_do_not_come_back(alertmanager, receiver):
    start = (int(time.time()) - 60) * SECOND + 123_000
    theirs = {"labels": {"alertname": "DiskFull", "instance": "db-1"}, "annotations": {"summary": "9% left"}}
    ours = [
        {"labels": {"alertname": "Outage"}, "annotations": {"generator": "forewarn"}},
        {"labels": {"alertname": "Outage", "generator": "forewarn"}},
        {"labels": {"alertname": "ForewarnIsBehind"}},
    ]

    def post(alerts, **times):
        body = json.dumps([each | {"startsAt": format_time(start)} | times for each in alerts]).encode()
        fetch(urllib.request.Request(f"{alertmanager.url}/api/v2/alerts", body, {"Content-Type": "application/json"}))

    post([theirs, *ours])
    wait_until(lambda: len(receiver.requests) == 4)
    post([theirs], endsAt=format_time(start + SECOND))
    wait_until(lambda: len(receiver.requests) == 5)

    began, repeated, ended = (notice for _, body in receiver.requests for notice in flatten(json.dumps(body).encode()))
    assert began == repeated
    assert (began.time, ended.time) == (start, start + SECOND)
    assert began.key != ended.key
    record = json.loads(ended.record)
    assert parse_time(record.pop("time")) == ended.time
    assert record == {"event": "DiskFull.cleared", "status": "resolved", **theirs["labels"], **theirs}


def test_an_alert_that_fires_again_has_another_key():
    assert len({notice.key for notice in flatten(body_of(alert(0, SECOND), alert(2 * SECOND)))}) == 3


def test_the_caller_hears_of_alerts_that_were_left_out():
    assert [flatten(body).truncated for body in (body_of(alert()), body_of(alert(), truncatedAlerts=7))] == [0, 7]


def test_an_alert_with_no_name_does_not_cost_the_others():
    assert len(flatten(body_of(alert(labels={"job": "db"}), alert()))) == 1


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b'{"time": 1, "event": "A"}',
        body_of(version="3"),
        body_of(alert(status="pending")),
        body_of(alert(status="resolved")),
        body_of(alert(startsAt="2026-01-01T00:00:00")),
        body_of(alert(labels={"alertname": 1})),
    ],
)
def test_another_body_is_refused(body):
    with pytest.raises(InputError, match="not the body of an Alertmanager webhook"):
        flatten(body)


@given(
    labels=st.dictionaries(st.sampled_from(["time", "event", "status", "labels", "job"]) | st.text(), st.text()),
    start=st.integers(0, 30_000 * DAY),
    length=st.none() | st.integers(0, DAY),
)
def test_no_label_is_lost_or_hides_the_time_and_event(labels, start, length):
    labels |= {"alertname": "A", "generator": "other"}
    end = None if length is None else start + length
    notices = flatten(body_of(alert(start, end, labels=labels)))
    records = [json.loads(notice.record) for notice in notices]
    expected = [(start, "A"), (end, "A.cleared")][: 1 + (end is not None)]
    assert [(parse_time(record["time"]), record["event"]) for record in records] == expected
    assert [notice.time for notice in notices] == [moment for moment, _ in expected]
    for record in records:
        assert record["labels"] == labels
        assert {name for name in labels if record[name] != labels[name]} <= {
            "time",
            "event",
            "status",
            "labels",
            "annotations",
        }
