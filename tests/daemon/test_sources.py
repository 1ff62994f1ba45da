"""A list of sources."""

import shutil

import pytest

from forewarn.errors import InputError
from forewarnd.config import Config
from forewarnd.sources.positions import entries_for, entry_of
from tests.daemon.processes import Running, alerts_in, configure, forewarn, lines_in, wait_until
from tests.test_stored import STORED
from tests.timelines import chain, model_of, story

ALARMS = {"file": {"path": "alarms.csv", "follow": False}}
TRIPS = {"file": {"path": "trips.csv", "follow": False}, "fields": {"time": "When", "event": {"name": "F"}}}


def kafka(*topics, broker="localhost:1"):
    return {"kafka": {"brokers": [broker], "topics": topics}}


@pytest.fixture
def folder(tmp_path):
    model_of(chain("A", predicts={"event": "F", "after": ["0s", "30s"]})).save(tmp_path / "model.yaml")
    (tmp_path / "alarms.csv").write_text("time,entity,event\n10,p1,A\n100,p1,A\n200,p1,x\n")
    (tmp_path / "trips.csv").write_text("When,entity\n20,p1\n150,p1\n")
    return tmp_path


def test_two_files_give_the_lines_of_replay_and_keep_their_places_in_another_order(folder):
    config = configure(folder, [ALARMS, TRIPS])
    assert forewarn("check", config).stdout.count("source ") == 2
    assert forewarn("run", config).returncode == 0
    assert story(alerts_in(folder)) == "firing@10 confirmed@20 firing@100 expired@130"
    replayed = forewarn("replay", folder / "alarms.csv", folder / "trips.csv", "--config", config)
    assert alerts_in(folder) == lines_in(replayed.stdout)
    assert forewarn("run", configure(folder, [TRIPS, ALARMS])).returncode == 0
    assert len(alerts_in(folder)) == 4
    assert not (folder / "state/late.jsonl").exists()


def test_a_missing_file_shows_in_readiness_and_delays_nothing(folder):
    with Running(configure(folder, [{"file": {"path": "later.csv"}}, ALARMS])) as daemon:
        wait_until(lambda: len(alerts_in(folder)) == 4)
        assert "later.csv" in daemon.get("/readyz")[1]
        assert [daemon.metric("source_up", source=name) for name in ("later.csv", "alarms.csv")] == [0, 1]


def test_the_one_position_of_an_older_snapshot_goes_to_its_own_file(tmp_path):
    folder = shutil.copytree(STORED / "format-1", tmp_path / "plant")
    (folder / "alarms.csv").write_text("time,entity,event\n")
    config = configure(folder, [ALARMS, {"file": {"path": "in.csv", "follow": False}}])
    result = forewarn("run", config)
    assert '"observations": 0' in result.stderr
    assert not (folder / "state/late.jsonl").exists()


def test_a_topic_keeps_its_offsets_on_its_own_cluster_only():
    [(name, old)] = Config.parse({"source": kafka("a", "b")}).sources.items()
    saved = {"each": [entry_of(name, old, {"offsets": [["a", 0, 5], ["b", 0, 7]]})]}
    sources = Config.parse({"source": [kafka("a", broker="localhost:2"), kafka("b"), kafka("a")]}).sources
    found = {name: each["position"]["offsets"] for name, each in entries_for(sources, saved).items()}
    assert (found["a@localhost:2"], found["a@localhost:1"]) == ([], [["a", 0, 5]])
    assert ["b", 0, 7] in found["b"]


def test_habits_and_groups_of_any_source_count():
    own = {"flags": ["door"], "chatter": "1m", "groups": {"trip": {"Priority": 3}}}
    config = Config.parse({"source": [ALARMS, kafka("a") | {"fields": own}]})
    assert config.offline_fields.chatter
    assert any(each.flags for each in config.offline_fields.variants())
    assert "trip" in config.load_model().groups


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"source": []}, "empty"),
        ({"source": ["http", "http"]}, "only one"),
        ({"source": [kafka("a"), kafka("a", "b")]}, "twice"),
        ({"source": [kafka("a"), ALARMS], "shards": 2}, "not Kafka"),
        ({"source": {"file": {}}}, r"^source\.file\.path"),
    ],
)
def test_what_cannot_work_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        Config.parse(content)


def test_two_kafka_sources_and_a_logbook_in_two_shards(broker, folder):
    for topic, partitions in (("listed.alarms", 2), ("listed.trips", 1)):
        broker.create_topic(topic, partitions)
    record = b'{"%s": %d, "entity": "%s", "event": "%s"}'
    rows = [(0, 10, b"p1", b"A"), (0, 500, b"p1", b"x"), (1, 11, b"p2", b"A"), (1, 500, b"p2", b"x")]
    broker.produce("listed.alarms", [(partition, record % (b"time", *row)) for partition, *row in rows])
    broker.produce("listed.trips", [(0, record % (b"When", 20, b"p1", b"F"))])
    sources = [
        kafka("listed.alarms", broker=broker.address),
        kafka("listed.trips", broker=broker.address) | {"fields": {"time": "When"}},
        {"file": {"path": "book.csv"}, "labels": True},
    ]
    with Running(configure(folder, sources, shards=2)) as daemon:
        wait_until(lambda: len(alerts_in(folder)) == 4)
        (folder / "book.csv").write_text("time,entity,event\n30,p2,F\n")
        wait_until(lambda: daemon.metric("target_hits_total") == 2)
        assert (daemon.metric("target_misses_total"), daemon.get("/readyz")[0]) == (0, 200)
