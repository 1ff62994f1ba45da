"""A simulated plant on a real topic, instances that watch it, and the things that go wrong meanwhile.

The tests run each trial briefly, and benchmarks/failures.py at length.
"""

import contextlib
import json
import random
import resource
import secrets
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from forewarn.engine import Engine
from forewarn.observations.frames import read_frame
from forewarn.observations.layout import Layout
from forewarn.patterns.lines import Line
from forewarn.patterns.model import Model
from forewarnd.store.disk import Disk
from forewarnd.store.snapshots import Snapshots
from tests.daemon.processes import Running, alerts_in, configure, wait_until
from tests.kafka_broker import Broker
from tests.object_store import ObjectStore
from tests.timelines import chain, model_of

PARTITIONS = 4
ENTITIES = 200
SESSION_SECONDS = 6

_START = 1_700_000_000
_EVENTS = ["A", "B", "C", "F", "beat", *(f"noise{number}" for number in range(15))]
_SECONDS_IN_A_SHIFT, _SECONDS_BETWEEN_SHIFTS = 600, 7200


def plant_model(unit: float) -> Model:
    """Delays, a wait, counts, a signal and a target, with times in that many seconds."""

    def span(units: float) -> str:
        return f"{round(1000 * units * unit)}ms"

    warning = chain("A", "B", delay=("0s", span(3)), name="a-b", predicts={"event": "F", "after": ["0s", span(20)]})
    absence = chain("C", "C", delay=("0s", span(2)), name="alone", wait=span(5), hold=span(10))
    absence["require"] = [{"event": "beat", "last": span(5), "at_most": 0}]
    hot = chain("v above 0.995", name="hot", hold=span(5))
    return model_of(warning, absence, hot, signals=[{"reading": "v", "above": 0.995}])


def shifts_of(seed: int, count: int, rows: int) -> list[pd.DataFrame]:
    """Hours lie between them, so that a daemon's idle clock never passes the start of the next."""
    rng, shifts = np.random.default_rng(seed), []
    for shift in range(count):
        times = _START + shift * _SECONDS_BETWEEN_SHIFTS + np.sort(rng.integers(0, 10 * _SECONDS_IN_A_SHIFT, rows)) / 10
        shifts.append(_rows(rng, times))
    return shifts


def _rows(rng: np.random.Generator, times: Any) -> pd.DataFrame:
    entities = np.char.add("m", rng.integers(0, ENTITIES, len(times)).astype(str))
    values = rng.random(len(times)).round(3)
    return pd.DataFrame({"time": times, "entity": entities, "event": rng.choice(_EVENTS, len(times)), "v": values})


class Trial:
    """Inside a `with` block. `fed` is everything that the topic has taken."""

    def __init__(
        self, broker: Broker, folder: Path, seed: int, store: ObjectStore | None = None, **settings: Any
    ) -> None:
        self.broker, self.folder, self.store, self.random = broker, folder, store, random.Random(seed)
        self.instances: list[Running] = []
        self.fed: list[pd.DataFrame] = []
        self.topic = f"trial-{secrets.token_hex(4)}"
        self.shards: int = settings.get("shards", 1)
        self.model = plant_model(settings.pop("unit", 1))
        self.model.save(folder / "model.yaml")
        broker.create_topic(self.topic, PARTITIONS)
        broker.create_topic(f"{self.topic}.alerts", 2)
        kafka = {"brokers": [broker.address], "topics": [self.topic], "group": self.topic}
        self.kept = settings.pop("kept", folder)
        usual = {
            "state": f"s3://{store.bucket}/{self.topic}" if store else str(self.kept / "state"),
            "alerts": {"file": str(self.kept / "alerts.jsonl"), "kafka": {"topic": f"{self.topic}.alerts"}},
            "lateness": f"{_SECONDS_IN_A_SHIFT}s",
            "snapshot_every": "300ms",
        }
        self.config = configure(
            folder, {"kafka": kafka | {"session_timeout": f"{SESSION_SECONDS}s"}}, **usual | settings
        )
        self._stack, self._started = contextlib.ExitStack(), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def start(self) -> Running:
        self._started += 1
        instance = Running(self.config, f"log-{self._started}", self.store.environment if self.store else None)
        self.instances.append(self._stack.enter_context(instance))
        return instance

    def kill(self, instance: Running) -> None:
        self.instances.remove(instance)
        instance.kill()

    def stop(self, instance: Running) -> None:
        self.instances.remove(instance)
        instance.signal(signal.SIGTERM)
        assert instance.wait() == 0, instance.logs()[-5:]

    def feed(self, rows: pd.DataFrame) -> None:
        partitions = rows.entity.str[1:].astype(int) % PARTITIONS
        texts = rows.to_json(orient="records", lines=True, double_precision=3).encode().splitlines()
        self.broker.produce(self.topic, zip(partitions.tolist(), texts, strict=True), linger_ms=5)
        self.fed.append(rows)

    @contextlib.contextmanager
    def feeding_live(self) -> Iterator[None]:
        """By the wall clock, with one record in ten too late for a short `lateness`."""
        rng = np.random.default_rng(self.random.randrange(1 << 30))

        def feed(done: threading.Event) -> None:
            while not done.wait(0.05):
                delays = np.where(rng.random(200) < 0.1, rng.random(200), 0)
                self.feed(_rows(rng, (time.time() - delays).round(3)))

        with _meanwhile(feed):
            yield

    def holders(self) -> dict[int, Running]:
        """By shard, where it is being read."""
        statuses = ((each, json.loads(each.get("/api/v1/status")[1])) for each in self.instances)
        return {held["shard"]: each for each, status in statuses for held in status["held"] if not held["problem"]}

    def settle(self) -> None:
        """Until the shards are shared as evenly as can be."""
        wait_until(
            lambda: (
                len(holders := self.holders()) == self.shards
                and len(set(holders.values())) == min(self.shards, len(self.instances))
            )
        )

    def finish(self) -> Counter[tuple[str, str]]:
        """Let the instances read everything and stop. Return the transition counts, summed over shards."""
        end = max(rows.time.max() for rows in self.fed)
        is_live = end > time.time() - 3600
        if not is_live:
            entities = [f"m{number}" for number in range(PARTITIONS)]
            for later in (1, 2):
                self.feed(pd.DataFrame({"time": end + later * 3600, "entity": entities, "event": "end", "v": 0.0}))
        self.settle()

        def is_done(shard: int, instance: Running) -> bool:
            own = {"shard": str(shard)} if self.shards > 1 else {}
            has_passed = instance.metric("clock_timestamp_seconds", **own) > (end + 2 if is_live else end + 3600)
            return has_passed and not any(instance.metric(name) for name in ("open_alerts", "sink_backlog"))

        wait_until(lambda: len(now := self.holders()) == self.shards and all(is_done(*each) for each in now.items()))
        counts = Counter[tuple[str, str]]()
        for shard, instance in self.holders().items():
            for each in json.loads(instance.get(f"/api/v1/transitions?shard={shard}&limit=9999")[1])["transitions"]:
                counts[each["from"], each["to"]] += each["count"]
        for instance in self.instances:
            instance.signal(signal.SIGTERM)
        while self.instances:
            assert (last := self.instances.pop()).wait() == 0, last.logs()[-5:]
        return counts

    def check_all_is_as_without_faults(self) -> int:
        """Return the number of alert lines."""
        counts = self.finish()
        log = read_frame(pd.concat(self.fed), Layout(readings=("v",)))
        engine = Engine(self.model)
        engine.accept(log)
        expected = engine.advance(int(log.time.max()) - 1).alert_lines()
        pairs, names = engine.transitions.transitions(), engine.events.by_code
        assert counts == {(names[a], names[b]): n for a, b, n in zip(*pairs[:3], strict=True)}
        lines = alerts_in(self.kept)
        assert _by_entity(lines) == _by_entity(expected) and (self.shards > 1 or lines == expected)
        self._check_topic_and_history(lines)
        return len(lines)

    def check_nothing_is_lost_or_left_open(self) -> int:
        """Return the number of alert lines."""
        self.finish()
        lines, stories = alerts_in(self.kept), dict[str, list[bool]]()
        for line in lines:
            stories.setdefault(line["id"], []).append(line["status"] == "firing")
        assert not {each: story for each, story in stories.items() if story != [True, False]}
        self._check_topic_and_history(lines)
        return len(lines)

    def history(self) -> pd.DataFrame:
        if not self.store:
            return pd.read_parquet(self.kept / "state/history")
        client = self.store.client(f"{self.topic}/history")
        files = (pa.BufferReader(client.get(each["path"]).bytes()) for each in client.list().collect())
        return pd.concat([parquet.read_table(file).to_pandas() for file in files])

    def _check_topic_and_history(self, lines: list[Line]) -> None:
        assert set(self.broker.read(f"{self.topic}.alerts")) == {json.dumps(line).encode() for line in lines}
        kept, fed = self.history(), pd.concat(self.fed)
        kept["time"], fed["time"] = kept.time.astype("int64") // 1000, (fed.time * 1000).round().astype("int64")
        columns = list(fed.columns)
        kept, fed = (each[columns].sort_values(columns).to_numpy() for each in (kept, fed))
        assert kept.shape == fed.shape and (kept == fed).all()


def _by_entity(lines: list[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: line["entity"])


def kill_at_random(trial: Trial, kills: int, seconds: float) -> int:
    """Mostly within `seconds` of its being ready, at times sooner. Return how many kills found it with work left."""
    with_work = 0
    for _ in range(kills):
        instance = trial.start()
        if trial.random.random() < 0.8:
            wait_until(lambda instance=instance: instance.get("/readyz")[0] == 200)
        time.sleep(trial.random.uniform(0, seconds))
        trial.kill(instance)
        with_work += _saved_records(trial) < sum(map(len, trial.fed))
    trial.start()
    return with_work


def _saved_records(trial: Trial) -> int:
    saved = Snapshots(Disk(trial.kept / "state"), 0).load()
    return sum(offset for *_, offset in saved["source"]["each"][0]["position"]["offsets"]) if saved else 0


# Each fault gets a function that feeds the next shift, and calls it while things are at their worst.
Fault = Callable[[Trial, Callable[[], None]], None]


def kill(trial: Trial, feed: Callable[[], None]) -> None:
    victim = trial.random.choice(list(trial.holders().values()))
    feed()
    time.sleep(trial.random.uniform(0, 0.3))
    trial.kill(victim)
    trial.start()


def join(trial: Trial, feed: Callable[[], None]) -> None:
    trial.start()
    feed()


def leave(trial: Trial, feed: Callable[[], None]) -> None:
    feed()
    trial.stop(trial.random.choice(trial.instances))
    if not trial.instances:
        trial.start()


def freeze(trial: Trial, feed: Callable[[], None]) -> None:
    """Past its session, so that it wakes believing in shards that another instance has had for a while."""
    if len(trial.instances) < 2:
        trial.start()
        trial.settle()
    victim = trial.random.choice(list(trial.holders().values()))
    feed()
    time.sleep(trial.random.uniform(0, 0.1))
    victim.signal(signal.SIGSTOP)
    trial.instances.remove(victim)
    try:
        trial.settle()
        feed()
        time.sleep(1)
    finally:
        victim.signal(signal.SIGCONT)
    trial.instances.append(victim)
    feed()
    wait_until(lambda: victim.metric("fenced_total"))


def restart_broker(trial: Trial, feed: Callable[[], None]) -> None:
    feed()
    trial.broker.stop()
    trial.broker.start()
    feed()


def cut_off_store(trial: Trial, feed: Callable[[], None]) -> None:
    """Alerts must go on. An instance is killed meanwhile, so some have left that the store knows nothing of."""
    assert trial.store
    trial.store.freeze()
    try:
        _expect_alerts_after(trial, feed)
        trial.kill(trial.instances[0])
        trial.start()
    finally:
        trial.store.thaw()


def fill_disk(trial: Trial, feed: Callable[[], None]) -> None:
    """The topic must go on getting alerts, though the state and the alert file can take none."""
    with _no_room(trial):
        _expect_alerts_after(trial, feed)
        wait_until(lambda: sum(each.metric("snapshot_failures_total") for each in trial.instances))


def _expect_alerts_after(trial: Trial, feed: Callable[[], None]) -> None:
    def sent() -> float:
        return sum(each.metric("sink_sent_total", sink="kafka") for each in trial.instances)

    feed()
    before = sent()
    feed()
    feed()
    wait_until(lambda: sent() > before)


@contextlib.contextmanager
def small_disk(folder: Path, megabytes: int) -> Iterator[Path]:
    """A file system of its own, if this user may mount one."""
    (disk := folder / "disk").mkdir()
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", disk], capture_output=True)
    try:
        yield disk
    finally:
        if not mounting.returncode:
            subprocess.run(["umount", "--lazy", disk], check=True)


@contextlib.contextmanager
def _no_room(trial: Trial) -> Iterator[None]:
    """Without a small disk, a limit on the size of files makes the same writes fail."""
    if not trial.kept.is_mount():
        for instance in trial.instances:
            resource.prlimit(instance.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        yield
        for instance in trial.instances:
            resource.prlimit(instance.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        return

    def keep_full(done: threading.Event) -> None:
        with (trial.kept / "ballast").open("wb", buffering=0) as ballast:
            while not done.is_set():
                try:
                    ballast.write(bytes(1 << 20))
                except OSError:
                    done.wait(0.01)

    try:
        with _meanwhile(keep_full):
            yield
    finally:
        (trial.kept / "ballast").unlink()


@contextlib.contextmanager
def _meanwhile(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """In another thread, which is to return once its event is set."""
    done = threading.Event()
    (worker := threading.Thread(target=work, args=(done,))).start()
    try:
        yield
    finally:
        done.set()
        worker.join()


def suffer(trial: Trial, faults: list[Fault], rows: int) -> None:
    """Go through the faults in turn, with shifts of that many rows."""
    shifts = iter(shifts_of(trial.random.randrange(1 << 30), 3 * len(faults) + 2, rows))
    trial.start()
    trial.feed(next(shifts))
    for fault in faults:
        trial.settle()
        fault(trial, lambda: trial.feed(next(shifts)))
    trial.feed(next(shifts))
