"""The daemon through crashes and outages, against a real broker and S3 server. A trial that loses anything raises."""

import json
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.recognition import model_of
from benchmarks.sections import run_sections
from benchmarks.standard_stream import draw_chains, standard_stream
from tests.daemon import trials
from tests.daemon.processes import Running, configure, wait_until
from tests.daemon.trials import Trial, kill_at_random, shifts_of, suffer
from tests.kafka_broker import Broker
from tests.object_store import ObjectStore

KILLS = 100
ENTITIES = 100_000


@contextmanager
def _broker() -> Iterator[tuple[Broker, Path]]:
    with tempfile.TemporaryDirectory() as name, Broker(Path(name) / "kafka") as broker:
        yield broker, Path(name)


def kills(seed: int) -> None:
    with (
        _broker() as (broker, folder),
        Trial(broker, folder, seed, lateness="5s", snapshot_every="50ms", unit=0.3) as trial,
    ):
        for shift in shifts_of(seed, 40, 50_000):
            trial.feed(shift)
        with_work = kill_at_random(trial, KILLS, seconds=0.4)
        lines = trial.check_all_is_as_without_faults()
    print(
        f"{KILLS} kills on 2M records, {with_work} with work left: {lines:,} lines, transitions and history are equal"
    )


def live(seed: int) -> None:
    with (
        _broker() as (broker, folder),
        Trial(broker, folder, seed, lateness="100ms", snapshot_every="1s", unit=0.05) as trial,
    ):
        with trial.feeding_live():
            kill_at_random(trial, KILLS, seconds=1.5)
        lines = trial.check_nothing_is_lost_or_left_open()
    print(
        f"{KILLS} kills under live producers: {sum(map(len, trial.fed)):,} rows are exact, {lines // 2:,} alerts ended"
    )


def outages(seed: int) -> None:
    moves = [trials.join, trials.kill, trials.freeze, trials.leave, trials.restart_broker]
    with (
        _broker() as (broker, folder),
        ObjectStore(folder / "objects") as store,
        trials.small_disk(folder, 256) as disk,
    ):
        for place, own, outage in (("folder", None, trials.fill_disk), ("bucket", store, trials.cut_off_store)):
            (folder / place).mkdir()
            with Trial(
                broker, folder / place, seed, own, kept=folder / place if own else disk, shards=4, unit=3
            ) as trial:
                faults = trial.random.sample(2 * [*moves, outage], 12)
                suffer(trial, faults, rows=10_000)
                lines = trial.check_all_is_as_without_faults()
            print(f"4 shards in a {place}: {lines:,} equal lines through", *(each.__name__ for each in faults))


def timing(seed: int) -> None:
    """With 100,000 entities, the default session, and a new interpreter for each start."""
    stream, rng = standard_stream(seed, 1_000_000), np.random.default_rng(seed)
    times = time.time() - 60 + np.arange(len(stream)) / 20_000
    events = np.array(stream.events)[stream.event]
    rows = pd.DataFrame({"time": times, "entity": rng.integers(0, ENTITIES, len(stream)).astype(str), "event": events})
    with _broker() as (broker, folder):
        model_of(draw_chains(seed, "frequency"), stream.events).save(folder / "model.yaml")
        broker.create_topic("plant", 1)
        texts = rows.to_json(orient="records", lines=True).encode().splitlines()
        broker.produce("plant", ((0, text) for text in texts), linger_ms=5)
        config = configure(folder, {"kafka": {"brokers": [broker.address], "topics": ["plant"]}}, snapshot_every="2s")

        def is_reading(instance: Running) -> bool:
            held = json.loads(instance.get("/api/v1/status")[1])["held"]
            return bool(held) and not held[0]["problem"]

        with Running(config) as first:
            wait_until(
                lambda: first.metric("observations_total") == len(rows) and not first.metric("waiting_observations")
            )
            time.sleep(5)
            copies, answers = [], []
            for _ in range(5):
                until = time.monotonic() + 2
                while (began := time.monotonic()) < until:
                    first.get("/healthz")
                    answers.append(time.monotonic() - began)
                    time.sleep(0.005)
                copies.append(first.metric("snapshot_pause_seconds"))
            print(
                f"{first.metric('entities'):,.0f} entities, {first.metric('open_alerts'):,.0f} open alerts: "
                f"copying takes up to {1000 * max(copies):.0f} ms, and /healthz up to {1000 * max(answers):.0f} ms"
            )
            first.kill()
        for _ in range(3):
            began = time.monotonic()
            with Running(config, fresh=True) as restarted:
                wait_until(lambda restarted=restarted: is_reading(restarted))
                print(f"restart after kill -9: {time.monotonic() - began:.1f} s")
                restarted.kill()
        for number in (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM):
            with Running(config, "owner") as owner:
                wait_until(lambda owner=owner: is_reading(owner))
                with Running(config, "standby") as standby:
                    wait_until(lambda standby=standby: standby.get("/readyz")[0] == 200)
                    owner.signal(number)
                    began = time.monotonic()
                    wait_until(lambda standby=standby: is_reading(standby))
                    print(f"a standby takes over after {number.name}: {time.monotonic() - began:.1f} s")
                    owner.kill()


if __name__ == "__main__":
    run_sections(__doc__, kills, live, outages, timing)
