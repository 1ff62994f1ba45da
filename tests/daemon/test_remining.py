"""A real daemon that teaches itself, and the commands around its versions."""

import json
import os
import signal

import pandas as pd
import pytest

from forewarn.patterns.model import Learned
from forewarnd.remining.versions import Versions
from forewarnd.store.disk import Disk
from tests.daemon.processes import Running, alerts_in, configure, forewarn, lines_in, wait_until
from tests.learning.test_again import DAY, START, WISH, changing_plant
from tests.timelines import chain, model_of

SOURCE = {"file": {"path": "in.jsonl"}}


def feed(folder, rows):
    with (folder / "in.jsonl").open("a") as file:
        file.write(rows.to_json(orient="records", lines=True))


def days(log, first, end):
    return log[(START + first * DAY <= log.time) & (log.time < START + end * DAY)]


def self_teaching(folder, **remine):
    return configure(folder, SOURCE, model=None, targets=[WISH.to_plain()], remine={"every": "999d"} | remine)


def test_a_daemon_teaches_itself_notices_a_changed_chain_and_recovers_its_recall(tmp_path):
    log = changing_plant((16, "A"), (12, "B"))
    feed(tmp_path, days(log, 0, 10))

    def run_through(daemon, first, end):
        """The recall on those days."""
        before = [daemon.metric(f"target_{count}_total") for count in ("hits", "misses")]
        feed(tmp_path, days(log, first, end))
        wait_until(lambda: daemon.metric("clock_timestamp_seconds") > days(log, first, end).time.max() - 6)
        hits, misses = (
            daemon.metric(f"target_{count}_total") - was for count, was in zip(("hits", "misses"), before, strict=True)
        )
        return hits / (hits + misses)

    with Running(config := self_teaching(tmp_path)) as daemon:
        wait_until(lambda: daemon.metric("model_version") == 1)
        assert run_through(daemon, 10, 16) > 0.85
        assert daemon.metric("drifts_total") == 0
        assert run_through(daemon, 16, 20) < 0.2
        wait_until(lambda: daemon.metric("model_version") == 2)
        assert run_through(daemon, 20, 28) > 0.85
        [card] = json.loads(daemon.get("/api/v1/scorecards")[1])["patterns"]
        assert (card["pattern"], card["precision"] > 0.8) == ("B > F", True)
        assert json.loads(daemon.get("/api/v1/models")[1])["remining"]["last"]["reason"].startswith("drift in the")
    alerts = pd.DataFrame(alerts_in(tmp_path))
    firing = alerts[alerts.status == "firing"]
    assert firing.time.str[:10].nunique() >= 18
    assert firing.probability.min() > 0.7
    assert len(set(firing.id) - set(alerts.id[alerts.status != "firing"])) <= 1
    assert len(pd.read_parquet(tmp_path / "state/history")) == len(days(log, 0, 28))
    assert [row["status"] for row in lines_in(forewarn("models", "list", config, "--json").stdout)] == [
        "retired",
        "active",
    ]
    assert forewarn("models", "diff", config).stdout == "A > F\n  - A\nB > F\n  + B\n"


def test_with_approval_a_version_waits_for_a_person_who_can_also_roll_it_back(tmp_path):
    feed(tmp_path, changing_plant((10, "A")))
    with Running(config := self_teaching(tmp_path, approval=True)) as daemon:
        wait_until(lambda: daemon.metric("remines_total", outcome="waiting"))
        assert "A > F" in forewarn("models", "show", config, 1).stdout
        assert daemon.metric("model_version") == 0
        for command, version in (("promote", 1), ("rollback", 0)):
            assert forewarn("models", command, config).returncode == 0
            wait_until(lambda version=version: daemon.metric("model_version") == version)
        assert forewarn("models", "rollback", config).returncode == 2
        assert "There is no version 7" in forewarn("models", "promote", config, 7).stderr


def test_a_rollback_holds_until_someone_promotes(tmp_path):
    versions, learned = Versions(Disk(tmp_path)), Learned(model_of(chain("A")), {})
    assert [versions.add(learned, "test", [], replaces).active for replaces in (0, 1, 1)] == [1, 2, 2]
    assert versions.roll_back() == 1
    assert versions.add(learned, "test", [], 1).waiting == 4
    assert (versions.promote(None), versions.add(learned, "test", [], 4).active) == (4, 5)


@pytest.mark.parametrize(
    ("limit", "outcome"), [({"timeout": "50ms"}, "timed_out"), ({"memory": "20MB"}, "out_of_memory"), ({}, "failed")]
)
def test_a_run_that_is_killed_changes_nothing_and_shows(tmp_path, limit, outcome):
    feed(tmp_path, changing_plant((10, "A")))
    with Running(config := self_teaching(tmp_path, **limit)) as daemon:
        if not limit:
            [pid] = wait_until(lambda: [entry["pid"] for entry in daemon.logs() if "pid" in entry])
            wait_until(lambda: os.getpriority(os.PRIO_PROCESS, pid) == 19)
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: daemon.metric("remines_total", outcome=outcome))
        assert (daemon.metric("model_version"), daemon.get("/readyz")[0]) == (0, 200)
        assert forewarn("models", "remine", config).returncode == 0
        wait_until(lambda: daemon.metric("remines_total") == 2)
        assert daemon.metric("remines_total", outcome="promoted") == (not limit)


def test_an_edited_model_is_taken_up_with_its_look_back_and_a_broken_one_is_not(tmp_path):
    def send(*rows):
        feed(tmp_path, pd.DataFrame(rows, columns=["time", "entity", "event"]))

    kept = chain("A", "B", delay=("0s", "1h"), name="kept", hold="1h")
    model_of(kept).save(path := tmp_path / "model.yaml")
    send((0, "open", "A"), (1, "open", "B"), (2, "partial", "A"), (3, "new", "X"), (20, "other", "Z"))
    with Running(configure(tmp_path, SOURCE)) as daemon:
        wait_until(lambda: alerts_in(tmp_path))
        path.write_text("patterns: [{name: cut")
        wait_until(lambda: daemon.metric("upkeep_failures_total", task="reload"))
        model_of(kept, chain("X", "Y", delay=("0s", "1h"), name="added", hold="9h")).save(path)
        wait_until(lambda: daemon.metric("model_swaps_total"))
        send((1000, "partial", "B"), (1001, "new", "Y"), (4000, "other", "Z"))
        wait_until(lambda: len(alerts_in(tmp_path)) == 4)
    story = [(line["entity"], line["status"]) for line in alerts_in(tmp_path)]
    assert story == [("open", "firing"), ("partial", "firing"), ("new", "firing"), ("open", "expired")]


def test_a_changed_target_is_learned_again_at_the_next_start(tmp_path):
    feed(tmp_path, changing_plant((10, "A")))
    for version, horizon in ((1, "10m"), (2, "6m")):
        config = configure(tmp_path, SOURCE, model=None, targets=[{"event": "F", "horizon": horizon}])
        with Running(config) as daemon:
            wait_until(lambda version=version: daemon.metric("model_version") == version)
    assert "horizon: 6m" in forewarn("models", "show", config).stdout
