"""Labels and titles, against a real Alertmanager."""

import json
import time

import pytest

from forewarn import InputError
from forewarn.lookup import read_lookup
from tests.alertmanager import Alertmanager, Receiver
from tests.daemon.processes import Running, configure, wait_until
from tests.timelines import chain, model_of


def test_two_teams_entities_reach_two_receivers_with_titles_that_they_can_read(tmp_path, alertmanager, receiver):
    def send(entity, **more):
        with (tmp_path / "in.jsonl").open("a") as file:
            print(json.dumps({"time": time.time(), "entity": entity, "event": "E42"} | more), file=file)

    def alerts_at(team):
        return {alert["labels"]["entity"]: alert for _, body in team.requests for alert in body["alerts"]}

    model_of(chain("E42", predicts={"event": "F9", "after": ["0s", "1h"]})).save(tmp_path / "model.yaml")
    (tmp_path / "entities.csv").write_bytes(
        "Entity;team;area.name\r\npump-*;pumps;Süd\r\npump-2;;Nord\r\n".encode("cp1252")
    )
    (tmp_path / "titles.csv").write_text("event,title\nF9,Pump trip\n")
    with (
        Receiver() as pumps,
        Receiver() as fans,
        Alertmanager(tmp_path / "manager", receiver.url, teams={"pumps": pumps.url, "fans": fans.url}) as manager,
    ):
        alerts = {
            "alertmanager": {"urls": [manager.url]},
            "entities": "entities.csv",
            "labels": {"severity": "warning"},
            "for": {"F*": {"labels": {"severity": "critical"}, "annotations": {"runbook_url": "http://wiki/trip"}}},
        }
        fields = {"labels": {"team": "owner.team"}, "title": "text"}
        config = configure(
            tmp_path,
            {"file": {"path": "in.jsonl"}},
            alerts=alerts,
            fields=fields,
            titles="titles.csv",
            lateness="0s",
        )
        send("fan-1", event="hum", owner={"team": "fans"})
        send("pump-2", text="Seal <b>leak")
        with Running(config):
            wait_until(lambda: alerts_at(pumps))
        with Running(config):
            send("fan-1")
            wait_until(lambda: alerts_at(fans))
    assert (list(alerts_at(pumps)), list(alerts_at(fans)), receiver.requests) == (["pump-2"], ["fan-1"], [])
    labels = {"alertname": "F9", "entity": "pump-2", "team": "pumps", "area_name": "Nord", "severity": "critical"}
    assert alerts_at(pumps)["pump-2"]["labels"] == labels
    told = alerts_at(fans)["fan-1"]["annotations"]
    assert told["summary"].startswith("fan-1: Pump trip (F9) expected") and told["runbook_url"] == "http://wiki/trip"
    assert told["evidence"].startswith("Seal <b>leak (E42) at")


@pytest.mark.parametrize(
    ("text", "cause"), [("machine,team\np,a\n", "no column is named 'entity'"), ("entity,team\n7,a\n7,b\n", "two rows")]
)
def test_a_table_that_cannot_be_meant_is_refused(tmp_path, text, cause):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_lookup(tmp_path / "table.csv", "entity")
