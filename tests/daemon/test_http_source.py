import gzip
import json
import time
import urllib.error
import urllib.request

import pandas as pd
import pytest

from tests.daemon.processes import Running, alerts_in, configure, wait_until
from tests.servers import fetch
from tests.timelines import chain, model_of, story

ENV = {"TOKEN": "sesame"}


@pytest.fixture
def config(tmp_path):
    model_of(chain("A", predicts={"event": "F", "after": ["0s", "1h"]})).save(tmp_path / "model.yaml")
    http = {"listen": "127.0.0.1:0", "token": {"env": "TOKEN"}}
    return lambda **more: configure(tmp_path, "http", **{"http": http, "lateness": "100ms"} | more)


def post(daemon, kind, body, **headers):
    wait_until(lambda: daemon.get("/readyz")[0] == 200)
    request = urllib.request.Request(f"{daemon.url}/api/v1/{kind}", body, {"Authorization": "Bearer sesame"} | headers)
    try:
        return 200, json.loads(fetch(request))
    except urllib.error.HTTPError as answer:
        return answer.status, json.loads(answer.read())


def history_of(folder):
    return list(pd.read_parquet(folder / "state/history").sort_values("time").event)


def test_what_was_acknowledged_outlives_a_crash_and_a_retry_is_not_doubled(config, tmp_path):
    array, key = json.dumps([{"time": 1, "event": "A"}, {"time": "soon"}], indent=1).encode(), {"Idempotency-Key": "1"}
    with Running(path := config(snapshot_every="1h"), env=ENV) as daemon:
        assert post(daemon, "observations", array, Authorization="")[0] == 401
        assert post(daemon, "observations", b"nonsense")[0] == 400
        status, answer = post(daemon, "observations", array, **key)
        daemon.kill()
    assert (status, answer["observations"], answer["faults"][0]["record"]) == (200, 1, 2)
    lines = gzip.compress(b'{"time": 600, "event": "F"}\r\n{"time": 601, "event": "x"}\n')
    for body, headers in ((array, key), (lines, {"Content-Encoding": "gzip"}), (array, key)):
        with Running(path, env=ENV) as daemon:
            assert post(daemon, "observations", body, **headers)[0] == 200
            wait_until(lambda headers=headers: len(alerts_in(tmp_path)) > (headers is not key))
    assert (story(alerts_in(tmp_path)), history_of(tmp_path)) == ("firing@1 confirmed@600", ["A", "F", "x"])
    assert len(list((tmp_path / "state/inbox").iterdir())) <= 1


def test_an_alert_that_is_marked_averted_stays_so_and_is_no_false_alarm(config, tmp_path):
    with Running(config(), env=ENV) as daemon:
        post(daemon, "observations", b'{"time": 1, "event": "A"}')
        [alert] = wait_until(lambda: alerts_in(tmp_path))
        assert post(daemon, "alerts/unknown/averted", b"")[0] == 404
        assert post(daemon, f"alerts/{alert['id']}/averted", b"")[0] == 200
        daemon.kill()
    with Running(config(), env=ENV) as daemon:
        post(daemon, "observations", b'{"time": 9000, "event": "x"}')
        wait_until(lambda: daemon.metric("clock_timestamp_seconds") > 8000)
        assert json.loads(daemon.get("/api/v1/scorecards")[1])["targets"][0]["false_alarms"] == 0
    assert ([line["status"] for line in alerts_in(tmp_path)], history_of(tmp_path)) == (
        ["firing", "averted"],
        ["A", "averted: F", "x"],
    )


def test_a_post_that_cannot_be_kept_is_not_acknowledged(config, tmp_path):
    with Running(config(), env=ENV) as daemon:
        wait_until(lambda: daemon.get("/readyz")[0] == 200)
        (tmp_path / "state/inbox").write_text("in the way")
        assert post(daemon, "observations", b'{"time": 1, "event": "A"}')[0] == 503


def test_a_teams_alerts_come_in_once_through_alertmanager_and_our_own_do_not(config, tmp_path, alertmanager, receiver):
    def relay():
        """Alertmanager's own bodies, each as often as it has been asked for."""
        for _, body in receiver.requests:
            assert post(daemon, "alertmanager", json.dumps(body).encode())[0] == 200
        return [
            (alert["labels"]["alertname"], alert["status"]) for _, body in receiver.requests for alert in body["alerts"]
        ]

    def tell(**times):
        body = json.dumps([{"labels": {"alertname": "A", "service": "db"}} | times]).encode()
        fetch(urllib.request.Request(f"{alertmanager.url}/api/v2/alerts", body, {"Content-Type": "application/json"}))

    alerts = {"file": "alerts.jsonl", "alertmanager": {"urls": [alertmanager.url]}}
    start = pd.Timestamp(time.time(), unit="s", tz="UTC").isoformat()
    with Running(config(alerts=alerts, fields={"entity": "service"}), env=ENV) as daemon:
        tell(startsAt=start)
        wait_until(lambda: ("F", "firing") in relay())
        tell(startsAt=start, endsAt=pd.Timestamp.now("UTC").isoformat())
        wait_until(lambda: ("A", "resolved") in relay() and daemon.metric("observations_total") >= 2)
    assert (history_of(tmp_path), alerts_in(tmp_path)[0]["entity"]) == (["A", "A.cleared"], "db")
