"""A dead source gives one alert."""

import json

import numpy as np
import pytest

from forewarn.durations import DAY, MINUTE, SECOND
from forewarn.observations.decoded import Decoded
from forewarnd.shard import Shard
from forewarnd.silences import Pulse
from forewarnd.sources.base import Poll
from forewarnd.store.disk import Disk
from forewarnd.store.snapshots import Snapshots
from tests.daemon.processes import Running, alerts_in, configure, wait_until
from tests.daemon.test_paging import posted
from tests.timelines import batch_of, chain, model_of, stored

GONE = chain("beat", name="gone", wait="5m", require=[{"event": "beat", "last": "5m", "at_most": 0}], until="beat")
MODEL = model_of(GONE, chain("A", name="warning", predicts={"event": "F", "after": ["0s", "10m"]}))
OPENS, ENDS = ("(source s)", "firing"), ("(source s)", "expired")


class Plant:
    def __init__(self, silent_after, state=None):
        self.shard = Shard(MODEL, 0, MINUTE, state, silent_after={"s": silent_after})
        self.wall, self.lines = DAY, []

    def poll(self, text="", seconds=1, health="idle"):
        told = []
        for batch in [batch_of(text), *[batch_of("")] * (seconds // 10)]:
            decoded, pulses = Decoded(batch, np.arange(len(batch)), {}), (Pulse("s", batch, health),)
            poll = Poll({"x": True} if health == "idle" else {}, decoded, {"x": len(batch)}, pulses=pulses)
            self.wall += 10 * SECOND
            told += self.shard.take(poll, self.wall, 10 * SECOND).lines
        self.lines += told
        return [(line["entity"], line["status"]) for line in told]


def beats(entities, times):
    return " ".join(f"{entity}:beat@{time}" for time in times for entity in entities)


@pytest.mark.parametrize(
    ("silent_after", "health"), [(MINUTE, "idle"), (None, "idle"), (MINUTE, "down"), (None, "down")]
)
def test_there_is_one_alert_and_warnings_still_expire(silent_after, health):
    plant = Plant(silent_after)
    assert plant.poll(beats("abc", range(0, 400, 10)) + " a:A@380") == [("a", "firing")]
    assert plant.poll(seconds=1500, health=health) == [OPENS, ("a", "expired")]
    assert plant.poll(beats("abc", [2000]) + " a:A@2001") == [ENDS]
    later = plant.poll(beats("ab", range(2010, 2400, 10)) + " a:F@2050")
    assert later == [("a", "firing"), ("a", "confirmed"), ("c", "firing")]


@pytest.mark.parametrize(
    ("silent_after", "text"),
    [(None, beats("a", range(400))), (None, beats("abc", range(0, 8000, 200))), ("never", beats("abc", range(400)))],
    ids=["one entity", "rare", "never"],
)
def test_silence_is_still_the_entitys_own(silent_after, text):
    told = Plant(silent_after).poll(text, seconds=600)
    assert ("a", "firing") in told
    assert OPENS not in told


def test_records_that_are_only_read_again_after_a_crash_do_not_end_it():
    plant, text = Plant(MINUTE), beats("abc", range(0, 400, 10))
    state = stored(plant.shard.state())
    assert plant.poll(text, seconds=100) == [OPENS]
    restored = Plant(MINUTE, state)
    restored.shard.silences.adopt(plant.lines)
    assert restored.poll(text, seconds=1000) == []
    assert restored.poll(beats("abc", [2000])) == [ENDS]


@pytest.mark.parametrize("loses_snapshots", [False, True])
def test_a_daemon_sends_it_once_through_a_crash(tmp_path, receiver, loses_snapshots):
    def append(time):
        with (tmp_path / "in.jsonl").open("a") as file:
            print(json.dumps({"time": time, "entity": "a", "event": "beat"}), file=file)

    def is_saved():
        [(_, watch)] = Snapshots(Disk(tmp_path / "state"), 0).load()["shard"]["silences"]["watches"]
        return watch["alerts"]

    MODEL.save(tmp_path / "model.yaml")
    source = {"file": {"path": "in.jsonl"}, "name": "s", "silent_after": "1s"}
    alerts = {"file": "alerts.jsonl", "webhook": {"url": receiver.url}}
    config = configure(tmp_path, source, snapshot_every="1h", alerts=alerts)
    append(1000)
    with Running(config) as daemon:
        wait_until(lambda: alerts_in(tmp_path) and is_saved())
        daemon.kill()
    if loses_snapshots:
        max((tmp_path / "state/shards/0/snapshots").glob("*.zip")).unlink()
        assert not is_saved()
    with Running(config) as daemon:
        wait_until(lambda: daemon.metric("clock_timestamp_seconds") > 999)
        assert (daemon.metric("source_silent", source="s"), len(alerts_in(tmp_path))) == (1, 1)
        append(5000)
        wait_until(lambda: len(alerts_in(tmp_path)) > 1 and ENDS[::-1] in posted(receiver))
    opening, ending = alerts_in(tmp_path)[:2]
    assert [(line["entity"], line["status"]) for line in (opening, ending)] == [OPENS, ENDS]
    assert posted(receiver)[0] == OPENS[::-1]
    assert opening["id"] == ending["id"]
