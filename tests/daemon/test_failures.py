"""The short form of each trial, against a real broker and a real S3 server."""

import pandas as pd

from tests.daemon import trials
from tests.daemon.processes import forewarn, lines_in
from tests.daemon.trials import Trial, kill_at_random, shifts_of, suffer


def test_kills_on_a_full_topic_change_nothing(broker, tmp_path):
    with Trial(broker, tmp_path, seed=1, lateness="5s", snapshot_every="50ms", unit=0.3) as trial:
        trial.feed(pd.concat(shifts_of(1, 4, 50_000)))
        assert kill_at_random(trial, 5, seconds=0.2) >= 2
        assert trial.check_all_is_as_without_faults() > 1000


def test_kills_under_live_producers_lose_no_row_and_leave_no_alert_open(broker, tmp_path):
    with Trial(broker, tmp_path, seed=2, lateness="100ms", snapshot_every="1s", unit=0.05) as trial:
        with trial.feeding_live():
            kill_at_random(trial, 4, seconds=2)
        assert trial.check_nothing_is_lost_or_left_open() > 100


def test_a_full_disk_and_a_broker_restart_change_nothing(broker, tmp_path):
    with trials.small_disk(tmp_path, 64) as disk, Trial(broker, tmp_path, seed=3, kept=disk, unit=3) as trial:
        suffer(trial, [trials.fill_disk, trials.restart_broker], rows=3000)
        assert trial.check_all_is_as_without_faults() > 100


def test_shards_in_a_bucket_outlive_instances_that_join_freeze_and_leave_and_an_outage(broker, object_store, tmp_path):
    with Trial(broker, tmp_path, seed=4, store=object_store, shards=2, unit=3) as trial:
        suffer(trial, [trials.join, trials.freeze, trials.cut_off_store, trials.leave], rows=3000)
        assert trial.check_all_is_as_without_faults() > 100
    pd.concat(trial.fed).to_csv(tmp_path / "all.csv", index=False)
    options = "--support", "0.9", "--max-length", "2", "--json"
    shared = forewarn(
        "mine", "sequences", f"s3://forewarn/{trial.topic}/history", *options, env=object_store.environment
    )
    assert (
        lines_in(shared.stdout) == lines_in(forewarn("mine", "sequences", tmp_path / "all.csv", *options).stdout) != []
    )
