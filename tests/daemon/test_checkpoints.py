"""A failure at each step of a checkpoint, and owners that are stale."""

import asyncio
import os

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarnd.assignment import assign
from forewarnd.config import Config
from forewarnd.daemon import Daemon
from forewarnd.history.recorder import Recorder
from forewarnd.outbox.dispatch import Dispatch
from forewarnd.store import bucket, open_storage
from forewarnd.store.lease import Fenced, Lease
from forewarnd.store.snapshots import Snapshots, shard_folder
from tests.daemon.processes import alerts_in, configure
from tests.daemon.test_file_daemon import append
from tests.timelines import chain, model_of, story


class Crash(Exception):
    pass


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (Dispatch, "state"),
        (Dispatch, "sync"),
        (Recorder, "encode"),
        (Snapshots, "save"),
        (Recorder, "commit"),
        (Dispatch, "prune"),
        (Daemon, "_commit"),
    ],
)
def test_a_crash_before_any_step_loses_and_doubles_nothing(tmp_path, monkeypatch, owner, step):
    model_of(chain("A", predicts={"event": "F", "after": ["0s", "1h"]})).save(tmp_path / "model.yaml")
    config = Config.load(configure(tmp_path, {"file": {"path": "in.jsonl", "follow": False}}))
    real, calls = getattr(owner, step), []

    def crashing(*arguments):
        calls.append(step)
        if len(calls) == 2:
            raise Crash
        return real(*arguments)

    def run(text):
        append(tmp_path, text)
        asyncio.run(Daemon(config, lambda _: None).run(asyncio.Event()))

    monkeypatch.setattr(owner, step, crashing)
    with pytest.raises(Crash):
        run("p1:A@0 p1:x@0 p1:x@0 p2:A@5 p2:F@6")
    run("p1:F@9")
    assert story(alerts_in(tmp_path)) == "firing@0 firing@5 confirmed@6 confirmed@9"
    assert "".join(sorted(pd.read_parquet(tmp_path / "state/history").event)) == "AAFFxx"


@pytest.fixture(params=["disk", "bucket"])
def storage(request, tmp_path, object_store, monkeypatch):
    for name, value in object_store.environment.items():
        monkeypatch.setitem(os.environ, name, value)
    bucket._client.cache_clear()
    return open_storage(tmp_path if request.param == "disk" else f"s3://forewarn/{tmp_path.name}")


def test_a_stale_owner_cannot_replace_the_snapshot(storage):
    def owner():
        return Snapshots(storage, 0), Lease(shard_folder(storage, 0))

    stale, old = owner()
    stale.save({"by": "stale"}, old)
    current, new = owner()
    assert current.load() == {"by": "stale"}
    for turn in range(3):
        current.save({"by": "current", "turn": turn}, new)
    with pytest.raises(Fenced):
        stale.save({"by": "stale"}, old)
    assert Snapshots(storage, 0).load() == {"by": "current", "turn": 2}


def test_updates_that_race_are_all_kept(storage):
    async def race():
        updates = (asyncio.to_thread(storage.update, "tally", lambda old: (old or b"") + b"x") for _ in range(5))
        await asyncio.gather(*updates)

    asyncio.run(race())
    assert (storage.read("tally"), storage.sizes(), storage.sizes("tally"), storage.sizes("u")) == (
        b"xxxxx",
        {"tally": 5},
        {"tally": 5},
        {},
    )


@given(st.integers(1, 9), st.lists(st.dictionaries(st.integers(0, 8), st.integers(0, 3)), min_size=1, max_size=5))
def test_shards_end_up_shared_evenly_and_none_is_taken_from_an_owner_that_has_not_let_go(shards, held):
    holdings = {f"m{place}": {shard: own[shard] for shard in own if shard < shards} for place, own in enumerate(held)}
    first = assign(shards, holdings)
    is_held = {shard for own in holdings.values() for shard in own}
    assert all(shard in holdings[member] or shard not in is_held for member, own in first.items() for shard in own)
    second = assign(shards, {member: dict.fromkeys(own, 9) for member, own in first.items()})
    sizes = [len(own) for own in second.values()]
    assert sorted(shard for own in second.values() for shard in own) == list(range(shards))
    assert max(sizes) - min(sizes) <= 1 and all({*first[member]} <= {*second[member]} for member in first)
